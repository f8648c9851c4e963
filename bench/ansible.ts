// Runs the playbooks that Keelson replaces, unedited, with Ansible's default settings.
import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { filesOf } from "../sandbox/options.ts";
import { cacheDir } from "../sandbox/tools/provide.mjs";
import { runQuietly } from "../sandbox/tools/run.mjs";
import { CATALOG, CHANNEL, csvOf, type Fleet } from "./fleet.ts";
import type { Cost } from "./measure.ts";
import { SHARED, type Site } from "./site.ts";

/** `ansible` brings kubernetes.core and community.general. The rest is what those need. */
const REQUIREMENTS = ["ansible==12.3.0", "kubernetes==34.1.0", "jmespath==1.0.1", "jsonpatch==1.33"];
const VENV = join(cacheDir(), "bench", REQUIREMENTS.join("_").replaceAll("==", "-"));
const PYTHON = join(VENV, "bin", "python");

/** Ansible refuses other encodings, and would be slowed by compiling its modules anew for every task. */
const PYTHON_ENV = { LC_ALL: "C.UTF-8", PYTHONDONTWRITEBYTECODE: "" };

export const PLAYBOOK_DIR = join(SHARED, "playbooks");

/** Each playbook is a list of tasks for one operator, which it finds in a variable. */
export const PLAYBOOKS = {
  "install-operator": {
    variable: "__rhoai_maas_operator",
    item: (name: string) => ({ name, namespace: name, channel: CHANNEL, operator_group_target_namespaces: [name] }),
  },
  "deploy-operators": {
    variable: "role",
    item: (name: string) => ({
      catalog: CATALOG.name,
      package: name,
      channel: CHANNEL,
      namespace: name,
      desired_csv: csvOf(name),
      og_namespaces: [name],
      approval: "Automatic",
    }),
  },
};

export type Playbook = keyof typeof PLAYBOOKS;

export async function installAnsible(): Promise<void> {
  const complete = join(VENV, "complete");
  if (existsSync(complete)) return;
  console.log(`Installing Ansible into ${VENV}. It needs Python 3.11 or later, and a minute or two.`);
  rmSync(VENV, { recursive: true, force: true });
  await runQuietly("python3", ["-m", "venv", VENV]);
  // Compiling all of Ansible's collections takes minutes. What the playbooks use is compiled by loading it once.
  await runQuietly(PYTHON, ["-m", "pip", "install", "--quiet", "--no-compile", ...REQUIREMENTS]);
  const sources =
    "import ansible, compileall, kubernetes.dynamic; compileall.compile_dir(ansible.__path__[0], quiet=2)";
  await runQuietly(PYTHON, ["-c", `${sources}; import ansible.cli.playbook, jmespath, jsonpatch`], {
    env: { ...process.env, ...PYTHON_ENV },
  });
  writeFileSync(complete, "");
}

/** Runs the playbook for one operator after another, as its own header asks. Gives a function that runs it. */
export function preparePlaybook(site: Site, playbook: Playbook, { names }: Fleet) {
  const cwd = join(site.dir, "ansible");
  mkdirSync(join(cwd, "tmp"), { recursive: true });
  // deploy-operators.yml has this path written into it.
  cpSync(filesOf(site.dir).kubeconfig, join(cwd, "tmp", "kubeconfig-ocp4"));
  const { variable, item } = PLAYBOOKS[playbook];
  const task = {
    include_tasks: join(PLAYBOOK_DIR, `${playbook}.yml`),
    loop: names.map((name) => item(name)),
    loop_control: { loop_var: variable },
  };
  const vars = { ansible_python_interpreter: PYTHON, __rhoai_maas_wait_retries: 60 };
  writeFileSync(join(cwd, "site.yml"), stringify([{ hosts: "localhost", gather_facts: false, vars, tasks: [task] }]));
  const env = {
    ...site.env,
    HOME: cwd,
    TMPDIR: join(cwd, "tmp"),
    ANSIBLE_REMOTE_TMP: join(cwd, "tmp"),
    ...PYTHON_ENV,
  };
  return async (expected: { changes: boolean }): Promise<Cost> => {
    const cost = await site.run(join(VENV, "bin", "ansible-playbook"), ["site.yml"], { cwd, env });
    assert.match(cost.output, expected.changes ? /changed=[1-9]/ : /changed=0 /);
    return cost;
  };
}

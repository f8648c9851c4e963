import assert from "node:assert/strict";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { parse } from "yaml";
import { COMMANDS } from "../../../cli/dispatch.ts";
import { provide } from "../../../sandbox/tools/provide.mjs";
import { run } from "../../support/run.ts";
import { ROOT } from "../../support/sandbox.ts";

const WORKFLOWS = join(ROOT, "examples/workflows");
const read = (name) => parse(readFileSync(join(WORKFLOWS, `${name}.yaml`), "utf8"));
const jobOf = (name) => read(name).jobs[name];
const dir = mkdtempSync(join(tmpdir(), "keelson-workflows-"));
after(() => rmSync(dir, { recursive: true }));

test("actionlint passes the workflows where users put them, and would not pass a wrong input", async () => {
  await provide(["actionlint"]);
  mkdirSync(join(dir, ".git"));
  for (const name of readdirSync(WORKFLOWS)) {
    const folder = name.endsWith(".yaml") ? "workflows" : "actions";
    cpSync(join(WORKFLOWS, name), join(dir, ".github", folder, name), { recursive: true });
  }
  const lint = () => run("actionlint", ["-verbose"], { cwd: dir });
  const passed = await lint();
  assert.equal(passed.code, 0, passed.output);
  assert.match(passed.output, /Found 0 errors in 3 files/);

  const up = join(dir, ".github/workflows/up.yaml");
  writeFileSync(up, readFileSync(up, "utf8").replace("kubeconfig:", "config:"));
  assert.match((await lint()).stdout, /missing input "kubeconfig"/);
});

test("a preview never runs for a fork, every job is behind an environment, and no up is cancelled", () => {
  assert.equal(read("preview").on, "pull_request");
  assert.equal(jobOf("preview").if, "github.event.pull_request.head.repo.full_name == github.repository");
  assert.equal(new Set(["preview", "up", "drift"].map((name) => jobOf(name).environment ?? assert.fail(name))).size, 3);
  assert.deepEqual(jobOf("up").concurrency, { group: "up-${{ matrix.stack }}", "cancel-in-progress": false });
});

test("each workflow checks first, and runs the installed command with options that it has and every login", async () => {
  for (const name of ["preview", "up", "drift"]) {
    const job = jobOf(name);
    const steps = job.steps.filter((step) => step.run);
    const commands = steps.map((step) => /^(?:exec )?keelson (\w+)/.exec(step.run)[1]);
    assert.deepEqual(commands, ["check", name === "up" ? "up" : "report"]);
    const { command } = await COMMANDS[commands[1]].load();
    for (const flag of steps[1].run.match(/(?<=--)[\w-]+/g)) assert.ok(flag in command.options, flag);
    for (const secret of ["PULUMI_ACCESS_TOKEN", "PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE"])
      assert.equal(steps[1].env[secret], `\${{ secrets.${secret} }}`);
    assert.equal((job.permissions ?? read(name).permissions)["id-token"], "write");
    assert.deepEqual(Object.keys(job.steps[1].with), Object.keys(read("setup-keelson/action").inputs));
  }
});

test("each stack has one comment, which a later report or a failure replaces", async () => {
  const stranger = { id: 0, user: { login: "someone" }, body: "<!-- keelson report: prod -->\nmine" };
  const comments = [{ ...stranger }];
  const issues = {
    createComment: ({ body }) => comments.push({ id: comments.length, user: { login: "github-actions[bot]" }, body }),
    updateComment: ({ comment_id, body }) => Object.assign(comments[comment_id], { body }),
  };
  const AsyncFunction = (async () => {}).constructor;
  const script = new AsyncFunction(
    "require",
    "process",
    "github",
    "context",
    jobOf("preview").steps.at(-1).with.script,
  );
  for (const [STACK, report] of [
    ["prod-2", "a"],
    ["prod", "b"],
    ["prod", "c"],
    ["prod-2", ""],
  ]) {
    writeFileSync(join(dir, "report.md"), report);
    const github = { paginate: async () => comments, rest: { issues } };
    await script(createRequire(import.meta.url), { env: { STACK, RUNNER_TEMP: dir } }, github, {
      issue: { number: 1 },
    });
  }
  assert.deepEqual(
    comments.map(({ body }) => body.split("\n")[1]),
    ["mine", "### `prod-2`: no preview ran. See the job's log.", "c"],
  );
});

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { parse } from "yaml";
import { warningsAbout } from "../../../cli/check/warnings.ts";
import { readStackFile } from "../../../cli/stack-file.ts";
import { formatFault } from "../../../components/config/faults.ts";
import { directoryWith, exactly, faultsOf, keelson } from "../../support/cli.ts";
import { ROOT } from "../../support/sandbox.ts";

const PROJECT = {
  "Pulumi.yaml": "name: keelson\nruntime: nodejs\nconfig:\n  olm: {value: {catalog: mirror}}\n",
  "base.yaml": "operators:\n  a:\n    namespace: a\n    channel: stable\n",
  "Pulumi.good.yaml": `config:
  keelson:extends: [base.yaml]
  keelson:vars: {channel: "4.10"}
  keelson:secrets:
    token: {secure: v1:abc}
  operators:
    a:
      channel: \${vars.channel}
      config: {env: [{name: TOKEN, value: "\${secrets.token}"}, {name: FAST, value: no}]}
`,
  "broken.yaml": "operators:\n  a:\n    namespace: A\n    approval: manual\n",
  "values.yaml": "ipam:\n  mode: cluster-pool\n",
  "pool.yaml": "---\n---\napiVersion: v1\nkind: pool\nmetadata: {name: p}\n",
  "Pulumi.bad.yaml": `config:
  keelson:extends: [broken.yaml]
  keelson:cni: {plugin: cilium, ipam: kubernetes, valuesFiles: [values.yaml]}
  keelson:operators:
    a: {namespace: a, chanel: stable}
  keelson:manifests:
    pool: {files: [pool.yaml]}
`,
};
const cwd = directoryWith(PROJECT);

describe("the command", { concurrency: 2 }, () => {
  test("checks every stack, and points into the file that is at fault", async () => {
    const { code, stdout, stderr } = await keelson(["check"], { cwd });
    assert.equal(code, 1);
    exactly(
      stderr.trim().split("\n"),
      /^broken.yaml:4:15: keelson:operators.a.approval: /,
      /^Pulumi.bad.yaml:5:23: keelson:operators.a.chanel: /,
      /^values.yaml:2:9: keelson:cni.values.ipam.mode: /,
      /^pool.yaml:4:7: keelson:manifests.pool.objects\[0\].kind: /,
      /^Pulumi.bad.yaml: 4 faults$/,
    );
    exactly(
      stdout.trim().split("\n"),
      /^Pulumi.good.yaml:9:\d+: .*warning: no is text/,
      /^Pulumi.good.yaml: ok, 1 add-on, 1 warning$/,
    );
  });

  test("prints the merged settings of a stack that is named, without its secrets", async () => {
    const { code, stdout } = await keelson(["check", "good", "--print"], { cwd });
    const env = [
      { name: "TOKEN", value: "[secret]" },
      { name: "FAST", value: "no" },
    ];
    assert.equal(code, 0);
    assert.deepEqual(parse(stdout, { version: "1.1" }).config, {
      "keelson:olm": { catalog: "mirror" },
      "keelson:operators": { a: { namespace: "a", channel: "4.10", config: { env } } },
    });
  });

  test("gives scripts JSON", async () => {
    const { code, stdout } = await keelson(["check", "--json", "good", "Pulumi.bad.yaml", "missing.yaml"], { cwd });
    const { ok, stacks } = JSON.parse(stdout);
    assert.deepEqual([code, ok, ...stacks.map((stack) => stack.ok)], [1, false, true, false, false]);
    const { message: _, ...fault } = stacks[1].faults[0];
    assert.deepEqual(fault, { file: "broken.yaml", line: 4, column: 15, key: "keelson:operators.a.approval" });
  });

  test("loads neither Pulumi nor the Kubernetes client", async () => {
    const hook = `import { registerHooks } from "node:module";
      registerHooks({ resolve(name, context, next) { if (/^@(pulumi|kubernetes)/.test(name)) throw new Error(name); return next(name, context); } });`;
    const env = { ...process.env, NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(hook)}` };
    const { code, output } = await keelson(["check", join(ROOT, "Pulumi.dev.yaml")], { cwd, env });
    assert.equal(code, 0, output);
  });

  test("has help, a version, and exit code 2 for a wrong command line", async () => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    const cases = [
      [["--version"], 0, new RegExp(`^${version}\n$`)],
      [["check", "--help"], 0, /^Usage: keelson check .*--print/s],
      [["chekc"], 2, /Did you mean "check"\?.*import ansible/s],
      [["check", "--jsno"], 2, /Did you mean "--json"/],
    ];
    for (const [args, code, pattern] of cases) {
      const result = await keelson(args, { cwd });
      assert.equal(result.code, code);
      assert.match(result.output, pattern);
    }
  });
});

test("what Pulumi would skip or rewrite in a stack file is a fault", () => {
  const faults = (text) => faultsOf(() => readStackFile(join(directoryWith({ "s.yaml": text }), "s.yaml")));
  exactly(
    faults("keelson:ovn: {}\nconfg: {}\n"),
    /:1:1: keelson:ovn: .*Indent it under config/,
    /:2:1: .*Did you mean "config"/,
  );
  exactly(faults("---\n# empty\n---\nconfig: {}\n"), /:4:1: starts a second document/);
  exactly(faults("config: {}\n---\nconfig: {}\n"), /:3:1: starts a second document/);
  exactly(faults("config:\n  keelson:vars: {day: 2025-01-31}\n"), /:2:23: keelson:vars.day: is a date/);
  exactly(faults("config:\n  keelson:ovn: {namespace: {secure: abc}}\n"), /ovn.namespace: cannot hold a secret/);
  exactly(faults("config:\n  ovn: {}\n  keelson:ovn: {}\n"), /:3:3: keelson:ovn: is also set as ovn/);
});

test("what only the file's text tells, or is likely a slip, gets a warning", () => {
  const warnings = (text) => {
    const file = join(directoryWith({ "s.yaml": text, "base.yaml": "vars: {tag: 1.20}\n" }), "s.yaml");
    return warningsAbout(file, readStackFile(file)).map(formatFault);
  };
  exactly(
    warnings(`environment: [prod]
config:
  keelson:extends: [base.yaml]
  keelson:secrets: {plain: hunter2}
  keelson:vars: {quoted: "no", large: ${"x".repeat(140_000)}}
  keelson:cni: {plugin: cilium, hubbleSecretRepair: off, onRemove: delete}
  keelson:ovn: {}
---
`),
    /base.yaml:1:13: vars.tag: 1.20 is read as the number 1.2/,
    /secrets.plain: is not encrypted/,
    /more than 128 KiB/,
    /cni.onRemove: has no effect/,
    /environment: is not opened/,
  );
  exactly(warnings(""), /lists no add-ons/);
});

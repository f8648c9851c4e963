// Inline Automation API programs, which all run in this one process.
import assert from "node:assert/strict";
import { copyFileSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Provider } from "@pulumi/kubernetes/provider.js";
import { LocalWorkspace } from "@pulumi/pulumi/automation/index.js";
import { Manifests } from "../../../components/manifests/manifests.ts";
import { installPlugins } from "../../../sandbox/pulumi/plugins.ts";
import { linkProject } from "../../support/project.ts";
import { startSandbox } from "../../support/sandbox.ts";

let east;
let west;
before(async () => {
  [east, west] = await Promise.all([1, 2].map(() => startSandbox({ apiOnly: true, olm: false })));
  installPlugins(east.env.PULUMI_HOME);
});
after(() => Promise.all([east?.stop(), west?.stop()]));

function stackOf(stackName, program) {
  const workDir = mkdtempSync(join(east.dir, "project-"));
  linkProject(workDir);
  return LocalWorkspace.createStack({ stackName, projectName: "keelson", program }, { workDir, envVars: east.env });
}

const notes = (name, namespace, data = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace },
  data,
});
const namespace = (name, labels = {}) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });

test("two stacks in one process each keep to their own cluster, even behind one kubeconfig path", async () => {
  const kubeconfig = join(east.dir, "shared-kubeconfig");
  // A run that looked at the other cluster would find this object missing, and not another stack's.
  const foreign = notes("taken", "default");
  await west.apply({ ...foreign, metadata: { ...foreign.metadata, annotations: { "keelson/stack": "some/other" } } });
  for (const [name, sandbox] of Object.entries({ east, west })) {
    copyFileSync(sandbox.kubeconfig, kubeconfig);
    const objects = [namespace("notes"), notes("notes", "notes", { name }), foreign];
    const stack = await stackOf(name, async () => void new Manifests("notes", { objects, allow: ["other-stack"] }));
    await stack.setConfig("kubernetes:kubeconfig", { value: kubeconfig });
    const { stdout } = await stack.up();
    assert.equal(stdout.includes("belongs to the Keelson stack some/other"), name === "west", stdout);
  }
  for (const [name, sandbox] of Object.entries({ east, west })) {
    const { data, metadata } = await sandbox.get("ConfigMap", "notes", "notes");
    assert.deepEqual([data, metadata.annotations["keelson/stack"]], [{ name }, `keelson/${name}`]);
  }
});

test("with a provider that does not upsert, namespaces are patched and an adoption is refused beforehand", async (t) => {
  await east.apply(notes("theirs", "default"));
  const objects = [namespace("kube-system", { team: "a" }), namespace("fresh"), notes("ours", "fresh")];
  const stack = await stackOf("newer", async () => {
    const provider = new Provider("east", { kubeconfig: east.kubeconfig });
    // Keelson then treats it as 4.29, whichever plugin runs.
    provider.__version = "4.29.0";
    new Manifests("notes", { objects }, { provider });
  });
  await stack.up();
  assert.equal((await east.get("Namespace", "kube-system")).metadata.labels.team, "a");
  const { deployment } = await stack.exportStack();
  assert.equal(deployment.resources.filter(({ type }) => type.endsWith(":NamespacePatch")).length, 2);
  objects.push(notes("theirs", "default"));
  // A failed inline program rejects promises that Pulumi's own listener takes. The test runner's would take them too.
  const listeners = process.listeners("unhandledRejection");
  process.removeAllListeners("unhandledRejection");
  t.after(() => listeners.map((listener) => process.on("unhandledRejection", listener)));
  await assert.rejects(stack.preview(), ({ message }) => {
    assert.match(message, /ConfigMap default\/theirs exists, and this provider cannot adopt it/);
    assert.doesNotMatch(message, /ours exists/);
    return true;
  });
});

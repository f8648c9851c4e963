// The component under Pulumi's mocks, which stand in for the plugins. Its inspections read a real API server.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, before, test } from "node:test";
import * as pulumi from "@pulumi/pulumi";
import { parseAllDocuments } from "yaml";
import { SecretText } from "../../../components/base/secrets.ts";
import { fromSettings, mergeValues, settingsOf } from "../../../components/base/values.ts";
import { connect } from "../../../components/kube/client.ts";
import { freshView } from "../../../components/kube/view.ts";
import { Ovn } from "../../../components/ovn/ovn.ts";
import { OVN_VALUES } from "../../../components/ovn/schema.ts";
import { surveyOvn } from "../../../components/ovn/survey.ts";
import { chartPath, realCharts } from "../../support/charts.ts";
import { helmInstallOvn, ovnImages } from "../../support/ovn.ts";
import { NEW_IMAGE } from "../../support/ovn-objects.ts";
import { startSandbox } from "../../support/sandbox.ts";

const chart = { path: chartPath("ovn") };
const registered = [];
let sandbox;
let files = 0;

function render(path, values) {
  const file = join(sandbox.dir, `values-${files++}.json`);
  writeFileSync(file, JSON.stringify(values));
  return sandbox.helm("template", "ovn", path, "-f", file);
}

before(async () => {
  sandbox = await startSandbox({ apiOnly: true, olm: false });
  pulumi.runtime.setAllConfig({ "kubernetes:kubeconfig": sandbox.kubeconfig, "kubernetes:context": sandbox.context });
  await pulumi.runtime.setMocks({
    newResource(resource) {
      registered.push(resource);
      return { id: resource.name, state: { ...resource.inputs, status: { revision: 1 } } };
    },
    async call({ inputs }) {
      const documents = parseAllDocuments(await render(chart.path, JSON.parse(inputs.jsonOpts).values), {
        uniqueKeys: false,
      });
      return { result: documents.flatMap((document) => document.toJS() ?? []) };
    },
  });
});
after(() => sandbox.stop());

/** Constructs the component, and gives the resources of a type that it registered. */
async function build(namespace, args) {
  const ovn = new Ovn(namespace, { namespace, chart, ...args });
  const image = await new Promise((resolve) => ovn.image.apply(resolve));
  const ofType = (end) => registered.filter(({ type, name }) => type.endsWith(end) && name.startsWith(`${namespace}/`));
  return { image, ofType };
}

const isSecret = (input) => input?.[pulumi.runtime.specialSigKey] === pulumi.runtime.specialSecretSig;
const commandIsLoaded = () =>
  Object.keys(createRequire(import.meta.url).cache).some((file) => file.includes("@pulumi/command"));

test("values that are Outputs reach the pull, and @pulumi/command is not loaded for it", async () => {
  const { image, ofType } = await build("outputs", {
    values: { images: { tags: { ovn_controller: pulumi.output(NEW_IMAGE) } } },
  });
  assert.equal(image, NEW_IMAGE);
  const [{ inputs }] = ofType("ovn:PrePull");
  assert.equal(inputs.controllers[0].images[0], NEW_IMAGE);
  assert.equal(commandIsLoaded(), false);
});

test("an image that holds a secret stays secret in the state", async () => {
  const { ofType } = await build("secret", { values: ovnImages(new SecretText("hidden.example.com/ovn:1")) });
  for (const type of ["ovn:PrePull", "ovn:Handover"]) assert.ok(isSecret(ofType(type)[0].inputs.controllers), type);
});

test("SSH runs one command a host before the handover, with host keys pinned and the login secret", async () => {
  const knownHostsFile = join(sandbox.dir, "known_hosts");
  writeFileSync(
    knownHostsFile,
    "\uFEFF[a.invalid]:2222 ssh-ed25519 KeyA\r\n[b.invalid]:2222 ssh-ed25519 KeyB\r\njump.invalid ssh-ed25519 KeyJ\r\n",
  );
  const hosts = ["a.invalid", "b.invalid"];
  const prePull = {
    via: "ssh",
    hosts,
    port: 2222,
    user: "ops",
    sudo: true,
    privateKey: "MARKER",
    knownHostsFile,
    bastion: { host: "jump.invalid" },
  };
  const { ofType } = await build("ssh", { prePull, values: ovnImages(NEW_IMAGE) });

  const commands = ofType("remote:Command").sort((a, b) => a.name.localeCompare(b.name));
  assert.deepEqual(
    commands.map(({ name }) => name),
    ["ssh/ovn/a.invalid", "ssh/ovn/b.invalid"],
  );
  const { connection, create, stdin } = commands[1].inputs;
  assert.ok(isSecret(connection));
  const login = ({ host, port, user, hostKey, privateKey }) => [host, port, user, hostKey, privateKey];
  assert.deepEqual(login(connection.value), ["b.invalid", 2222, "ops", "ssh-ed25519 KeyB", "MARKER"]);
  assert.deepEqual(login(connection.value.proxy), ["jump.invalid", 22, "ops", "ssh-ed25519 KeyJ", "MARKER"]);
  assert.match(create, /^timeout 3600 sh -s -- 'b.invalid' 'registry.example.com\/ovn:v24.03.7' 'ghcr.io/);
  assert.match(stdin, /sudo -n crictl pull "\$image"/);
  assert.doesNotMatch(
    JSON.stringify(registered, (_, value) => (isSecret(value) ? undefined : value)),
    /MARKER/,
  );
  assert.ok(commands.every((command) => registered.indexOf(command) < registered.indexOf(ofType("ovn:Handover")[0])));
  assert.deepEqual(ofType("ovn:PrePull")[0].inputs.controllers, []);
  assert.equal(commandIsLoaded(), true);
});

test("the real chart reads every default value", { skip: !realCharts && "needs KEELSON_CHARTS" }, async () => {
  const optional = {
    pod: { sidecars: { vector: true, ovn_logging_parser: true } },
    manifests: { daemonset_ovn_bgp_agent: true },
  };
  const everything = mergeValues(OVN_VALUES, optional);
  const usual = await render(chart.path, everything);
  assert.equal(await render(chart.path, everything), usual);
  for (const { path, value } of settingsOf(everything)) {
    const other = { boolean: !value, number: value + 1, string: "changed" }[typeof value];
    const changed = await render(chart.path, mergeValues(everything, fromSettings([{ path, value: other }])));
    assert.ok(changed !== usual, `The chart does not read ${path.join(".")}`);
  }
});

test("the survey gives the entry that keeps a release as it is, and its health", async () => {
  const read = await connect({ kubeconfig: sandbox.kubeconfig, context: sandbox.context });
  assert.deepEqual(await surveyOvn(freshView(read)), []);
  const values = { conf: { ovn_bridge_mappings: "public:br-ex" } };
  await helmInstallOvn(sandbox, chart.path, mergeValues(OVN_VALUES, values));
  const [{ config, health, release }] = await surveyOvn(freshView(read));
  assert.deepEqual(config, { release: "ovn", namespace: "openstack", chart: { version: "1.1.0" }, values });
  assert.deepEqual(release, { namespace: "openstack", name: "ovn" });
  assert.equal(health.ready, false);
  assert.match(health.message, /ovn-controller-default/);
});

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { importAnsible } from "../../../cli/import/ansible/convert.ts";
import { noteText } from "../../../cli/import/output.ts";
import { readStackFile } from "../../../cli/stack-file.ts";
import { directoryWith, keelson } from "../../support/cli.ts";
import { writeFiles } from "../../support/project.ts";

function imported(files) {
  const named = typeof files === "string" ? { "vars.yml": files } : files;
  const dir = directoryWith(named);
  const { settings, notes } = importAnsible(Object.keys(named).map((name) => join(dir, name)));
  return { ...settings, notes: notes.map(noteText).join("\n").replaceAll(`${dir}/`, "") };
}

const INVENTORY = `all:
  children:
    lab:
      hosts:
        workstation:
          added_operators:
            - &first
              catalog: redhat-operators
              package: metallb-operator
              subscription: metallb
              channel: 4.10
              namespace: metallb-system
              desired_csv: metallb-operator.v4.10.0
              og_namespaces: []
            - <<: *first
              package: amq
              subscription: ""
              namespace: amq
              desired_csv:
              og_namespaces: [amq, 2024]
              approval: Manual
`;

test("added_operators keep their behaviour, wherever they stand and however the file was saved", () => {
  const common = { catalog: "redhat-operators", channel: "4.10" };
  for (const text of [INVENTORY, `\uFEFF---\nother: 1\n---\n${INVENTORY}`.replaceAll("\n", "\r\n")]) {
    const { operators, olm } = imported(text);
    assert.deepEqual(olm, { catalogNamespace: "openshift-marketplace" });
    assert.deepEqual(operators, {
      "metallb-operator": {
        ...common,
        namespace: "metallb-system",
        csv: "metallb-operator.v4.10.0",
        approval: "Automatic",
        subscription: "metallb",
        operatorGroup: "metallb",
      },
      amq: { ...common, namespace: "amq", approval: "Manual", targetNamespaces: ["amq", "2024"] },
    });
  }
});

test("install-operator.yml's shape is found under any name", () => {
  const { operators, notes } = imported(`- hosts: all
  vars:
    __rhoai_maas_wait_retries: 90
    wanted:
      - {name: lws, namespace: lws, channel: stable-v1.0, operator_group_target_namespaces: [lws], namespace_labels: {a: true}}
  tasks:
    - include_tasks: install-operator.yml
      when: gpus
      vars:
        __rhoai_maas_operator: {name: gpu, namespace: openshift-operators, channel: v25.10, source: certified, operator_group_target_namespaces: [x]}
`);
  const common = { approval: "Automatic", timeout: "15m" };
  assert.deepEqual(operators, {
    lws: {
      ...common,
      namespace: "lws",
      catalog: "redhat-operators",
      channel: "stable-v1.0",
      targetNamespaces: ["lws"],
      namespaceLabels: { a: "true" },
    },
    gpu: { ...common, namespace: "openshift-operators", catalog: "certified", channel: "v25.10" },
  });
  assert.match(notes, /vars.yml:8:\d+: .*when: is not evaluated/);
  assert.match(notes, /operator_group_target_namespaces: is left out/);
});

test("what cannot be carried over is listed, and leaves a gap that check refuses", () => {
  const { operators, notes } = imported(`release: 4.10
pull_secret: hunter2
added_operators:
  - package: a
    namespace: a
    namespace: b
    channel: "stable-{{ release }}"
    catalog: "{{ elsewhere }}"
    desired_csv: "{{ csvs['a'] | default('x') }}"
    subscription: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      6162
    approval: manual
    colour: red
  - "{{ extra }}"
  - {namespace: nameless}
`);
  assert.deepEqual(operators.a, {
    namespace: "b",
    channel: "stable-4.10",
    catalog: "${vars.elsewhere}",
    csv: "${vars.desired_csv}",
    subscription: "${vars.subscription}",
    operatorGroup: "${vars.subscription}",
    approval: "manual",
  });
  const expected = [
    /:6:5: the key "namespace"/,
    /release }} is filled in from vars.yml:1/,
    /:8:14: .*defined elsewhere/,
    /:9:18: .*Jinja/,
    /ansible-vault/,
    /taken manual for Automatic/,
    /left out: colour/,
    /\[1\]: is \{\{ extra/,
    /\[2\]: names no package/,
    /not carried over: pull_secret$/m,
  ];
  for (const pattern of expected) assert.match(notes, pattern);
  assert.doesNotMatch(notes, /hunter2|6162/);
});

test("k8s.network gives each plugin what its playbook gave it", () => {
  const plugins = `cni_plugins:
  calico: {calico_operator: "https://example.com/calico/v3.29.3/manifests/tigera-operator.yaml"}
  cilium: {chart: {name: mine, ref: mine/cilium, url: "https://example.com/"}}
`;
  const cni = (plugin) =>
    imported({ "a.yml": plugins, "b.yml": `k8s: {network: {cni_plugin: ${plugin}, pod_cidr: 10.20.0.0/16}}` }).cni;
  const podCidr = "10.20.0.0/16";
  assert.deepEqual(cni("calico"), { plugin: "calico", podCidr, chart: { version: "v3.29.3" } });
  assert.deepEqual(cni("flannel"), { plugin: "flannel", podCidr, backend: "host-gw" });
  assert.deepEqual(cni("cilium"), {
    plugin: "cilium",
    podCidr,
    ipam: "kubernetes",
    chart: { repo: "https://example.com/", name: "cilium" },
  });
});

test("the two Hubble switches become one key", () => {
  const talos = (repair, always) =>
    imported(
      `noble_repo_root: /repo\nnoble_cilium_repair_argo_ssa_on_hubble_secret: ${repair}\nnoble_cilium_delete_hubble_server_certs_if_present: ${always}\n`,
    ).cni;
  assert.deepEqual(
    [talos("yes", "no"), talos('"True"', "on"), talos("no", "yes")].map((cni) => cni.hubbleSecretRepair),
    ["auto", "always", "off"],
  );
  assert.deepEqual(talos("yes", "no").valuesFiles, ["/repo/clusters/noble/bootstrap/cilium/values.yaml"]);
});

test("OVN's values merge as in the playbook, with Ansible's types", () => {
  const text = `atmosphere_network_backend: ovn
atmosphere_images: {ovn_controller: "mirror/ovn:1", nova: "mirror/nova:1"}
ovn_helm_release_namespace: stack
_ovn_helm_values: {pod: {replicas: 3, list: [1]}}
ovn_helm_values:
  pod: {list: [2]}
  conf: {a: yes, b: y, c: 4.10, d: "", e: null, f: 0644, g: !unsafe "{{ x }}", h: "\${vars.x}", password: !vault abc}
`;
  const conf = {
    a: true,
    b: "y",
    c: "4.10",
    d: "",
    e: null,
    f: 420,
    g: "{{ x }}",
    h: "$${vars.x}",
    password: "${secrets.password}",
  };
  assert.deepEqual(imported(text).ovn, {
    namespace: "stack",
    values: { pod: { replicas: 3, list: [2] }, images: { tags: { ovn_controller: "mirror/ovn:1" } }, conf },
  });
  assert.equal(imported(text.replace(": ovn\n", ": openvswitch\n")).ovn, undefined);
});

test("a host's variable wins over its group's and a later file over both, and the loser is listed", () => {
  const inventory = "all:\n  hosts:\n    a: {ovn_helm_release_name: host}\n  vars: {ovn_helm_release_name: group}\n";
  const { ovn, notes } = imported(inventory);
  assert.equal(ovn.release, "host");
  assert.match(notes, /all.vars.ovn_helm_release_name: is left out for the different value at vars.yml:3/);
  assert.equal(
    imported({ "a.yml": inventory, hosts: "[all:vars]\novn_helm_release_name=ini  # checked\n" }).ovn.release,
    "ini",
  );
});

test("an INI inventory may hold lists, and an encrypted file is listed", () => {
  const hosts = `[lab]\nbox added_operators="[{'package': 'a', 'namespace': 'a', 'channel': 4.10}]" # note\n`;
  const { operators, notes } = imported({ hosts, "vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n6162\n" });
  assert.equal(operators.a.channel, "4.10");
  assert.match(notes, /vault.yml: is encrypted with ansible-vault/);
});

test("references that refer to each other end in a gap", () => {
  const { ovn } = imported(
    'a: "{{ b }}"\nb: "{{ a }}"\nc: {x: "{{ d }}", z: "{{ d }}"}\nd: {x: "{{ c }}"}\novn_helm_release_name: "{{ a }}"\novn_helm_values: "{{ c }}"\n',
  );
  assert.match(ovn.release, /^\$\{vars\./);
  assert.match(JSON.stringify(ovn.values), /\$\{vars\./);
});

test("the command prints a stack file that passes check, and fails when there is nothing to print", async () => {
  const cwd = directoryWith({ "hosts.yml": INVENTORY, "other.yml": "colour: red\n" });
  const [good, empty] = await Promise.all(
    ["hosts.yml", "other.yml"].map((file) => keelson(["import", "ansible", file], { cwd })),
  );
  writeFiles(cwd, { "Pulumi.lab.yaml": good.stdout });
  const { addons } = readStackFile(join(cwd, "Pulumi.lab.yaml")).stack;
  assert.deepEqual([good.code, ...addons.map(({ spec }) => spec.channel)], [0, "4.10", "4.10"]);
  assert.deepEqual([empty.code, empty.stdout], [1, ""]);
  assert.match(empty.stderr, /nothing to carry over.*colour/s);
});

test("a kubeconfig that only Ansible can name is listed, since no variable could fill it in", () => {
  const kubeconfig = (value) => imported(`noble_kubeconfig: "${value}"\nnoble_repo_root: .\n`);
  assert.equal(kubeconfig("talos/kubeconfig")["kubernetes:kubeconfig"], "talos/kubeconfig");
  const unknown = kubeconfig("{{ playbook_dir }}/kubeconfig");
  assert.equal(unknown["kubernetes:kubeconfig"], undefined);
  assert.match(unknown.notes, /set kubernetes:kubeconfig/);
});

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  changedByDefaults,
  keysForPools,
  outsideKubeadmSubnet,
  poolsOf,
} from "../../../../components/cni/calico/pools.ts";
import { ciliumAddressing, ciliumChanges, liveCiliumAddressing } from "../../../../components/cni/cilium/rules.ts";
import {
  droppedByAdoption,
  flannelAddressing,
  flannelChanges,
  liveFlannelValues,
} from "../../../../components/cni/flannel/rules.ts";
import { pluginNamed } from "../../../../components/cni/plugin.ts";
import { versionFindings, versionOfImage } from "../../../../components/cni/rules/changes.ts";
import { parseCidrs } from "../../../../components/cni/rules/cidr.ts";
import { findInstalled, rivalFindings } from "../../../../components/cni/rules/installed.ts";
import { cniSchema } from "../../../../components/cni/schema.ts";

const verdicts = (findings) => findings.map(({ level, guard }) => guard ?? level);

describe("a second CNI", () => {
  const CILIUM = { name: "cilium", namespace: "kube-system" };
  const object = (name, more = {}, status?) => ({ metadata: { name, namespace: "kube-system", ...more }, status });
  const judge = (...daemonSets) => rivalFindings(findInstalled(daemonSets, [], []), "cilium", CILIUM);

  test("is refused by name", () => {
    for (const name of ["calico-node", "kube-flannel-ds", "rke2-canal", "weave-net", "aws-node", "ovnkube-node"]) {
      const found = judge(object(name));
      assert.deepEqual(verdicts(found), ["second-cni"], name);
      assert.match(found[0].message, new RegExp(`DaemonSet kube-system/${name}`));
    }
    assert.match(judge(object("anetd", { labels: { "k8s-app": "cilium" } }))[0].message, /anetd/);
  });

  test("is not seen in kube-proxy, Multus, OpenStack's OVN or an agent that is switched off", () => {
    const parked = object("aws-node", {}, { observedGeneration: 2, desiredNumberScheduled: 0 });
    const others = ["kube-proxy", "kube-multus-ds", "ovn-controller-default", "cilium-envoy", "cilium"];
    assert.deepEqual(judge(parked, ...others.map((name) => object(name))), []);
  });

  test("only warns when both already run", () => {
    assert.deepEqual(verdicts(judge(object("cilium"), object("aws-node"))), ["warn"]);
  });

  test("of the same plugin comes with the keys that take it over", () => {
    const [found] = judge(object("cilium", { annotations: { "meta.helm.sh/release-name": "rke2-cilium" } }));
    assert.match(found.message, /add:\n {2}namespace: kube-system\n {2}release: rke2-cilium$/);
  });

  test("that this stack installed is a change of plugin", () => {
    const installed = findInstalled(
      [object("calico-node", { namespace: "calico-system" })],
      [object("operator", { labels: { "k8s-app": "tigera-operator" } })],
      [],
    );
    const found = rivalFindings(installed, "cilium", CILIUM, installed[0]);
    assert.deepEqual(verdicts(found), ["plugin-change"]);
    assert.match(found[0].message, /Set plugin back to calico/);
  });

  test("is not seen in Calico's own agents when its operator was deleted", () => {
    const judgeCalico = (namespace) =>
      rivalFindings(findInstalled([object("calico-node", { namespace })], [], []), "calico", {
        name: "calico",
        namespace: "tigera-operator",
      });
    assert.deepEqual(judgeCalico("calico-system"), []);
    assert.deepEqual(verdicts(judgeCalico("kube-system")), ["second-cni"]);
  });

  test("is found inside k3s until it is switched off there", () => {
    const node = (args) =>
      object("n", { annotations: { "k3s.io/node-args": args, "flannel.alpha.coreos.com/backend-type": "vxlan" } });
    assert.equal(findInstalled([], [], [node('["server"]')])[0].cni, "k3s's built-in flannel");
    assert.deepEqual(findInstalled([], [], [node('["agent"]'), node('["server","--flannel-backend","none"]')]), []);
  });
});

describe("versions", () => {
  for (const [plugin, live, wanted, unfinishedFrom, expected] of [
    ["cilium", undefined, "1.19.4", undefined, []],
    ["cilium", "v1.19.4", "1.19.4", undefined, []],
    ["cilium", "1.9.1", "1.10.0", undefined, []],
    ["cilium", "1.18.2", "1.19.4", undefined, []],
    ["cilium", "1.17.9", "1.19.0", undefined, ["skip-minor"]],
    ["cilium", "1.17.9", "1.19.0-rc.1", undefined, ["skip-minor"]],
    ["cilium", "1.19.4", "1.19.3", undefined, ["downgrade"]],
    ["cilium", "1.19.4", "1.18.2", "1.18.2", ["warn"]],
    ["cilium", "1.19.4", "1.18.1", "1.18.2", ["downgrade"]],
    ["cilium", "1.19.4", "1.20.0", "1.18.2", ["skip-minor"]],
    ["calico", "v3.29.3", "v3.32.1", undefined, []],
    ["calico", "v3.30.0", "v3.29.3", undefined, ["downgrade"]],
    ["flannel", "v0.28.10", "v0.28.9", undefined, ["downgrade"]],
  ])
    test(`${plugin} from ${live} to ${wanted}${unfinishedFrom ? `, stuck since ${unfinishedFrom}` : ""}`, () => {
      assert.deepEqual(
        verdicts(versionFindings({ plugin: pluginNamed(plugin), live, wanted, unfinishedFrom })),
        expected,
      );
    });

  test("are read from image tags, and not from ports or digests", () => {
    assert.equal(versionOfImage("mirror:5000/cilium/cilium:v1.19.4@sha256:abc"), "v1.19.4");
    assert.equal(versionOfImage("mirror:5000/cilium/cilium@sha256:abc"), undefined);
  });
});

describe("what is fixed for life", () => {
  const live = liveCiliumAddressing({
    ipam: "cluster-pool",
    "cluster-pool-ipv4-cidr": "10.1.0.0/16 10.2.0.0/16",
    "cluster-pool-ipv4-mask-size": "24",
  });
  const cilium = (mode, clusterPoolIPv4PodCIDRList, clusterPoolIPv4MaskSize?) =>
    ciliumChanges(
      live,
      ciliumAddressing({ ipam: { mode, operator: { clusterPoolIPv4PodCIDRList, clusterPoolIPv4MaskSize } } }),
    );

  test("Cilium's pool may grow, and nothing else", () => {
    assert.deepEqual(cilium("cluster-pool", ["10.1.0.0/16", "10.2.0.0/16", "10.3.0.0/16"]), []);
    assert.match(
      cilium("cluster-pool", ["10.0.0.0/14"])[0].message,
      /list 10\.1\.0\.0\/16, 10\.2\.0\.0\/16 in podCidr/,
    );
    assert.match(cilium("cluster-pool", "10.1.0.0/16 10.2.0.0/16", 25)[0].message, /clusterPoolIPv4MaskSize to 24/);
    assert.match(cilium("kubernetes", [])[0].message, /set ipam to cluster-pool and podCidr to 10\.1/);
  });

  test("flannel's backend stays", () => {
    const plan = (backend) => flannelAddressing({ flannel: { backend } });
    assert.deepEqual(flannelChanges(plan("vxlan"), plan("vxlan")), []);
    assert.match(flannelChanges(plan("vxlan"), plan("host-gw"))[0].message, /set backend to vxlan/);
  });
});

describe("a default changes nothing that is adopted", () => {
  const POOL = { name: "p", cidr: "10.20.0.0/16", blockSize: 26, encapsulation: "VXLANCrossSubnet" };
  const calico = (keys, ...live) => changedByDefaults(cniSchema.parse({ plugin: "calico", ...keys }), live);

  test("in Calico's pools", () => {
    const podCidr = POOL.cidr;
    assert.deepEqual(calico({ podCidr }, { ...POOL, natOutgoing: "Enabled", nodeSelector: "all()" }), []);
    assert.deepEqual(calico({ podCidr, encapsulation: "VXLAN" }, POOL), []);
    assert.match(calico({ podCidr }, { ...POOL, encapsulation: "IPIP" })[0].message, /\n {2}encapsulation: IPIP/);
    assert.match(calico({ podCidr }, { ...POOL, natOutgoing: "Disabled" })[0].message, /ipPools:.*natOutgoing: Dis/s);
    assert.match(calico({})[0].message, /ipPools: \[\]/);
  });

  test("and the keys that it prints pass", () => {
    const ipv6 = { cidr: "fd00:20::/56", blockSize: 122 };
    for (const live of [
      [],
      [{ ...POOL, encapsulation: "IPIP", blockSize: 24 }],
      [{ ...POOL, nodeSelector: "zone == 'a'" }],
      [POOL, { ...ipv6, encapsulation: "VXLANCrossSubnet" }],
      [POOL, { ...ipv6, encapsulation: "None" }],
    ])
      assert.deepEqual(calico(keysForPools(live), ...live), []);
  });

  test("in flannel's manifest", () => {
    const running = (Backend, ...args) =>
      liveFlannelValues(
        { "net-conf.json": JSON.stringify({ Network: "10.244.0.0/16", EnableNFTables: false, Backend }) },
        { image: "ghcr.io/flannel-io/flannel:v0.28.9", args: ["--ip-masq", "--kube-subnet-mgr", ...args] },
      );
    assert.deepEqual(droppedByAdoption(running({ Type: "host-gw" }, "--healthz-port=8081"), {}), []);
    const custom = running({ Type: "wireguard", MTU: 1400, PSK: "marker" }, "--iface=eth1");
    const [{ message }] = droppedByAdoption(custom, {});
    assert.match(message, /mtu: 1400.*- --iface=eth1/s);
    assert.doesNotMatch(message, /marker/);
    assert.deepEqual(droppedByAdoption(custom, custom), []);
    const inMode = (Mode) => droppedByAdoption(running({ Type: "wireguard", Mode }), {});
    assert.match(inMode("auto")[0].message, /tunnelMode: '"auto"'/);
    assert.deepEqual(inMode("separate"), []);
  });
});

test("Calico's first pool must lie within kubeadm's podSubnet", () => {
  const judge = (cidr, subnet) => verdicts(outsideKubeadmSubnet(poolsOf([{ cidr }]), parseCidrs(subnet)));
  assert.deepEqual(judge("10.20.0.0/17", "10.20.0.0/16,fd00::/56"), []);
  assert.deepEqual(judge("10.244.0.0/16", ""), []);
  assert.deepEqual(judge("10.244.0.0/16", "10.20.0.0/16"), ["node-cidrs"]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { SecretText } from "../../../components/base/secrets.ts";
import { calicoValues } from "../../../components/cni/calico/pools.ts";
import { ciliumDefaults, ciliumValues } from "../../../components/cni/cilium/values.ts";
import { flannelValues } from "../../../components/cni/flannel/rules.ts";
import { cniSchema } from "../../../components/cni/schema.ts";

const DUAL = ["10.20.0.0/16", "fd00:20::/56"];
const pools = (...ipPools) => ({ installation: { calicoNetwork: { ipPools } } });
const ciliumPool = (list) => ({ ipam: { operator: { clusterPoolIPv4PodCIDRList: list } } });
const spec = (plugin, keys = {}) => cniSchema.parse({ plugin, ...keys });

for (const [plugin, keys, expected] of [
  ["ovn", {}, /^plugin: /],
  ["flannel", { podCidr: "10.244.0.0" }, /^podCidr: must be a CIDR/],
  ["flannel", { podCidr: 10.244 }, /^podCidr: must be a CIDR/],
  ["flannel", { podCidr: [] }, /^podCidr: must be a CIDR/],
  ["flannel", { podCidr: "10.244.1.0/16" }, /^podCidr: .*which is 10\.244\.0\.0\/16/],
  ["flannel", { podCidr: "169.254.0.0/20" }, /^podCidr: must not hold link-local/],
  ["flannel", { podCidr: ["10.1.0.0/16", "10.2.0.0/16"] }, /^podCidr: .*at most one IPv4/],
  ["flannel", { podCidr: DUAL, backend: "udp" }, /^backend: carries IPv4 only/],
  ["flannel", { podCidr: DUAL[0], values: { podCidr: "10.1.0.0/16" } }, /^values\.podCidr: contradicts podCidr/],
  ["flannel", { podCidr: DUAL[0], values: { podCidrv6: DUAL[1] } }, /^values\.podCidrv6: contradicts podCidr/],
  ["flannel", { backend: "vxlan", values: { flannel: { backend: "udp" } } }, /backend: contradicts backend/],
  ["flannel", { values: { podCidr: "10.1.0.0" } }, /^values\.podCidr: must be a CIDR/],
  ["flannel", { preset: "talos" }, /^preset: is for cilium only/],
  ["cilium", { backend: "vxlan" }, /^backend: is for flannel only/],
  ["cilium", { podCidr: ["10.0.0.0/8", "10.1.0.0/16"] }, /^podCidr\.1: overlaps 10\.0\.0\.0\/8/],
  ["cilium", { ipam: "kubernetes", values: { ipam: { mode: "eni" } } }, /^values\.ipam\.mode: contradicts ipam/],
  ["cilium", { preset: "k3s", podCidr: DUAL[0], values: ciliumPool(["10.1.0.0/16"]) }, /List: contradicts podCidr/],
  ["cilium", { podCidr: DUAL, values: { ipv6: { enabled: false } } }, /^values\.ipv6\.enabled: contradicts/],
  ["calico", { blockSize: 33 }, /^blockSize: must be 20 to 32/],
  ["calico", { blockSize: 122 }, /^blockSize: .*each family in podCidr/],
  ["calico", { podCidr: "10.1.0.0/27" }, /^podCidr: must hold at least one \/26 block/],
  ["calico", { podCidr: DUAL, encapsulation: "IPIP" }, /^encapsulation: carries IPv4 only/],
  ["calico", { podCidr: DUAL[0], values: pools({ cidr: "10.1.0.0/16" }) }, /ipPools: contradicts podCidr/],
  ["calico", { blockSize: 24, values: pools({ cidr: DUAL[0], blockSize: 26 }) }, /0\.blockSize: contradicts/],
  ["calico", { values: pools({ name: "nameless" }) }, /0\.cidr: must be a CIDR/],
  ["calico", { values: { installation: { enabled: false } } }, /enabled: must stay true/],
])
  test(`refuses ${plugin} with ${JSON.stringify(keys)}`, () => {
    const { error } = cniSchema.safeParse({ plugin, ...keys });
    const faults = error?.issues.map(({ path, message }) => `${path.join(".")}: ${message}`) ?? [];
    assert.equal(faults.length, 1, faults.join("\n"));
    assert.match(faults[0], expected);
  });

test("values may repeat a typed key in another spelling, and parsing twice changes nothing", () => {
  for (const parsed of [
    spec("cilium", { ipam: "cluster-pool", podCidr: DUAL[0], values: ciliumPool(DUAL[0]) }),
    spec("cilium", { podCidr: DUAL[0], values: ciliumPool(["10.0.0.0/8"]) }),
    spec("flannel", { podCidr: DUAL, values: { podCidrv6: "FD00:20:0::/56" } }),
    spec("flannel", { podCidr: DUAL[0], values: { podCidr: new SecretText(DUAL[0]) } }),
    spec("calico", { podCidr: DUAL, blockSize: [24, 120], values: pools({ cidr: DUAL[1] }, { cidr: DUAL[0] }) }),
  ])
    assert.deepEqual(cniSchema.parse(parsed), parsed);
});

test("the pod range reaches each chart", () => {
  assert.deepEqual(flannelValues(spec("flannel", { podCidr: DUAL })), { podCidr: DUAL[0], podCidrv6: DUAL[1] });
  assert.deepEqual(flannelValues(spec("flannel", { podCidr: DUAL[1] })), { podCidr: "", podCidrv6: DUAL[1] });
  assert.deepEqual(ciliumValues(spec("cilium", { podCidr: DUAL[0] })), {});
  assert.deepEqual(ciliumValues(spec("cilium", { podCidr: DUAL, ipam: "cluster-pool" })).ipam.operator, {
    clusterPoolIPv4PodCIDRList: [DUAL[0]],
    clusterPoolIPv6PodCIDRList: [DUAL[1]],
  });
  assert.deepEqual(ciliumDefaults(spec("cilium", { podCidr: DUAL[1] })), {
    ipam: { mode: "kubernetes" },
    ipv4: { enabled: false },
    ipv6: { enabled: true },
  });
  assert.deepEqual(
    calicoValues(spec("calico", { podCidr: DUAL, blockSize: 24 })),
    pools(
      { cidr: DUAL[0], encapsulation: "VXLANCrossSubnet", blockSize: 24 },
      { cidr: DUAL[1], encapsulation: "VXLANCrossSubnet", blockSize: 122 },
    ),
  );
});

test("Calico's pools in values take the typed keys and no default", () => {
  const stated = spec("calico", { blockSize: 24, values: pools({ cidr: DUAL[0], natOutgoing: "Disabled" }) });
  assert.deepEqual(calicoValues(stated), pools({ blockSize: 24, cidr: DUAL[0], natOutgoing: "Disabled" }));
  const policyOnly = { installation: { cni: { type: "AmazonVPC" } } };
  assert.deepEqual(calicoValues(spec("calico", { values: policyOnly })), policyOnly);
});

test("a preset yields to typed keys and to values", () => {
  const talos = ciliumValues(spec("cilium", { preset: "talos", values: { k8sServicePort: 6443 } }));
  assert.deepEqual([talos.k8sServiceHost, talos.k8sServicePort, talos.bpf], ["localhost", 6443, undefined]);
  assert.doesNotMatch(JSON.stringify(talos.securityContext), /SYS_MODULE/);
  const masquerading = ciliumValues(spec("cilium", { preset: "talos", values: { bpf: { masquerade: true } } }));
  assert.equal(masquerading.bpf.hostLegacyRouting, true);
  const k3sPool = (keys) => ciliumValues(spec("cilium", { preset: "k3s", ...keys })).ipam.operator;
  assert.deepEqual(k3sPool({}), { clusterPoolIPv4PodCIDRList: ["10.42.0.0/16"] });
  assert.deepEqual(k3sPool({ podCidr: DUAL[0] }), { clusterPoolIPv4PodCIDRList: [DUAL[0]] });
});

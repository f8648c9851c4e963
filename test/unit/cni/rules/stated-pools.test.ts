import assert from "node:assert/strict";
import { test } from "node:test";
import { unusedCiliumPools } from "../../../../components/cni/cilium/pools.ts";
import { netConfFindings } from "../../../../components/cni/flannel/rules.ts";
import { parseCidrs } from "../../../../components/cni/rules/cidr.ts";
import { unusedPools } from "../../../../components/cni/rules/stated-pools.ts";

const RANGE = "172.20.0.0/16";
const said = (findings) => findings.map(({ level, guard, message }) => `${guard ?? level}: ${message}`).join("\n");
const operator = (settings, mode?) => ({ ipam: { mode, operator: settings } });
const POOL = operator({ clusterPoolIPv4PodCIDRList: [RANGE] });
const BY_NODE = { ipam: "kubernetes" };
const POOLED = { ipam: "cluster-pool", "cluster-pool-ipv4-cidr": RANGE };

test("a pool that Cilium would not use is refused, with what it needs", () => {
  const cases = [
    [POOL, BY_NODE, /List states 172\.20\.0\.0\/16.*needs ipam: cluster-pool, and the mode is kubernetes/],
    [POOL, { ipam: "eni" }, /the mode is eni/],
    [operator({ clusterPoolIPv4MaskSize: 25 }), BY_NODE, /MaskSize states 25.*needs ipam: cluster-pool/],
    [operator({ clusterPoolIPv6PodCIDRList: ["fd01::/104"] }), POOLED, /values\.ipv6\.enabled/],
    [operator({ autoCreateCiliumPodIPPools: { a: { ipv4: { cidrs: [RANGE] } } } }), BY_NODE, /mode: multi-pool/],
    [{ extraConfig: { "cluster-pool-ipv4-cidr": RANGE } }, { ...POOLED, ...BY_NODE }, /needs ipam: cluster-pool/],
    [{ ipam: { clusterPoolIPv4PodCIDRList: ["172.21.0.0/16"] } }, POOLED, /State the pool in podCidr/],
    [operator({ clusterPoolIPv4PodCIDRList: ["10.0.0.0/8"] }), BY_NODE, /states 10\.0\.0\.0\/8/],
  ];
  for (const [values, config, pattern] of cases) {
    const text = said(unusedCiliumPools(values, config));
    assert.match(text, /^unused-pool: /);
    assert.match(text, pattern);
  }
});

test("pools in use, other ranges and a copy of the chart's defaults pass", () => {
  const multi = { a: { ipv4: { cidrs: [RANGE] }, ipv6: { cidrs: ["fd01::/104"] } } };
  const created = `a=ipv4-cidrs:${RANGE};ipv4-mask-size:24;ipv6-cidrs:fd01::/104;ipv6-mask-size:120`;
  const copied = { clusterPoolIPv4PodCIDRList: ["10.0.0.0/8"], clusterPoolIPv4MaskSize: 24 };
  const cases = [
    [operator({ clusterPoolIPv4PodCIDRList: [RANGE], clusterPoolIPv4MaskSize: 25 }), POOLED],
    [
      operator({ autoCreateCiliumPodIPPools: multi }),
      { ipam: "multi-pool", "auto-create-cilium-pod-ip-pools": created },
    ],
    [{ ipv4NativeRoutingCIDR: RANGE }, BY_NODE],
    [operator(copied, "kubernetes"), BY_NODE],
  ];
  for (const [values, config] of cases) assert.deepEqual(unusedCiliumPools(values, config), []);
});

test("a release that has always ignored its pool only gets a warning", () => {
  assert.match(said(unusedCiliumPools(POOL, BY_NODE, { config: BY_NODE, values: POOL })), /^warn: Already so/);
  assert.match(said(unusedCiliumPools(POOL, BY_NODE, { config: BY_NODE, values: {} })), /^unused-pool/);
  assert.match(said(unusedCiliumPools(POOL, BY_NODE, { config: POOLED, values: POOL })), /^unused-pool/);
});

test("a range under a misplaced key is refused for every plugin", () => {
  const judged = (values) => said(unusedPools(values, parseCidrs("10.244.0.0/16"), undefined, "Move it."));
  assert.match(judged({ flannel: { podCidr: RANGE } }), /^unused-pool: values\.flannel\.podCidr states/);
  assert.match(judged({ installation: { ipPools: [{ cidr: RANGE }] } }), /values\.installation\.ipPools\.cidr/);
  assert.equal(judged({ podCidr: "10.244.0.0/16", installation: { serviceCIDRs: [RANGE] } }), "");
});

test("flannel's rendered config must be JSON", () => {
  assert.match(said(netConfFindings({ "net-conf.json": '{"Backend": {"Mode": auto}}' })), /not JSON/);
  assert.deepEqual(netConfFindings({ "net-conf.json": "{}" }), []);
});

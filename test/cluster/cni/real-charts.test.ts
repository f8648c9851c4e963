// Helm ignores a value that no template reads. These tests need only Helm and the upstream charts.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { describe, test } from "node:test";
import { fromSettings, mergeValues, settingsOf, valueAt } from "../../../components/base/values.ts";
import { calicoValues } from "../../../components/cni/calico/pools.ts";
import {
  apiServerDefaults,
  hubbleDefaults,
  operatorInValues,
  operatorReplicaDefaults,
  restartDefaults,
} from "../../../components/cni/cilium/defaults.ts";
import { ciliumDefaults, ciliumValues } from "../../../components/cni/cilium/values.ts";
import { FLANNEL_DEFAULTS, flannelValues, liveFlannelValues } from "../../../components/cni/flannel/rules.ts";
import { cniSchema } from "../../../components/cni/schema.ts";
import { localChart } from "../../../components/helm/chart.ts";
import { chartPath, miniaturePath, realCharts } from "../../support/charts.ts";

const podCidr = ["10.20.0.0/16", "fd00:20::/56"];
const spec = (plugin, keys) => cniSchema.parse({ plugin, ...keys });

function render(chart, values) {
  const flags = ["--kube-version", "1.34.0", "--skip-schema-validation", "--values", "-"];
  const options = { input: JSON.stringify(values), encoding: "utf8", maxBuffer: 2 ** 26 };
  return execFileSync("helm", ["template", chartPath(chart), ...flags], options);
}

const OTHER = { kubernetes: "cluster-pool", "cluster-pool": "kubernetes" };

function another(value) {
  if (Array.isArray(value)) return [...value, ...value];
  if (typeof value === "string") return OTHER[value] ?? `${value}0`;
  return typeof value === "number" ? value + 1 : !value;
}

/** Every setting must change what the chart renders. `context` switches on what the settings are about. */
function assertRead(chart, values, context = {}) {
  const all = mergeValues(context, values);
  const rendered = render(chart, all);
  assert.equal(render(chart, all), rendered, "the chart must render the same twice, or any key would pass");
  assert.ok(settingsOf(values).length > 0);
  for (const { path, value } of settingsOf(values)) {
    const changed = render(chart, mergeValues(all, fromSettings([{ path, value: another(value) }])));
    assert.ok(changed !== rendered, `chart ${chart} does not read ${path.join(".")}`);
  }
}

describe("the real charts", { skip: !realCharts && "set KEELSON_CHARTS to run these" }, () => {
  const HUBBLE = { hubble: { tls: { enabled: false }, relay: { enabled: true }, ui: { enabled: true } } };

  test("read every value of Cilium's presets, typed keys and defaults", () => {
    for (const keys of [
      { preset: "talos", values: { bpf: { masquerade: true } } },
      { preset: "k3s", values: { kubeProxyReplacement: true } },
      { preset: "kubeadm", ipam: "cluster-pool", podCidr },
      { podCidr: podCidr[1] },
    ]) {
      const cilium = spec("cilium", keys);
      assertRead("cilium", mergeValues(ciliumDefaults(cilium), ciliumValues(cilium)), HUBBLE);
    }
  });

  test("read every value that parts Cilium to a cluster", () => {
    const parts = [
      operatorReplicaDefaults({}, undefined, { wanted: operatorInValues({}) }, []),
      hubbleDefaults(HUBBLE, undefined, []),
      apiServerDefaults({}, 'clusters: [{ cluster: { server: "https://api.example.com:6443" } }]'),
      restartDefaults({}, undefined, () => false),
    ];
    assertRead("cilium", mergeValues(...parts.map(({ defaults }) => defaults)), HUBBLE);
  });

  test("read every value for flannel, those found on a running one included", () => {
    assertRead("flannel", mergeValues(FLANNEL_DEFAULTS, flannelValues(spec("flannel", { podCidr }))));
    for (const Backend of [
      { Type: "vxlan", Port: 1, VNI: 2, GBP: true, DirectRouting: true, MTU: 1400, MacPrefix: "0E-2A" },
      { Type: "wireguard", ListenPort: 1, ListenPortV6: 2, PersistentKeepaliveInterval: 3, PSK: "key", Mode: "auto" },
    ]) {
      const config = {
        "net-conf.json": JSON.stringify({ Network: podCidr[0], EnableNFTables: true, Backend }),
        "cni-conf.json": '{"name": "own", "plugins": []}',
      };
      assertRead("flannel", liveFlannelValues(config, { image: "mirror/flannel:v1", args: ["--iface=eth1"] }));
    }
  });

  test("read Calico's pools", () => {
    assertRead("tigera-operator", calicoValues(spec("calico", { podCidr })));
  });

  test("have every key that their miniatures have", () => {
    for (const name of ["cilium", "flannel", "tigera-operator"]) {
      const real = localChart(chartPath(name)).values;
      const invented = settingsOf(localChart(miniaturePath(name)).values)
        .filter(({ path }) => valueAt(real, path) === undefined)
        .map(({ path }) => path.join("."))
        // Calico's chart got these in 3.30.
        .filter((key) => !/^(goldmane|whisker)\./.test(key));
      assert.deepEqual(invented, [], name);
    }
  });
});

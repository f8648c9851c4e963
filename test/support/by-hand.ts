import { join } from "node:path";
import { OVN_VALUES } from "../../components/ovn/schema.ts";
import { chartFiles } from "./chart.ts";
import { chartPath } from "./charts.ts";
import { directoryWith } from "./cli.ts";
import { eventually, type Sandbox } from "./sandbox.ts";

async function subscribe(sandbox: Sandbox, name: string, namespace: string, spec: object) {
  const source = { source: "redhat-operators", sourceNamespace: "openshift-marketplace", channel: "stable" };
  const subscription = { apiVersion: "operators.coreos.com/v1alpha1", kind: "Subscription" };
  await sandbox.apply({ ...subscription, metadata: { name, namespace }, spec: { ...source, ...spec } });
}

async function installOperators(sandbox: Sandbox) {
  const namespace = "navigation";
  await sandbox.apply([
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    {
      apiVersion: "operators.coreos.com/v1",
      kind: "OperatorGroup",
      metadata: { name: "ours", namespace },
      spec: { targetNamespaces: [namespace] },
    },
  ]);
  await subscribe(sandbox, "lighthouse", "openshift-operators", { name: "lighthouse" });
  await subscribe(sandbox, "held", namespace, {
    name: "sextant",
    startingCSV: "sextant.v1.1.0",
    installPlanApproval: "Manual",
  });
  const plans = () => sandbox.get("installplan", undefined, namespace);
  await eventually(async () => (await plans()).length > 0);
  await sandbox.patch("installplan", (await plans())[0].metadata.name, namespace, { spec: { approved: true } });
  await eventually(async () => (await plans()).length > 1);
}

/**
 * Builds a platform without Keelson: Cilium, OVN, a release with a password, an operator that is held before an
 * upgrade and one that is not. Gives the `--chart` options that tell where the charts came from.
 */
export async function buildByHand(sandbox: Sandbox): Promise<string[]> {
  const settings = { password: "marker-51ab", flag: "yes", version: "4.10", day: "2025-01-31", text: "${vars.mine}" };
  const dir = directoryWith({
    ...chartFiles("web"),
    "values.json": JSON.stringify({ settings }),
    "ovn.yaml": OVN_VALUES,
  });
  const charts = { cilium: chartPath("cilium"), ovn: chartPath("ovn"), web: join(dir, "web") };
  const install = (name: string, chart: string, namespace: string, ...flags: string[]) =>
    sandbox.helm("install", name, chart, "--namespace", namespace, "--create-namespace", ...flags);
  await install("cilium", charts.cilium, "kube-system", "--set", "ipam.mode=kubernetes");
  await Promise.all([
    install("ovn", charts.ovn, "openstack", "--values", join(dir, "ovn.yaml"), "--set", "pod.replicas.ovn_northd=1"),
    install("site", charts.web, "web", "--values", join(dir, "values.json")),
    installOperators(sandbox),
  ]);
  return Object.entries(charts).flatMap(([name, path]) => ["--chart", `${name}=${path}`]);
}

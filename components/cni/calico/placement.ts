// Where the operator will put Calico's pods, going by the Installation that the chart renders.
import { isDeepStrictEqual } from "node:util";
import type { Preflight } from "../../addon/cluster.ts";
import { isMap, type Values, valueAt } from "../../base/values.ts";
import type { LiveRelease } from "../../helm/records.ts";
import { DAEMON_SET, DEPLOYMENT, NODE, type Workload } from "../../kube/kinds.ts";
import type { Kind } from "../../kube/types.ts";
import type { Rendered } from "../install.ts";
import { inspectAgents, readPlaced, readRunning } from "../preflight/placement.ts";
import { homelessFindings, NOT_READY, type Placed, type PodPlacement } from "../rules/placement.ts";
import { CALICO_AGENT, INSTALLATION } from "./kinds.ts";

const POD = ["spec", "template", "spec"];

interface Part {
  kind: Kind<Workload>;
  name: string;
  /** The field of the Installation that overrides it. */
  override: string;
  /** The field that gives its node selector otherwise. */
  selector?: string;
  /** It starts once the agents run, and so need not tolerate a node that waits for one. */
  afterAgents?: boolean;
}

export const NODE_PART: Part = { kind: DAEMON_SET, name: CALICO_AGENT.name, override: "calicoNodeDaemonSet" };
export const DEPLOYMENT_PARTS: Part[] = [
  { kind: DEPLOYMENT, name: "calico-typha", override: "typhaDeployment" },
  {
    kind: DEPLOYMENT,
    name: "calico-kube-controllers",
    override: "calicoKubeControllersDeployment",
    selector: "controlPlaneNodeSelector",
    afterAgents: true,
  },
];

export function installationIn({ objects }: Rendered): Values | undefined {
  const found = objects.find(({ kind }) => kind === INSTALLATION.kind);
  return found && (isMap(found.spec) ? found.spec : {});
}

/** Takes an Installation's spec. Tolerations that it states replace the operator's own. */
export function placementOf(installation: Values, { override, selector, afterAgents }: Part): PodPlacement {
  const stated = (valueAt(installation, [override, ...POD]) ?? {}) as PodPlacement;
  const general = selector ? (installation[selector] as PodPlacement["nodeSelector"]) : undefined;
  return {
    nodeSelector: { ...general, ...stated.nodeSelector },
    affinity: stated.affinity,
    tolerations: [...(stated.tolerations ?? [{ operator: "Exists" }]), ...(afterAgents ? [{ key: NOT_READY }] : [])],
    containers: stated.containers ?? [],
  };
}

export async function inspectCalicoPlacement(
  preflight: Preflight,
  namespace: string,
  rendered: Rendered,
  live: { installation: Values | undefined; release: LiveRelease | undefined },
): Promise<void> {
  const installation = installationIn(rendered);
  async function placed(part: Part): Promise<Placed> {
    const running = await readRunning(preflight, part.kind, { namespace: CALICO_AGENT.namespace, name: part.name });
    const [wanted, before] = [installation, live.installation].map((spec) => spec && placementOf(spec, part));
    const isOverridden = valueAt(installation, [part.override]) !== undefined;
    return {
      ...running,
      // The live agents also show what the operator adds.
      wanted: part === NODE_PART && wanted && isDeepStrictEqual(wanted, before) ? (running.live ?? wanted) : wanted,
      restarts: rendered.changed,
      keyOf: (field) =>
        part.selector && !isOverridden
          ? `values.installation.${part.selector}`
          : `values.installation.${[part.override, ...POD, field === "resources" ? "containers" : field].join(".")}`,
    };
  }
  const operator = { kind: DEPLOYMENT, ref: { namespace, name: "tigera-operator" }, prefix: "values" };
  const [agents, nodes, ...deployments] = await Promise.all([
    placed(NODE_PART),
    preflight.list(NODE),
    readPlaced(preflight, operator, rendered, live.release),
    ...DEPLOYMENT_PARTS.map(placed),
  ]);
  await inspectAgents(preflight, agents, "Set values.installation.enabled to true.");
  preflight.report(...deployments.flatMap((deployment) => homelessFindings(deployment, nodes)));
}

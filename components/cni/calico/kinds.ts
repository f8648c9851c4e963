import type { Values } from "../../base/values.ts";
import type { Condition, Kind, KubeObject } from "../../kube/types.ts";

export interface TigeraObject extends KubeObject {
  spec?: Values;
  status?: { conditions?: Condition[]; calicoVersion?: string };
}

function operatorKind(kind: string, plural: string): Kind<TigeraObject> {
  return { apiVersion: "operator.tigera.io/v1", kind, plural, namespaced: false, watch: "cluster" };
}

export const INSTALLATION = operatorKind("Installation", "installations");
export const TIGERA_STATUS = operatorKind("TigeraStatus", "tigerastatuses");
export const IP_POOL = { ...operatorKind("IPPool", "ippools"), apiVersion: "crd.projectcalico.org/v1" };

/** The operator reads only the resources of this name. */
export const DEFAULT = { name: "default" };

export const CALICO_AGENT = { name: "calico-node", namespace: "calico-system" };

/** What the chart makes beside the Installation, in the order of removal: each needs those after it. */
export const COMPONENTS = [
  { kind: operatorKind("Whisker", "whiskers"), valuesKey: "whisker", status: "whisker", since: "3.30.0-0" },
  { kind: operatorKind("Goldmane", "goldmanes"), valuesKey: "goldmane", status: "goldmane", since: "3.30.0-0" },
  { kind: operatorKind("APIServer", "apiservers"), valuesKey: "apiServer", status: "apiserver", since: "0.0.0" },
];

import type * as k8s from "@pulumi/kubernetes";
import { Namespace } from "@pulumi/kubernetes/core/v1/namespace.js";
import { NamespacePatch } from "@pulumi/kubernetes/core/v1/namespacePatch.js";
import type * as pulumi from "@pulumi/pulumi";
import { notice, refusal } from "../base/findings.ts";
import type { Values } from "../base/values.ts";
import { NAMESPACE } from "../kube/kinds.ts";
import type { KubeObject } from "../kube/types.ts";
import type { Preflight } from "./cluster.ts";
import { upsertsByDefault } from "./connection.ts";
import { instanceOf, PROVIDER_ANNOTATIONS, recreateWhenMissing } from "./instance.ts";
import { toInputs } from "./options.ts";
import type { Scope } from "./scope.ts";
import { hideOutputs } from "./secret-outputs.ts";

interface Shared {
  resource: pulumi.Resource;
  wanted: { labels: Values; annotations: Values };
  /** Which add-on set each label or annotation. */
  setBy: Map<string, string>;
  /** Its resource has been given its labels, so no more can join. */
  closed: boolean;
}

/** Every cluster has these, so finding one is no news. */
const BUILT_IN = /^(default|kube-.*|openshift-(operators|marketplace))$/;

async function inspectNamespace(preflight: Preflight, name: string): Promise<KubeObject | undefined> {
  const live = await preflight.get(NAMESPACE, { name });
  if (live?.metadata.deletionTimestamp) {
    preflight.report(
      refusal(
        `Namespace ${name} is being deleted. Wait until it is gone; kubectl describe namespace ${name} shows what holds it.`,
      ),
    );
  } else if (live && !instanceOf(live).marked && !BUILT_IN.test(name)) {
    preflight.report(notice("adopt", `Namespace ${name} exists and is adopted. It is never deleted.`));
  }
  return live;
}

function create(scope: Scope, name: string): Shared {
  const wanted: Shared["wanted"] = { labels: {}, annotations: {} };
  const found = scope.inspect(async (preflight) => ({ live: await inspectNamespace(preflight, name) }));
  const metadata = found.then((seen) => {
    shared.closed = true;
    const annotations = { ...wanted.annotations, ...PROVIDER_ANNOTATIONS, ...instanceOf(seen?.live).annotation };
    return toInputs({ name, labels: wanted.labels, annotations }) as k8s.types.input.meta.v1.ObjectMeta;
  });
  // It has no parent, so that its URN is the same whichever add-on asks for it first.
  const transforms = [recreateWhenMissing(found), hideOutputs({ metadata: wanted }, found)];
  const options = scope.cluster.options({ retainOnDelete: true, transforms });
  // A patch is always applied, so it creates a namespace or adopts one whatever the provider's settings.
  const Type = scope.cluster.hasOwnProvider || upsertsByDefault(scope.cluster.provider) ? Namespace : NamespacePatch;
  const resource = new Type(scope.childName(name), { metadata }, options);
  const shared: Shared = { resource, wanted, setBy: new Map(), closed: false };
  return shared;
}

/** The cluster's one resource for this namespace, with the labels of all who use it. It is never deleted. */
export function sharedNamespace(
  scope: Scope,
  name: string,
  labels: Values = {},
  annotations: Values = {},
): pulumi.Resource {
  scope.cluster.uses.push({ ref: { apiVersion: "v1", kind: "Namespace", name }, addon: scope.key });
  const shared = scope.cluster.shared(`Namespace ${name}`, () => create(scope, name));
  for (const [field, entries] of [
    ["labels", labels],
    ["annotations", annotations],
  ] as const) {
    for (const [key, value] of Object.entries(entries)) {
      const rival = shared.setBy.get(`${field} ${key}`);
      if (shared.wanted[field][key] === value) continue;
      if (rival === undefined && !shared.closed) {
        shared.wanted[field][key] = value;
        shared.setBy.set(`${field} ${key}`, scope.key);
        continue;
      }
      const problem = rival
        ? `${rival} sets it to "${shared.wanted[field][key]}". Make them agree.`
        : "that namespace is already declared. Set it on the first component that uses the namespace.";
      void scope.inspect(async (preflight) =>
        preflight.report(refusal(`It sets ${key} to "${value}" on namespace ${name}, but ${problem}`)),
      );
    }
  }
  return shared.resource;
}

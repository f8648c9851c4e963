import { some } from "../common/words.ts";
import { type KubeObject, refText } from "../kube/types.ts";

/** For objects that were deleted and are still there. */
export function heldByFinalizers(objects: KubeObject[]): string {
  const lines = objects.map(({ kind, metadata }) => {
    const { finalizers = [] } = metadata;
    const cause = finalizers.length > 0 ? `is held by the finalizer ${finalizers.join(", ")}` : "is terminating";
    return `${kind} ${refText(metadata)} ${cause}`;
  });
  return some(lines, 10);
}

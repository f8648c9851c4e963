/**
 * Plays the controller of a custom kind until the test ends: whenever an object's generation is new, it writes the
 * status that `statusOf` gives, if any.
 */
export function standIn(t, sandbox, collection, statusOf) {
  const mirror = sandbox.api.mirror(collection, (object, type) => {
    const { name, namespace, generation } = object.metadata;
    const status = type !== "DELETED" && object.status?.observedGeneration !== generation && statusOf(object);
    if (!status) return;
    const path = collection.replace(/[^/]+$/, (plural) => `${namespace ? `namespaces/${namespace}/` : ""}${plural}`);
    // The object may be gone by now, and a missed status shows as a red wait.
    sandbox.api
      .patch(`${path}/${name}/status`, { status: { ...status, observedGeneration: generation } })
      .catch(() => {});
  });
  t.after(() => mirror.stop());
}

export const holds = (type) => () => ({ conditions: [{ type, status: "True" }] });

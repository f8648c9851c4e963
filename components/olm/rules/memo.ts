/**
 * Runs `read` once for each object. What comes from the cluster is replaced, never edited, and every wait in a namespace
 * would otherwise work out the same things again at each change.
 */
export function memo<Key extends object, Value extends object>(read: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    const value = known.get(key) ?? read(key);
    known.set(key, value);
    return value;
  };
}

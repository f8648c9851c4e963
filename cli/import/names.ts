import { isSingle } from "../../components/stack/kinds.ts";

/** The first of `wishes` that is free as an add-on's name, or else the last with a number. */
export function uniqueName(wishes: string[], taken: (name: string) => boolean): string {
  const names = wishes.map(
    (wish) =>
      wish
        .replace(/\$\{vars\.|\}/g, "")
        .replace(/[^\w.-]+/g, "-")
        .replace(/^[^A-Za-z0-9]+/, "")
        .slice(0, 90) || "addon",
  );
  const free = (name: string): boolean => !isSingle(name) && !taken(name);
  let name = names.find(free);
  for (let count = 2; name === undefined || !free(name); count++) name = `${names.at(-1)}-${count}`;
  return name;
}

import type * as pulumi from "@pulumi/pulumi";

/** How long others wait for a member that may itself be waiting for one of them. */
const OPAQUE_WAIT_MS = 15_000;

/** Resolves once the engine has done with a resource, in a preview too. */
export function settled(resource: pulumi.Resource): Promise<void> {
  return new Promise((resolve) => resource.urn.apply(() => resolve()));
}

interface Member {
  done: Promise<unknown>;
  /** It depends on Outputs or resources whose own dependencies cannot be seen. */
  opaque: boolean;
}

function join(members: Member[]): Promise<unknown> {
  return Promise.all(
    members.map(({ done, opaque }) => {
      if (!opaque) return done;
      return new Promise((resolve) => {
        const timer = setTimeout(resolve, OPAQUE_WAIT_MS);
        void done.then(() => resolve(clearTimeout(timer)));
      });
    }),
  );
}

/**
 * Lets resources wait for a whole set of others. As edges in Pulumi's graph, that would make the state
 * grow with the square of the set; as waits inside a provider, it could use up all of the engine's slots.
 */
export class Barriers {
  readonly #members = new Map<string, Member[]>();
  readonly #joined = new Map<string, Promise<unknown>>();

  add(set: string, member: Member): void {
    const members = this.#members.get(set) ?? [];
    members.push(member);
    this.#members.set(set, members);
    this.#joined.delete(set);
  }

  /** For `dependsOn`. The sets are read once `own` is done, by when they are complete. */
  async after(own: pulumi.Resource, sets: string[]): Promise<pulumi.Resource[]> {
    await settled(own);
    for (const set of sets) if (!this.#joined.has(set)) this.#joined.set(set, join(this.#members.get(set) ?? []));
    await Promise.all(sets.map((set) => this.#joined.get(set)));
    return [own];
  }
}

// Picks one bundle for each goal so that no two clash, or says in OLM's words why that cannot be done.

export interface Choice {
  /** `catalog/namespace/channel/csv`, as OLM's messages name a bundle. */
  id: string;
  package: string;
  /** Each as `Kind (group/version)`. */
  provides: string[];
}

export interface Goal<T> {
  /** The best first. */
  candidates: T[];
  /** What OLM says of this goal when it is part of a contradiction. */
  clauses: string[];
  /** The goal whose choice brought this one about. */
  cause?: Goal<T>;
}

interface DeadEnd<T> {
  blamed: Set<Goal<T>>;
  /** The bundles that exclude each other, by the end of the sentence that says why. */
  clashes: [string, string][];
}

export const listed = (names: string[], conjunction: string): string =>
  names.length > 1 ? `${names.slice(0, -1).join(", ")} ${conjunction} ${names.at(-1)}` : names.join("");

const claimsOf = (choice: Choice): string[] => [
  `originate from package ${choice.package}`,
  ...choice.provides.map((api) => `provide ${api}`),
];

function explain<T>({ blamed, clashes }: DeadEnd<T>): string {
  const rivalries = [...Map.groupBy(clashes, ([claim]) => claim)].map(
    ([claim, rivals]) => `${listed([...new Set(rivals.map(([, id]) => id))].sort(), "and")} ${claim}`,
  );
  const clauses = new Set([...rivalries, ...[...blamed].flatMap((goal) => goal.clauses)]);
  return `constraints not satisfiable: ${[...clauses].sort().join(", ")}`;
}

/** Backtracks straight to a goal that shares the blame, so that a hopeless one costs the others no retries. */
export function solve<T extends Choice>(goals: Goal<T>[], needsOf: (choice: T) => Goal<T>[]): T[] | string {
  const claimed = new Map<string, { choice: T; goal: Goal<T> }>();

  function attempt(choice: T, goal: Goal<T>, rest: Goal<T>[]): DeadEnd<T> | undefined {
    const claims = claimsOf(choice);
    for (const claim of claims) {
      const rival = claimed.get(claim);
      if (rival)
        return { blamed: new Set([goal, rival.goal]), clashes: [choice, rival.choice].map((each) => [claim, each.id]) };
    }
    for (const claim of claims) claimed.set(claim, { choice, goal });
    const deadEnd = search([...rest, ...needsOf(choice).map((need) => ({ ...need, cause: goal }))]);
    if (deadEnd) for (const claim of claims) claimed.delete(claim);
    return deadEnd;
  }

  function search([goal, ...rest]: Goal<T>[]): DeadEnd<T> | undefined {
    if (!goal) return undefined;
    const isChosen = (choice: T) => claimed.get(claimsOf(choice)[0] ?? "")?.choice.id === choice.id;
    if (goal.candidates.some(isChosen)) return search(rest);
    const all: DeadEnd<T> = { blamed: new Set(goal.cause ? [goal, goal.cause] : [goal]), clashes: [] };
    for (const choice of goal.candidates) {
      const deadEnd = attempt(choice, goal, rest);
      if (!deadEnd?.blamed.has(goal)) return deadEnd;
      all.blamed = all.blamed.union(deadEnd.blamed);
      all.clashes.push(...deadEnd.clashes);
    }
    return all;
  }

  const deadEnd = search(goals);
  return deadEnd ? explain(deadEnd) : [...new Set([...claimed.values()].map(({ choice }) => choice))];
}

/** Insertions, deletions, changes and swaps of neighbours that turn one word into the other. */
function distance(from: string, to: string): number {
  const rows = [Array.from({ length: to.length + 1 }, (_, column) => column)];
  const at = (row: number, column: number): number => rows[row]?.[column] ?? Number.POSITIVE_INFINITY;
  for (let row = 1; row <= from.length; row++) {
    const cells = [row];
    rows.push(cells);
    for (let column = 1; column <= to.length; column++) {
      const changed = at(row - 1, column - 1) + (from[row - 1] === to[column - 1] ? 0 : 1);
      const swapped = from[row - 1] === to[column - 2] && from[row - 2] === to[column - 1];
      const best = Math.min(changed, at(row - 1, column) + 1, at(row, column - 1) + 1);
      cells.push(swapped ? Math.min(best, at(row - 2, column - 2) + 1) : best);
    }
  }
  return at(from.length, to.length);
}

const bare = (word: string): string => word.slice(0, 100).toLowerCase().replace(/[-_]/g, "");

/** The candidate that `word` is most likely a slip for, if there is one. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = bare(word);
  const allowed = Math.max(1, Math.floor(typed.length / 3));
  const scored = [...candidates].map((candidate) => {
    const known = bare(candidate);
    const partOf = Math.min(typed.length, known.length) >= 4 && (known.includes(typed) || typed.includes(known));
    return { candidate, score: Math.min(distance(typed, known), partOf ? allowed + 0.5 : Number.POSITIVE_INFINITY) };
  });
  return scored.filter(({ score }) => score < allowed + 1).sort((a, b) => a.score - b.score)[0]?.candidate;
}

const MOST_LISTED = 30;

/** The cure for a name that is not among `candidates`, which are called `plural`. */
export function suggest(word: string, candidates: readonly string[], plural: string): string {
  const meant = closest(word, candidates);
  if (meant !== undefined) return `Did you mean "${meant}"?`;
  if (candidates.length === 0) return `There are no ${plural}.`;
  return `The ${plural} are ${candidates.slice(0, MOST_LISTED).join(", ")}${candidates.length > MOST_LISTED ? ", …" : "."}`;
}

import { isDeepStrictEqual } from "node:util";
import { type Finding, refusal } from "../../base/findings.ts";
import { isMap, settingsOf, type Values } from "../../base/values.ts";
import { objectKey } from "../ownership.ts";
import type { ChartObject } from "../records.ts";

// To Helm a null removes a chart's default. Pulumi's Kubernetes provider drops nulls on the way, so they can only
// cancel Keelson's own defaults and earlier layers. One that would have changed the outcome is refused, not lost.

export function withoutNulls(values: Values): Values {
  const stripped = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(stripped);
    return isMap(value) ? withoutNulls(value) : value;
  };
  return Object.fromEntries(
    Object.entries(values).flatMap(([key, value]) => (value === null ? [] : [[key, stripped(value)]])),
  );
}

export async function judgeNulls(
  values: Values,
  namespace: string,
  render: (values: Values, attempt?: number) => Promise<ChartObject[] | undefined>,
): Promise<Finding[]> {
  const nulls = settingsOf(values).filter(({ value }) => value === null);
  if (nulls.length === 0) return [];
  const renderings = await Promise.all([render(values), render(withoutNulls(values)), render(withoutNulls(values), 2)]);
  if (renderings.includes(undefined)) return [];
  const [meant, actual, again] = renderings.map(
    (objects) => new Map(objects?.map((one) => [objectKey(one, namespace), one])),
  );
  const affected = [...new Map([...(meant ?? []), ...(actual ?? [])])].filter(
    // What differs between two equal renderings is generated, such as a certificate.
    ([key]) =>
      isDeepStrictEqual(actual?.get(key), again?.get(key)) && !isDeepStrictEqual(actual?.get(key), meant?.get(key)),
  );
  if (affected.length === 0) return [];
  const keys = nulls.map(({ path }) => path.join(".")).join(", ");
  const objects = affected.map(([, { kind, metadata }]) => `${kind} ${metadata.name}`).join(", ");
  return [
    refusal(
      `A null in values (${keys}) should remove a default of the chart from ${objects}, but Pulumi's Helm release cannot pass a null on. Use false, "" or [] in its place, or the value that you want.`,
    ),
  ];
}

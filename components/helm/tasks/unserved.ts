// Helm can neither upgrade nor uninstall a release whose record lists a kind that the cluster no longer serves.
import type { Client } from "../../kube/client.ts";
import { servedKind } from "../../kube/lookup.ts";
import { acting, ready, type Verdict } from "../../wait/verdict.ts";
import { type ChartObject, manifestOf } from "../manifest.ts";
import { releaseId } from "../ownership.ts";
import { editRecord, type LiveRelease } from "../records.ts";

export const typeOf = ({ apiVersion, kind }: ChartObject): string => `${apiVersion} ${kind}`;

/** The types among these objects that are not served, each with the API version that serves its kind now, if any does. */
export async function unservedTypes(client: Client, objects: ChartObject[]): Promise<Map<string, string | undefined>> {
  const types = new Map(objects.map((object) => [typeOf(object), object]));
  const found = [...types].map(async ([type, object]): Promise<[string, string | undefined][]> => {
    const { apiVersion } = (await servedKind(client, object)) ?? {};
    return apiVersion === object.apiVersion ? [] : [[type, apiVersion]];
  });
  return new Map((await Promise.all(found)).flat());
}

/** Moves such objects to the version that is served. Where none is, they went with their CRD, and leave the record. */
export async function mendRecord(client: Client, live: LiveRelease | undefined): Promise<Verdict> {
  const unserved = await unservedTypes(client, live?.objects ?? []);
  if (!live || unserved.size === 0) return ready();
  const objects = live.objects.flatMap((object) => {
    const apiVersion = unserved.has(typeOf(object)) ? unserved.get(typeOf(object)) : object.apiVersion;
    return apiVersion ? { ...object, apiVersion } : [];
  });
  return acting(`taking ${[...unserved.keys()].join(", ")} out of the record of ${releaseId(live)}`, () =>
    editRecord(client, live, (record) => ({ ...record, manifest: manifestOf(objects) })),
  );
}

import { type GivenSecrets, markedTexts, parseMarks, secretMarks } from "../common/secret-marks.ts";
import { isMap, type Values } from "../common/values.ts";
import { OWNER_ANNOTATION } from "./ownership.ts";
import type { KubeObject } from "./types.ts";

/** Marks which values of a Subscription's config or a CatalogSource's grpcPodConfig were given as secrets. */
const SECRETS_ANNOTATION = "keelson/secrets";

/** For the kinds that `keelson import cluster` prints. An empty annotation says that there are none. */
export function secretsAnnotation(kind: string, spec: unknown): Values {
  const field = { Subscription: "config", CatalogSource: "grpcPodConfig" }[kind];
  const settings = field && isMap(spec) ? spec[field] : undefined;
  return settings === undefined ? {} : { [SECRETS_ANNOTATION]: secretMarks(settings).join(",") };
}

/** What the annotation says of these live settings. Undefined for an object that is not Keelson's. */
export function givenSecrets({ metadata }: KubeObject, settings: unknown): GivenSecrets | undefined {
  const { [OWNER_ANNOTATION]: owner, [SECRETS_ANNOTATION]: marks } = metadata.annotations ?? {};
  return owner === undefined || settings === undefined ? undefined : markedTexts(settings, parseMarks(marks));
}

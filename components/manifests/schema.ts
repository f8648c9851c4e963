import { z } from "zod";
import { DELETE_DATA, UNKNOWN_FIELDS } from "../base/findings.ts";
import { valueAt } from "../base/values.ts";
import { manifestSources } from "../config/manifest-sources.ts";
import { addonKeys, dnsLabel, freeForm, quotedText, waitExcept } from "../config/schema.ts";
import { withDefaultNamespace } from "./default-namespace.ts";
import { parseJsonPath } from "./rules/json-path.ts";

export const SECRET_METADATA = "secret-metadata";

const apiVersion = z.string().regex(/^([a-z0-9.-]+\/)?v[a-z0-9]+$/, "must be a version such as v1 or apps/v1");
const kind = z.string().regex(/^[A-Z][A-Za-z0-9]*$/, "must be a kind such as ConfigMap");
// The API server's rules differ by kind: RBAC names may hold colons and capitals.
const name = quotedText.regex(/^(?!\.\.?$)[^/%\s]{1,253}$/, "must be an object name, without slashes or spaces");

const object = z.looseObject({
  apiVersion,
  kind,
  metadata: z.looseObject({
    name,
    namespace: dnsLabel.optional(),
    labels: freeForm.optional(),
    annotations: freeForm.optional(),
  }),
});

const ownObject = object.refine(
  ({ kind, spec }) => kind !== "Job" || valueAt(spec, ["ttlSecondsAfterFinished"]) === undefined,
  {
    path: ["spec", "ttlSecondsAfterFinished"],
    error: "would delete the Job, and every later run would start it again; remove it",
  },
);

const readyCheck = z
  .strictObject({
    apiVersion: apiVersion.optional().describe("Needed only when two API groups have a kind of this name."),
    kind: kind.describe("The object's kind."),
    name: name.describe("The object's name."),
    namespace: dnsLabel.optional().describe("Its namespace, if it has one."),
    condition: z.string().min(1).optional().describe("The status condition that must be True."),
    jsonPath: z
      .string()
      .refine((path) => parseJsonPath(path) !== undefined, "must be a JSONPath such as .status.phase")
      .optional()
      .describe("A field, such as .status.phase, that must hold the value of equals."),
    equals: z.union([z.string(), z.number(), z.boolean()]).optional().describe("The value that jsonPath must find."),
  })
  .superRefine((check, context) => {
    const fault = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (check.condition !== undefined && check.jsonPath !== undefined) {
      fault("jsonPath", "does not go with condition; make two entries of them");
    }
    if (check.jsonPath !== undefined && check.equals === undefined) fault("equals", "is needed beside jsonPath");
    if (check.jsonPath === undefined && check.equals !== undefined) fault("jsonPath", "is needed beside equals");
  });

export const manifestsSchema = z
  .strictObject({
    ...addonKeys([DELETE_DATA, SECRET_METADATA, UNKNOWN_FIELDS]),
    waitExcept,
    namespace: dnsLabel.optional().describe("The namespace of objects that name none. It is created if it is missing."),
    files: manifestSources
      .default([])
      .describe("YAML or JSON files, directories and globs, relative to the project, and URLs with their sha256."),
    kustomize: z.string().min(1).optional().describe("A directory with a kustomization.yaml, relative to the project."),
    objects: z.array(ownObject).default([]).describe("Objects to apply, after those of the files."),
    patches: z
      .array(object)
      .default([])
      .describe("Fields to set on objects that someone else creates. The objects are waited for, and never deleted."),
    ready: z
      .array(readyCheck)
      .default([])
      .describe(
        "What must hold before the add-on is ready. With neither condition nor jsonPath, the object must exist and be healthy.",
      ),
  })
  .overwrite(withDefaultNamespace);

export type ManifestsSpec = z.output<typeof manifestsSchema>;
export type Manifest = z.output<typeof object>;
export type ReadyCheck = z.output<typeof readyCheck>;

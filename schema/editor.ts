import { entryOf, type Shape, stackShapes } from "./describe.ts";

const ref = (name: string): Shape => ({ $ref: `#/definitions/${name}` });

const DEFINITIONS = {
  deferred: {
    description: "A variable, or nothing.",
    anyOf: [{ type: "string", pattern: "^$|\\$\\{\\s*(vars|secrets)\\." }, { type: "null" }],
  },
  encrypted: {
    description: "Written by pulumi config set --secret.",
    type: "object",
    properties: { secure: { type: "string" } },
    required: ["secure"],
    additionalProperties: false,
  },
};

const CREDENTIAL = /^(username|password|privateKey)$/;

function mapEntries<T>(map: Record<string, T>, change: (value: T, key: string) => Shape): Record<string, Shape> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}

/** Outside lists, a required key may come from a shared file. `completeness` brings those back. */
function loosened(shape: Shape, inList: boolean): Shape {
  const { properties, items, additionalProperties: others, anyOf, required, ...rest } = shape;
  return {
    ...rest,
    ...(properties && { properties: mapEntries(properties, (each, key) => setting(each, inList, key)) }),
    ...(required && inList && { required }),
    ...(others !== undefined && {
      additionalProperties: typeof others === "object" && others.type ? setting(others, inList) : others,
    }),
    ...(items && { items: setting(items, true) }),
    ...(anyOf && { anyOf: anyOf.map((each) => loosened(each, inList)) }),
  };
}

/** A variable can stand for any value. */
function setting({ description, default: fallback, ...shape }: Shape, inList: boolean, key = ""): Shape {
  const anyOf = [loosened(shape, inList), ref("deferred"), ...(CREDENTIAL.test(key) ? [ref("encrypted")] : [])];
  return { ...(description && { description }), ...(fallback !== undefined && { default: fallback }), anyOf };
}

/** The keys that an enabled add-on needs. */
function completeness(shape: Shape): Shape {
  const entry = entryOf(shape);
  if (entry) return { additionalProperties: completeness(entry) };
  const disabled = { properties: { enabled: { not: { const: true } } }, required: ["enabled"] };
  return shape.required ? { if: disabled, else: { required: shape.required } } : {};
}

/** The JSON Schema of a Pulumi stack file that uses Keelson. */
export function editorSchema(): Shape {
  const shapes = stackShapes();
  const text = (description: string): Shape => ({ type: "string", description });
  const config = {
    type: ["object", "null"],
    description: "The stack's settings.",
    propertyNames: { anyOf: [{ enum: Object.keys(shapes) }, { not: { pattern: "^keelson:" } }] },
    properties: {
      "kubernetes:context": { description: "The kubeconfig's context, which chooses the cluster." },
      "kubernetes:kubeconfig": {
        description: "A kubeconfig's path, or its content. Default: KUBECONFIG, then ~/.kube/config.",
      },
      ...mapEntries(shapes, (shape) => setting(shape, false)),
    },
    if: { required: ["keelson:extends"] },
    else: { properties: mapEntries(shapes, completeness) },
  };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Keelson stack file",
    type: "object",
    properties: {
      config,
      environment: { description: "Pulumi ESC environments to import." },
      secretsprovider: text("How Pulumi encrypts the stack's secrets."),
      encryptedkey: text("Written by Pulumi."),
      encryptionsalt: text("Written by Pulumi."),
    },
    additionalProperties: false,
    definitions: DEFINITIONS,
  };
}

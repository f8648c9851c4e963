// Asks the API server what a write would do, without making it.
import { KeelsonError } from "../../base/errors.ts";
import { isDeferred } from "../../base/secrets.ts";
import { masked, revealed, someLeaf, withoutNulls } from "../../base/values.ts";
import { ApiError } from "../../kube/client.ts";
import { NAMESPACE } from "../../kube/kinds.ts";
import { isBuiltIn, type Kind, type KubeObject, type ObjectRef, titleOf } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import {
  changesBetween,
  type FieldChange,
  fieldsMissingFrom,
  type StatedObject,
  withStringDataEncoded,
} from "./changes.ts";
import { mergedInto, mergePatch, upgradedByHelm } from "./merge.ts";
import { type Creation, exceedTogether } from "./quota.ts";
import { isDenied, type Rejection, rejectionOf, undeclaredFields } from "./rejection.ts";
import { checkStrings, immutableAmong } from "./rules.ts";

export interface Write<T extends StatedObject = StatedObject> {
  /** It may hold secrets. */
  object: T;
  /** The object as it was last written. To look for drift, give `object` itself. */
  previous?: StatedObject | undefined;
  /** Who applies it on the server side. */
  fieldManager?: string | undefined;
  /** In place of the method for all. `create` asks whether it could be created, were the live one gone. */
  method?: Method | "create" | undefined;
}

/** `apply` is server-side apply, and `merge` kubectl's three-way merge. `helm` is that for built-in kinds only. */
type Method = "helm" | "apply" | "merge";

export interface DryRunOptions {
  method: Method;
  /** For objects that name none. */
  namespace?: string | undefined;
  /** Values whose secrets the objects may hold in clear. */
  secrets?: unknown;
}

export interface Answer<T extends StatedObject = StatedObject> {
  ref: ObjectRef;
  object: T;
  live?: KubeObject | undefined;
  /** The object after the write: the server's, or a prediction where the server gave none. */
  result?: KubeObject | undefined;
  outcome: "unchanged" | "created" | "changed" | "rejected";
  /** False where rules had to decide. */
  asked: boolean;
  /** Why the account may not make the write. */
  denied?: string | undefined;
  /** From `live` to `result`. */
  changes: FieldChange[];
  /** The kind has no such fields. */
  unknownFields: string[];
  /** The server knows these and still drops them, as it does while their feature gate is off. */
  droppedFields: string[];
  rejection?: Rejection | undefined;
}

type Reply = Pick<Answer, "result" | "rejection" | "denied" | "unknownFields">;

/** One write to a kind that is served. */
interface Request {
  read: View;
  kind: Kind;
  write: Write;
  /** In clear, and as it is sent. */
  body: StatedObject;
  live: KubeObject | undefined;
  secrets: unknown;
}

/** Every cluster has it, so it can stand in for a namespace that is yet to be created. */
const STAND_IN = "default";

function merged({ write, body, live }: Request, method: Method, predictDefaults: boolean): KubeObject {
  const object = write.previous === write.object ? withoutNulls(body) : body;
  const previous = write.previous && revealed(write.previous);
  const sides = { previous, object, live: live as KubeObject };
  return method === "helm" ? upgradedByHelm(sides, predictDefaults) : mergedInto(sides, predictDefaults);
}

function perform(request: Request, method: Method | "create", onWarning: (text: string) => void): Promise<KubeObject> {
  const { read, kind, write, body, live } = request;
  const options = { dryRun: true, onWarning, fieldManager: write.fieldManager };
  if (method === "apply")
    return read.client.patch(kind, body.metadata, withoutNulls(body), { ...options, type: "apply" });
  if (method === "create" || !live) return read.client.create(kind, body as KubeObject, options);
  return read.client.patch(kind, body.metadata, mergePatch(live, merged(request, method, false)), options);
}

async function send(request: Request, method: Method | "create"): Promise<Reply> {
  const { write, live, secrets } = request;
  const unknownFields: string[] = [];
  const onWarning = (text: string) => unknownFields.push(...(/^unknown field "(.*)"$/.exec(text)?.slice(1) ?? []));
  try {
    return { result: await perform(request, method, onWarning), unknownFields };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // The name is checked last.
    if (error.status === 409 && (method === "create" || !live)) return { unknownFields };
    if (isDenied(error)) return { denied: error.reason.replace(/\s+/g, " "), unknownFields };
    if (method === "apply" && undeclaredFields(error).length > 0) {
      // An apply stops at the first unknown field. Any other write names them all, and judges the rest.
      const reply = await send(request, "merge");
      return reply.unknownFields.length > 0 ? reply : { ...reply, unknownFields: undeclaredFields(error) };
    }
    const rejection = rejectionOf(error, write.object, secrets);
    if (rejection) return { rejection, unknownFields };
    throw new KeelsonError(masked(error.message, [write.object, secrets]));
  }
}

/** Of an answer in another namespace, only what it says of the object's own fields holds. */
async function sendElsewhere(request: Request, method: Method | "create"): Promise<Reply> {
  const { read, kind, body } = request;
  const metadata = { ...body.metadata, namespace: STAND_IN };
  const { rejection, ...reply } = await send({ ...request, body: { ...body, metadata } }, method);
  const meetsNamesake = rejection && method === "apply" && (await read.get({ ...kind, metadataOnly: true }, metadata));
  if (rejection?.reason === "invalid" && !meetsNamesake) return { ...reply, rejection };
  return { ...reply, rejection: { reason: "no-namespace", fields: [], message: "its namespace does not exist" } };
}

async function replyTo(request: Request, method: Method | "create"): Promise<Reply> {
  const { read, body, live } = request;
  const name = body.metadata.namespace;
  if (live || !name) return send(request, method);
  const namespace = await read.get(NAMESPACE, { name });
  if (!namespace) return sendElsewhere(request, method);
  if (!namespace.metadata.deletionTimestamp) return send(request, method);
  return {
    unknownFields: [],
    rejection: { reason: "terminating", fields: [], message: "its namespace is being deleted" },
  };
}

function droppedBy({ result, unknownFields }: Reply, { body, write }: Request): string[] {
  if (!result || !isBuiltIn(body.apiVersion)) return [];
  const missing = fieldsMissingFrom(body, result).filter((field) => !unknownFields.includes(field));
  // A Service loses the fields that its type has no use for.
  return write.object.kind === "Service" ? [] : missing;
}

async function answerChange(request: Request, method: Method): Promise<Omit<Answer, "ref" | "object">> {
  const live = request.live as KubeObject;
  const known = { live, asked: true, changes: [], unknownFields: [], droppedFields: [] };
  if (method !== "apply" && changesBetween(live, merged(request, method, false)).length === 0) {
    return { ...known, result: live, outcome: "unchanged" };
  }
  const reply = await replyTo(request, method);
  const result = reply.result ?? merged(request, method, true);
  const changes = changesBetween(live, result);
  const fields = reply.result ? [] : immutableAmong(changes, request.body, live);
  // Of a StatefulSet, the server says only that something in its spec is immutable.
  const rejection: Rejection | undefined =
    fields.length > 0 && (reply.denied || reply.rejection?.reason === "immutable")
      ? { reason: "immutable", fields, message: `${fields.join(", ")} cannot change` }
      : reply.rejection;
  const outcome = rejection ? "rejected" : changes.length > 0 ? "changed" : "unchanged";
  const droppedFields = droppedBy(reply, request);
  return { ...known, ...reply, asked: !reply.denied, result, changes, droppedFields, rejection, outcome };
}

async function answerOne(read: View, write: Write, kind: Kind | undefined, options: DryRunOptions): Promise<Answer> {
  const { object, method = options.method } = write;
  const { apiVersion, metadata } = object;
  const namespace = kind?.namespaced === false ? undefined : metadata.namespace || options.namespace;
  const ref = { apiVersion, kind: object.kind, name: metadata.name, namespace };
  const base = { ref, object, asked: true, changes: [], unknownFields: [], droppedFields: [] };
  if (!kind) {
    const message = `the cluster serves no kind ${object.kind} in ${apiVersion}`;
    return { ...base, outcome: "rejected", rejection: { reason: "unserved", fields: [], message } };
  }
  if (kind.namespaced && !namespace)
    throw new KeelsonError(`${titleOf(ref)} has no namespace. Set metadata.namespace.`);
  const live = ref.name ? await read.get(kind, ref) : undefined;
  if (someLeaf(object, isDeferred)) return { ...base, live, asked: false, outcome: live ? "changed" : "created" };
  const notText = checkStrings(object);
  if (notText) return { ...base, live, outcome: "rejected", rejection: notText };

  const body = withStringDataEncoded(revealed({ ...object, metadata: { ...metadata, namespace } }));
  const request = { read, kind, write, body, live, secrets: options.secrets };
  if (live && method !== "create") return { ...base, ...(await answerChange(request, method)) };
  const reply = await replyTo(request, method);
  const droppedFields = droppedBy(reply, request);
  return {
    ...base,
    ...reply,
    live,
    asked: !reply.denied,
    droppedFields,
    outcome: reply.rejection ? "rejected" : "created",
  };
}

/** One answer for each write, in their order. A client-side write that would change nothing costs only a read. */
export async function dryRun<T extends StatedObject>(
  read: View,
  writes: Write<T>[],
  options: DryRunOptions,
): Promise<Answer<T>[]> {
  const types = new Map(
    writes.map(({ object: { apiVersion, kind } }) => [`${apiVersion} ${kind}`, { apiVersion, kind }]),
  );
  const kinds = new Map([...types].map(([key, type]) => [key, read.client.resolveKind(type)]));
  const answered = await Promise.all(
    writes.map(async (write) => {
      const kind = await kinds.get(`${write.object.apiVersion} ${write.object.kind}`);
      const answer = (await answerOne(read, write, kind, options)) as Answer<T>;
      const object = { ...(answer.result ?? write.object), metadata: answer.ref } as KubeObject;
      const creation: Creation | undefined =
        kind && answer.outcome === "created" && !answer.live ? { kind, object } : undefined;
      return { answer, creation };
    }),
  );
  const surplus = await exceedTogether(
    read,
    answered.flatMap(({ creation }) => creation ?? []),
  );
  return answered.map(({ answer, creation }) => {
    const rejection = creation && surplus.get(creation);
    return rejection ? { ...answer, outcome: "rejected", rejection } : answer;
  });
}

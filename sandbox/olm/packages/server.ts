// The package server. Like the real one it is an aggregated API: no CRD could hold two packages of one name.
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { KubeObject } from "../../api.ts";
import { until } from "../../until.ts";
import { PACKAGE_SERVER } from "../knobs.ts";
import { holds } from "../rules/objects.ts";
import { apply } from "../runtime/collection.ts";
import type { World } from "../runtime/world.ts";
import { selfSigned } from "./certificate.ts";
import { API_VERSION, parseSelector, toManifest } from "./manifest.ts";

const BASE = `/apis/${API_VERSION}`;
const [group, version] = API_VERSION.split("/");
const ROUTE = /^(?:\/namespaces\/([^/]+))?\/packagemanifests(?:\/([^/]+))?$/;
const RESOURCE = {
  name: "packagemanifests",
  singularName: "packagemanifest",
  namespaced: true,
  kind: "PackageManifest",
};
const DISCOVERY = {
  kind: "APIResourceList",
  apiVersion: "v1",
  groupVersion: API_VERSION,
  resources: [{ ...RESOURCE, verbs: ["get", "list"] }],
};

const failure = (code: number, reason: string, message: string) => ({
  kind: "Status",
  apiVersion: "v1",
  status: "Failure",
  code,
  reason,
  message,
});

function find(world: World, query: URLSearchParams, namespace?: string, name?: string): KubeObject {
  const byLabel = parseSelector(query.get("labelSelector") ?? "");
  const byField = parseSelector(query.get("fieldSelector") ?? "");
  // A GET by name gives whichever catalog's package comes first, as the real one does.
  const sources = namespace ? world.sourcesFor(namespace) : world.sources.all();
  if (sources.some(({ metadata }) => metadata.annotations?.[PACKAGE_SERVER] === "down"))
    return failure(503, "ServiceUnavailable", "the server is currently unable to handle the request");
  const items = sources
    .flatMap((source) =>
      [...(world.contentOf(source)?.advertised.values() ?? [])]
        .filter((known) => known.name === (name ?? known.name) && byField({ "metadata.name": known.name }))
        .map((known) => toManifest(known, source, namespace ?? source.metadata.namespace)),
    )
    .filter(({ metadata }) => byLabel(metadata.labels));
  if (!name) return { kind: "PackageManifestList", apiVersion: API_VERSION, metadata: {}, items };
  return items[0] ?? failure(404, "NotFound", `packagemanifests.${group} "${name}" not found`);
}

function answer(world: World, method: string | undefined, { pathname, searchParams }: URL): KubeObject {
  if (pathname === BASE) return DISCOVERY;
  const route = pathname.startsWith(BASE) && ROUTE.exec(pathname.slice(BASE.length));
  if (!route) return failure(404, "NotFound", "the server could not find the requested resource");
  if (method !== "GET" || /^(1|true)$/.test(searchParams.get("watch") ?? ""))
    return failure(405, "MethodNotAllowed", "the server does not allow this method on the requested resource");
  try {
    return find(world, searchParams, route[1], route[2]);
  } catch (error) {
    return failure(400, "BadRequest", (error as Error).message);
  }
}

/** Listens on loopback, and registers with the API server. Gives the function that stops it. */
export async function servePackages(world: World): Promise<() => void> {
  const server = createServer(selfSigned("packageserver"), (request, response) => {
    const body = answer(world, request.method, new URL(request.url ?? "", "https://packageserver"));
    response.writeHead(body.code ?? 200, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const service = { name: "packageserver-service", namespace: world.layout.catalogNamespace };
  await apply(world.api, "services", {
    apiVersion: "v1",
    kind: "Service",
    metadata: service,
    spec: { type: "ExternalName", externalName: "127.0.0.1" },
  });
  const name = `${version}.${group}`;
  const { port } = server.address() as AddressInfo;
  const priorities = { groupPriorityMinimum: 2000, versionPriority: 15 };
  await apply(world.api, "apiservices", {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name },
    spec: { group, version, ...priorities, service: { ...service, port }, insecureSkipTLSVerify: true },
  });
  const registration = `/apis/apiregistration.k8s.io/v1/apiservices/${name}`;
  await until("the package server", async () => holds(await world.api.get(registration), "Available"));
  return () => server.close().closeAllConnections();
}

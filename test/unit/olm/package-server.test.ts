import assert from "node:assert/strict";
import { it } from "node:test";
import { PackageServer } from "../../../components/olm/preflight/package-server.ts";
import { manifestOf } from "../../support/olm-objects.ts";

it("asks for one catalog, and calls a package missing only once the list has stopped growing", async () => {
  const all = ["a", "b", "c"].map((name) => manifestOf(name, ["1.0.0"]));
  const queries = [];
  const client = { list: async (_kind, query) => all.slice(0, queries.push(query)) };
  const server = new PackageServer();
  const names = async (wanted) =>
    (await server.listUntil(client, { catalog: "new", catalogNamespace: "olm" }, wanted, Date.now() + 60_000)).map(
      ({ status }) => status.packageName,
    );
  assert.deepEqual(await Promise.all(["a", "c", "typo"].map(names)), [["a"], ["a", "b", "c"], ["a", "b", "c"]]);
  assert.deepEqual(queries[0].labels, { catalog: "new", "catalog-namespace": "olm" });
});

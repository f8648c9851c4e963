import assert from "node:assert/strict";
import { test } from "node:test";
import { changesBetween } from "../../../components/addon/dry-run/changes.ts";
import { objectOf } from "../../support/objects.ts";

test("an insertion into a list of named items is one change, whatever the names hold", () => {
  const rules = (...names) =>
    objectOf("example.com/v1 Rules", "a", { spec: { groups: names.map((name) => ({ name })) } });
  const changes = changesBetween(rules("node rules", "pod rules"), rules("api rules", "node rules", "pod rules"));
  assert.deepEqual(
    changes.map(({ path }) => path),
    ["spec.groups[api rules]"],
  );
});

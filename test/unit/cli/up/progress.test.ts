import assert from "node:assert/strict";
import { test } from "node:test";
import { parsePreview } from "../../../../cli/report/preview.ts";
import { liveDisplay, plainDisplay } from "../../../../cli/up/display.ts";
import { Progress } from "../../../../cli/up/progress.ts";
import { isChange, refusePartialRemoval, select } from "../../../../cli/up/selection.ts";
import { began, ended, RELEASE, ROLLOUT, said, stepOf } from "../../../support/steps.ts";

const previewOf = (...steps) => parsePreview(JSON.stringify({ steps, changeSummary: {} }), "");
const namespace = stepOf("create", undefined, "kubernetes:core/v1:Namespace");
const db = stepOf("create", "db", RELEASE);
const dbReady = stepOf("create", "db", ROLLOUT, [db]);
const web = stepOf("create", "web", RELEASE, [dbReady, namespace]);
const old = stepOf("delete", "old", RELEASE);
const idle = stepOf("same", "idle", ROLLOUT);
const guard = stepOf("update", undefined, "pulumi-nodejs:dynamic/keelson/stack:DestroyGuard", [web]);

function following(...steps) {
  const progress = new Progress(previewOf(...steps).steps);
  let now = 0;
  const lines = (outcome?) =>
    progress.lines(now, outcome).map((line) => Object.values(line).filter(Boolean).join(" | "));
  function after(...events) {
    for (const event of events) progress.take(event, now);
    now += 2000;
    return lines();
  }
  return { after, lines };
}

test("an add-on is ready only once its last wait has ended, and says what it awaits until then", () => {
  const { after, lines } = following(db, dbReady, web, old, idle, namespace);
  assert.deepEqual(after(), ["db | queued", "web | queued | after db", "old | queued | removals come last"]);
  assert.equal(after(began(db))[0], "db | working | 2s | creating Helm release ns/db");
  const waiting = said("keelson:releases.db: waiting (3s): Deployment ns/db: 0 of 1 pods\n");
  assert.equal(after(ended(db), began(dbReady), waiting)[0], "db | working | 4s | Deployment ns/db: 0 of 1 pods");
  assert.deepEqual(after(ended(dbReady)).slice(0, 2), ["db | ready | 4s", "web | queued"]);
  after(began(web), ended(web), began(old), ended(old));
  assert.deepEqual(lines("succeeded"), ["db | ready | 4s", "web | ready | 0s", "old | removed | 0s"]);
});

test("a refresh, and the first half of a replacement, finish nothing", () => {
  const step = stepOf("replace", "db", RELEASE);
  const as = (op) => ({ ...step, op });
  const { after } = following(step);
  assert.deepEqual(after(began(as("refresh")), ended(as("update"))), ["db | queued"]);
  assert.match(after(began(as("delete-replaced")), ended(as("delete-replaced")))[0], /working/);
  assert.match(after(began(as("create-replacement")), ended(as("create-replacement")))[0], /ready/);
});

test("neither a failure nor wait: false reads as ready", () => {
  const failing = following(db, dbReady, web);
  failing.after(began(db), ended(db), began(dbReady), said("no", "error", dbReady.urn));
  assert.deepEqual(failing.lines("failed"), ["db | failed | 0s", "web | not started"]);
  const impatient = following(dbReady);
  impatient.after(
    began(dbReady),
    said("keelson:releases.db: still pending, and wait is false: no pods"),
    ended(dbReady),
  );
  assert.deepEqual(impatient.lines("succeeded"), ["db | applied | 0s | not ready, and wait is false: no pods"]);
});

test("a rename, a new order or onRemove: keep is a change, although Pulumi calls the step the same", () => {
  const changed = (edit) => isChange(previewOf({ ...idle, newState: { ...idle.newState, ...edit } }).steps[0]);
  const edits = [{}, { urn: "other" }, { parent: "other" }, { dependencies: [db.urn] }, { retainOnDelete: true }];
  assert.deepEqual(edits.map(changed), [false, true, true, true, true]);
});

test("--only takes an add-on with its namespace, and refuses what needs the others", () => {
  const preview = previewOf(namespace, db, dbReady, web, old, idle, guard);
  const urns = (...names) => select(preview, names).steps.map(({ urn }) => urn);
  assert.deepEqual(urns("db"), [db.urn, dbReady.urn]);
  assert.deepEqual(urns("db", "web"), [namespace.urn, db.urn, dbReady.urn, web.urn]);
  assert.deepEqual(select(preview, ["db"]).postponed, ["old", "web"]);
  assert.ok(urns("db", "web", "old").includes(guard.urn), "with nothing left out, the guards follow");
  assert.throws(() => urns("web"), /depend on changes to db\. Use --only web db\./);
  assert.throws(() => urns("wep"), /"wep", which is not an add-on of this stack\. Did you mean "web"/);
  assert.throws(() => refusePartialRemoval(select(preview, ["old"]), []), /removes something from old.*db, web/);
  assert.throws(() => refusePartialRemoval(select(preview, ["db"]), ["keelson:releases.db"]), /from db/);
  refusePartialRemoval(select(preview, ["db"]), [undefined]);
});

test("the live lines never outgrow the terminal, and a cluster's text cannot steer it", () => {
  const written = [];
  const display = liveDisplay({ rows: 5, columns: 40, write: (text) => written.push(text) });
  const lines = Array.from({ length: 9 }, (_, index) => ({
    name: `a${index}`,
    state: "ready",
    time: "1s",
    detail: "",
  }));
  lines[8] = { ...lines[8], state: "working", detail: `\x1b[2J\n${"x".repeat(80)}` };
  display.show(lines);
  display.show(lines);
  const rows = written
    .join("")
    .replace(/\p{Cc}\[\?7[lh]/gu, "")
    .trimEnd()
    .split("\n");
  assert.deepEqual(
    rows.map((row) => row.split(" ")[0]),
    ["a0", "a1", "a8", "and"],
  );
  assert.ok(rows.every((row) => row.length < 40 && !row.includes("\x1b")));
  display.end(lines);
  assert.ok(written[1].startsWith("\x1b[4F\x1b[J"));
  assert.equal(written[1].split("\n").length, 10);
});

test("without a terminal, a line is printed when there is news", () => {
  const written = [];
  const display = plainDisplay({ write: (text) => written.push(text) });
  for (const row of [
    "queued||after a, b",
    "queued||after b",
    "working|1s|",
    "working|2s|x",
    "working|3s|x",
    "ready|4s|",
  ]) {
    const [state, time, detail] = row.split("|");
    display.show([{ name: "web", state, time, detail }]);
  }
  assert.deepEqual(written, ["web: queued: after a, b\n", "web: working (2s): x\n", "web: ready (4s)\n"]);
});

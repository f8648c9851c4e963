// `pulumi up` and `destroy`, stopped at chosen writes. KEELSON_FAULTS=all takes every round; KEELSON_SEED picks other points.
import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { after, before, test } from "node:test";
import { writeCatalog } from "../../support/catalog.ts";
import { chartFiles } from "../../support/chart.ts";
import { interrupt, PLENTY_OF_SLOTS, type Signal } from "../../support/fault-interrupt.ts";
import { NODES, revisions, SCENARIOS, WALKER } from "../../support/fault-lanes.ts";
import { startProxy } from "../../support/fault-proxy.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const ALL = process.env.KEELSON_FAULTS === "all";
const SEED = Number(process.env.KEELSON_SEED ?? 1);

/** How many lanes of each kind a round has. */
const QUICK: [Signal, object][] = [
  ["kill", { install: 2, walk: 2, release: 3, migration: 2, repair: 1 }],
  ["Ctrl-C", { install: 1, release: 1, migration: 1 }],
];
const MORE: [Signal, object][] = [
  ["kill", { install: 4, takeover: 6, release: 5, migration: 4 }],
  ["Ctrl-C twice", { install: 2, takeover: 2, release: 2, migration: 2 }],
  ["Ctrl-C", { install: 2, walk: 3, release: 2, migration: 3, repair: 1 }],
  ["kill", { install: 2, walk: 2, release: 2, migration: 5, repair: 1 }],
  ["kill", { repair: 1 }],
];

/** Deals each scenario's writes in a seeded order, all of them before any comes again. */
function dealer(command: "up" | "destroy") {
  const dealt = {};
  return (scenario: string) => {
    const writes = SCENARIOS[scenario][command];
    const lot = (write: number) => hash("sha256", `${SEED} ${scenario} ${write}`);
    const order = Array.from({ length: writes }, (_, index) => index + 1).sort((a, b) => lot(a).localeCompare(lot(b)));
    const turn = dealt[scenario] ?? 0;
    dealt[scenario] = turn + 1;
    // A write that is carried out but not recorded is the harder case, so it comes first.
    const applied = Math.floor(turn / writes) % 2 === 0;
    return { write: order[turn % writes], applied, count: 0 };
  };
}
const deal = { up: dealer("up"), destroy: dealer("destroy") };

let sandbox;
let proxy;
let pointsMet = 0;
before(async () => {
  sandbox = await startSandbox({ nodes: NODES, catalogs: [writeCatalog([WALKER])] });
  proxy = await startProxy(sandbox);
});
after(async () => {
  proxy?.stop();
  await sandbox?.stop();
});

const PROGRAM = 'await import("./test/support/fault-program.ts");\n';

function declare(stack, lanes, argsOf) {
  const entries = lanes.map((lane) => ({ name: lane.namespace, component: lane.component, args: argsOf(lane) }));
  stack.writeFiles({ "lanes.json": JSON.stringify(entries.filter(({ args }) => args)) });
}

/** Helm's pending releases are refused by name. Half get the command that is printed, and the rest are allowed. */
async function freePending(stack, lanes) {
  const statuses = await Promise.all(lanes.map(({ namespace }) => revisions(sandbox, namespace)));
  const pending = lanes.filter((_, index) => statuses[index].at(-1)?.startsWith("pending"));
  if (pending.length === 0) return;
  const { output } = fails(await stack.up(...PLENTY_OF_SLOTS), /changed nothing/);
  for (const [index, lane] of pending.entries()) {
    const advice = new RegExp(
      `Helm release ${lane.namespace}/\\S+ is pending-.*: (helm|kubectl) (.* ${lane.namespace})\\b`,
    );
    const [, tool, command] = advice.exec(output) ?? assert.fail(`No cure for ${lane.namespace} in:\n${output}`);
    if ((index + SEED) % 2 === 0) await sandbox[tool](...command.split(" "));
    else lane.args = { ...lane.args, allow: [...(lane.args.allow ?? []), "pending-release"] };
  }
  declare(stack, lanes, ({ args }) => args);
}

async function checkEach(t, command, points, check) {
  for (const { lane, write, applied, met } of points) {
    const where = met ? `${applied ? "after" : "before"} write ${write}, ${met}` : `never at write ${write}`;
    await t.test(`${command}, ${lane.namespace}: ${where}`, () => lane[check]());
    if (met) pointsMet++;
  }
}

for (const [round, [signal, counts]] of [...QUICK, ...(ALL ? MORE : [])].entries()) {
  // Dealt ahead, so that a round has the same points when it is run alone.
  const dealt = Object.entries(counts).flatMap(([scenario, count]) =>
    Array.from({ length: count }, (_, index) => {
      const namespace = `${scenario}-${SEED}-${round + 1}${"abcdefgh"[index]}`;
      return { scenario, namespace, at: { up: deal.up(scenario), destroy: deal.destroy(scenario) } };
    }),
  );

  test(`round ${round + 1}, seed ${SEED}: the run after ${signal} converges`, async (t) => {
    const lanes = dealt.map(({ scenario, namespace, at }) => ({ at, ...SCENARIOS[scenario].lane(sandbox, namespace) }));
    const pointsOf = (command, some) => some.map((lane) => ({ lane, namespace: lane.namespace, ...lane.at[command] }));
    const files = { "main.mjs": PROGRAM, ...chartFiles("charts/web") };
    const stack = await createStack(
      sandbox,
      {},
      { files, name: `round-${SEED}-${round + 1}`, env: { KUBECONFIG: proxy.kubeconfig } },
    );
    // One Ctrl-C ends the run in order, and must leave no lock.
    const unlock = async () => signal === "Ctrl-C" || succeeds(await stack.pulumi("cancel", "--yes"));

    declare(stack, lanes, ({ earlier }) => earlier);
    if (lanes.some(({ earlier }) => earlier)) succeeds(await stack.up(...PLENTY_OF_SLOTS));
    await Promise.all(lanes.map(({ prepare }) => prepare?.()));

    declare(stack, lanes, ({ args }) => args);
    const onTheWayUp = pointsOf("up", lanes);
    assert.ok(await interrupt(stack, proxy, "up", onTheWayUp, signal));
    await unlock();
    await freePending(stack, lanes);
    succeeds(await stack.up(...PLENTY_OF_SLOTS));
    await checkEach(t, "up", onTheWayUp, "converged");
    await t.test("nothing is left to do", async () => isEmpty(await stack.preview()));

    const onTheWayDown = pointsOf(
      "destroy",
      lanes.filter(({ removed }) => removed),
    );
    const unmet = () => onTheWayDown.some(({ met }) => !met);
    // The provider cannot uninstall a release whose last record is gone, which only a refresh tells Pulumi.
    const isPurged = ({ applied, met }) => applied && met?.startsWith("DELETE secrets/");
    const cure = () => (signal !== "Ctrl-C" && onTheWayDown.some(isPurged) ? ["--refresh"] : []);
    for (let runs = ALL ? 4 : 2; runs > 0 && unmet(); runs--) {
      if (!(await interrupt(stack, proxy, "destroy", onTheWayDown, signal, cure()))) break;
      await unlock();
    }
    succeeds(await stack.destroy(...PLENTY_OF_SLOTS, ...cure()));
    await checkEach(t, "destroy", onTheWayDown, "removed");
    assert.deepEqual((await stack.exportState()).deployment.resources ?? [], []);
  });
}

test("enough points were met", (t) => {
  t.diagnostic(`${pointsMet} points`);
  assert.ok(pointsMet >= (ALL ? 80 : 15), `only ${pointsMet}`);
});

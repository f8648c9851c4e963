import assert from "node:assert/strict";
import { test } from "node:test";
import { diagnose, looksLikePolicy, missingFamilies } from "../../../../components/cni/rules/diagnosis.ts";
import { checksFor, clientState, serverState } from "../../../../components/cni/rules/probes.ts";

const ADVICE = { betweenNodes: "Open the tunnel.", mtu: "Set mtu." };
const DESTINATIONS = {
  answer: "a",
  service: ["10.96.0.9", "fd01::9"],
  api: { address: "10.96.0.1", port: 443 },
  dns: [""],
};

function serversOf(count, dual = false) {
  return Array.from({ length: count }, (_, index) => ({
    node: `node-${index + 1}`,
    addresses: [`10.244.${index}.2`, ...(dual ? [`fd00:${index}::2`] : [])],
  }));
}
const allChecks = (servers) => servers.flatMap((_, index) => checksFor(index, servers, DESTINATIONS));
const resultsWhere = (isLost, servers = serversOf(3)) =>
  allChecks(servers).map((check) => ({ ...check, ok: !isLost(check) }));
const told = (...args: [unknown, unknown?]) => diagnose(resultsWhere(...args), ADVICE).map(({ message }) => message);
const across = ({ from, to }) => to !== undefined && from !== to;

test("every node sends and receives, with a bounded number of checks", () => {
  for (const count of [2, 3, 4, 7, 50, 200]) {
    const checks = allChecks(serversOf(count));
    for (const end of ["from", "to"])
      assert.equal(new Set(checks.filter(across).map((check) => check[end])).size, count);
    assert.ok(checks.length <= 11 * count);
  }
});

test("every split of a cluster is noticed", () => {
  const servers = serversOf(8);
  for (let split = 1; split < 2 ** 8 - 1; split++) {
    const side = (node) => (split >> (Number(node.slice(5)) - 1)) & 1;
    assert.equal(told((check) => across(check) && side(check.from) !== side(check.to), servers).length, 1);
  }
});

test("a fault is told once, by the nodes that it has in common", () => {
  const touches = (check) => across(check) && [check.from, check.to].includes("node-3");
  for (const [isLost, expected, servers] of [
    [
      (check) => touches(check) || (check.from === "node-3" && check.layer === "dns"),
      /: node-3 reaches no one, and no one reaches it\.$/,
    ],
    [(check) => across(check) && check.from === "node-2", /: node-2 reaches no one\.$/],
    [(check) => across(check) && check.to === "node-2", /: no one reaches node-2\.$/],
    [({ from, to }) => from === "node-1" && to === "node-2", /: node-1 does not reach node-2\.$/],
    [across, /: no node reaches another/],
    [({ from, to }) => from === "node-1" && to === "node-1", /same node fails on node-1/],
    [(check) => touches(check) && check.layer === "large", /full-size ones are lost.*node-3 reaches no one/],
    [({ from, to }) => from === "node-2" && !to, /^Pods on node-2 reach other pods, but not through a Service/],
    [({ layer }) => layer === "api", /node-3 do not reach the API server/],
    [({ layer }) => layer === "dns", /^DNS runs, but does not answer/],
    [(check) => across(check) && check.family === 6, /across nodes over IPv6/, serversOf(3, true)],
  ]) {
    const messages = told(isLost, servers);
    assert.equal(messages.length, 1, `${expected}: ${messages}`);
    assert.match(messages[0], expected);
  }
  assert.deepEqual(
    told(() => false),
    [],
  );
});

test("only what fails alike everywhere can be a policy", () => {
  for (const isLost of [() => true, ({ layer }) => layer === "dns"])
    assert.equal(looksLikePolicy(resultsWhere(isLost)), true);
  for (const isLost of [across, ({ layer }) => layer === "large", ({ from }) => from === "node-1"])
    assert.equal(looksLikePolicy(resultsWhere(isLost)), false);
});

test("a family that the config states, or that another pod has, must be there", () => {
  const nodes = (servers, wanted) => missingFamilies(servers, wanted).map((fault) => fault.nodes);
  assert.deepEqual(nodes(serversOf(2), [4]), []);
  assert.deepEqual(nodes(serversOf(2), [4, 6]), [["node-1", "node-2"]]);
  assert.deepEqual(nodes([serversOf(2, true)[0], serversOf(2)[1]], []), [["node-2"]]);
});

test("only a probe's own complete result counts", () => {
  const ended = (name, message?, exitCode = 0) => ({ name, state: { terminated: { exitCode, message } } });
  const running = { name: "probe", ready: true, state: { running: {} } };
  const server = (setup) =>
    serverState({
      status: { initContainerStatuses: [setup], containerStatuses: [running], podIPs: [{ ip: "10.0.0.2" }] },
    });
  assert.deepEqual(server(ended("setup", "ready\n")), { is: "done", value: ["10.0.0.2"] });
  assert.match(server(ended("setup")).reason, /left no result/);
  assert.equal(server(ended("setup", "the image has no httpd\n", 1)).reason, "the image has no httpd");
  assert.equal(server({ name: "setup", state: { waiting: { reason: "ErrImagePull" } } }).reason, "ErrImagePull");

  const client = (status) => clientState({ status: { containerStatuses: [status] } }, [{}, {}]);
  assert.equal(client(running).is, "pending");
  assert.equal(client(ended("probe", "0 ok\n")).is, "unable");
  assert.deepEqual(client(ended("probe", "1 lost\n0 ok\n")).value, [{ ok: true }, { ok: false }]);
});

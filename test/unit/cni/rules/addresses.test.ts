import assert from "node:assert/strict";
import { BlockList } from "node:net";
import { test } from "node:test";
import * as fc from "fast-check";
import { addressFindings } from "../../../../components/cni/rules/addresses.ts";
import {
  blocksIn,
  covers,
  overlaps,
  parseAddress,
  parseCidr,
  parseCidrs,
} from "../../../../components/cni/rules/cidr.ts";

const SEEDED = { seed: 20_260_101, numRuns: 300 };

/** Addresses from few bytes, so that ranges often meet. */
const byte = fc.constantFrom(0, 1, 10, 128, 255);
const ipv4 = fc.array(byte, { minLength: 4, maxLength: 4 }).map((bytes) => bytes.join("."));
const ipv6 = fc
  .array(fc.constantFrom("0", "1", "8000"), { minLength: 7, maxLength: 7 })
  .map((groups) => `fd00:${groups.join(":")}`);
const withPrefix = (address, max) => fc.tuple(address, fc.nat(max)).map((parts) => parseCidr(parts.join("/")));
const anyRange = fc.oneof(withPrefix(ipv4, 32), withPrefix(ipv6, 128));

/** Node's own implementation is the reference. */
function holds(range, address) {
  const list = new BlockList();
  list.addSubnet(range.text.split("/")[0], range.prefix, `ipv${range.family}`);
  return address.includes(":") === (range.family === 6) && list.check(address, `ipv${range.family}`);
}
const start = (range) => range.text.split("/")[0];

const node = (name, address, podCidrs = "") => ({
  name,
  addresses: address.split(" ").map(parseAddress),
  podCidrs: parseCidrs(podCidrs),
});
const pools = (ranges, blockSize?) => parseCidrs(ranges).map((range) => ({ range, blockSize }));
const ownPools = (ranges, blockSize) => ({ pools: pools(ranges, blockSize), nodeFamilies: [] });
const onNodes = (ranges, nodeFamilies = [4]) => ({ pools: pools(ranges), nodeFamilies });
const verdicts = (findings) => findings.map(({ level, guard }) => guard ?? level);

const cluster = {
  nodes: [
    node("a", "192.168.1.10 2001:db8::a", "10.244.0.0/24 fd00:244::/64"),
    node("b", "192.168.1.11 2001:db8::b", "10.244.1.0/24 fd00:244:0:1::/64"),
    node("c", "192.168.1.12 2001:db8::c", "10.244.2.0/24 fd00:244:0:2::/64"),
  ],
  taken: parseCidrs("10.96.0.0/12 fd00:96::/112").map((range) => ({ range, what: "the service range" })),
};

test("a range holds exactly the addresses that Node says it does", () => {
  const agrees = (range, address) => covers(range, parseAddress(address)) === holds(range, address);
  fc.assert(fc.property(anyRange, fc.oneof(ipv4, ipv6), agrees), SEEDED);
});

test("two ranges overlap exactly when one holds the other's first address", () => {
  const agrees = (a, b) => overlaps(a, b) === (holds(a, start(b)) || holds(b, start(a)));
  fc.assert(fc.property(anyRange, anyRange, agrees), SEEDED);
});

test("a range's text parses to the same range, and its blocks fill it", () => {
  const property = fc.property(anyRange, fc.nat(8), (range, finer) => {
    assert.deepEqual(parseCidr(range.text), range);
    const bits = range.family === 4 ? 32 : 128;
    const size = Math.min(bits, range.prefix + finer);
    assert.equal(blocksIn(range, size) << BigInt(bits - size), range.last - range.first + 1n);
    assert.equal(blocksIn(range, range.prefix - 1), 0n);
  });
  fc.assert(property, SEEDED);
});

test("text that Kubernetes would not take is no range", () => {
  const bad = ["10.1/16", "010.0.0.0/8", "10.0.0.0", "10.0.0.0/33", "10.0.0.0/08", "fd00::/129", "fe80::%1/64", ""];
  for (const text of bad) assert.equal(parseCidr(text), undefined, text);
});

test("a pool is refused exactly when it holds a node's address or meets the service range", () => {
  const property = fc.property(anyRange, fc.oneof(ipv4, ipv6), anyRange, (range, address, services) => {
    const found = addressFindings(
      { pools: [{ range, blockSize: range.prefix }], nodeFamilies: [] },
      { nodes: [node("a", address)], taken: [{ range: services, what: "the service range" }] },
    );
    const clash = holds(range, address) || holds(range, start(services)) || holds(services, start(range));
    assert.deepEqual(verdicts(found), clash ? ["cidr-overlap"] : []);
  });
  fc.assert(property, SEEDED);
});

test("a pool is too small exactly when it has fewer blocks than there are nodes", () => {
  const family = fc.constantFrom(["10.0.0.0", 26], ["fd00::", 122]);
  const property = fc.property(family, fc.nat(6), fc.nat(70), ([base, size], spareBits, amount) => {
    const nodes = Array.from({ length: amount }, (_, index) => node(`n${index}`, "192.168.0.1"));
    const found = addressFindings(ownPools(`${base}/${size - spareBits}`, size), { nodes, taken: [] });
    assert.deepEqual(verdicts(found), amount > 2 ** spareBits ? ["cidr-too-small"] : []);
  });
  fc.assert(property, SEEDED);
});

test("a plan that is live is never refused, and loses none of its findings", () => {
  const plan = fc.record({
    pools: fc.array(fc.record({ range: anyRange, blockSize: fc.option(fc.nat(128), { nil: undefined }) })),
    nodeFamilies: fc.subarray([4, 6]),
  });
  const property = fc.property(plan, (wanted) => {
    const asWarnings = addressFindings(wanted, cluster).map(() => "warn");
    assert.deepEqual(verdicts(addressFindings(wanted, cluster, wanted)), asWarnings);
  });
  fc.assert(property, SEEDED);
});

test("an overlap names the nodes and the service range", () => {
  const [nodes] = addressFindings(ownPools("192.168.0.0/16", 26), cluster);
  assert.match(nodes.message, /192\.168\.0\.0\/16 overlaps the address of a \(192\.168\.1\.10\), b /);
  const [services] = addressFindings(ownPools("10.0.0.0/8", 24), cluster);
  assert.match(services.message, /overlaps the service range 10\.96\.0\.0\/12.*Set podCidr/);
});

test("each family of a dual stack is checked by itself", () => {
  assert.deepEqual(addressFindings(onNodes("10.244.0.0/16 fd00:244::/56", [4, 6]), cluster), []);
  const found = addressFindings(onNodes("10.244.0.0/16 fd00:999::/56", [4, 6]), cluster);
  assert.deepEqual(verdicts(found), ["node-cidrs"]);
  assert.match(found[0].message, /fd00:999::\/56 does not hold the podCIDR of a \(fd00:244::\/64\)/);
  const tight = addressFindings(onNodes("fd00:244::/63", [6]), cluster);
  assert.deepEqual(verdicts(tight), ["cidr-too-small", "node-cidrs"]);
});

test("the nodes' podCIDRs matter only to a plugin that uses them", () => {
  const bare = { nodes: [node("a", "192.168.1.10")], taken: [] };
  assert.deepEqual(addressFindings(ownPools("10.20.0.0/16", 26), bare), []);
  assert.deepEqual(addressFindings(ownPools("10.20.0.0/16", 26), cluster), []);
  assert.match(addressFindings(onNodes(""), bare)[0].message, /no IPv4 one on a\. .*--allocate-node-cidrs/);
  const clashing = { nodes: [node("a", "10.244.0.9", "10.244.0.0/24")], taken: [] };
  assert.deepEqual(verdicts(addressFindings(onNodes(""), clashing)), ["cidr-overlap"]);
});

test("on a plugin that follows the nodes, a wrong podCidr is refused and a stray node only warns", () => {
  const live = onNodes("");
  assert.deepEqual(verdicts(addressFindings(onNodes("10.20.0.0/16"), cluster, live)), ["node-cidrs"]);
  const grown = { ...cluster, nodes: [...cluster.nodes, node("d", "192.168.1.13", "10.245.0.0/24")] };
  assert.deepEqual(verdicts(addressFindings(onNodes("10.244.0.0/16"), grown, live)), ["warn"]);
});

test("a pool added to a live one is judged as new", () => {
  const found = addressFindings(ownPools("10.0.0.0/8 192.168.0.0/16", 24), cluster, ownPools("10.0.0.0/8", 24));
  assert.deepEqual(verdicts(found), ["warn", "cidr-overlap"]);
});

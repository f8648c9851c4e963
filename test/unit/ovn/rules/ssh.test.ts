import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { parseArgs } from "../../../../components/config/parse.ts";
import { knownHosts } from "../../../../components/ovn/rules/known-hosts.ts";
import { loginsOf, pullCommand, unknownHostsFault } from "../../../../components/ovn/rules/ssh.ts";
import { ovnSchema } from "../../../../components/ovn/schema.ts";

const ssh = (keys = {}) => ovnSchema.parse({ prePull: { via: "ssh", hosts: ["node-1"], ...keys } }).prePull;

/** Runs the command as sshd would, with a crictl that has `present` and fails its first `failures` pulls. */
function runOnHost(t, images, { failures = 0, present = "", ...keys } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "keelson-crictl-"));
  t.after(() => rmSync(dir, { recursive: true }));
  const programs = {
    crictl: `[ "$1" = inspecti ] && { [ "$2" = "$PRESENT" ]; exit; }
      cat >/dev/null; printf '%s\\n' "$1 $2" >>calls; [ "$(grep -c ^pull calls)" -gt ${failures} ]`,
    sudo: '[ "$1" = -n ] && shift && printf "sudo " >>sudo-calls && exec "$@"',
    sleep: 'echo "sleep $1" >>calls',
  };
  for (const [name, script] of Object.entries(programs))
    writeFileSync(join(dir, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const { create, stdin } = pullCommand("node-1", images, ssh(keys), "5m");
  const env = { PATH: `${dir}:${process.env.PATH}`, PRESENT: present };
  const { status, stderr } = spawnSync("sh", ["-c", create], { cwd: dir, env, input: stdin, encoding: "utf8" });
  const has = (file) => existsSync(join(dir, file));
  return {
    status,
    stderr,
    has,
    calls: has("calls") ? readFileSync(join(dir, "calls"), "utf8").trimEnd().split("\n") : [],
  };
}

test("the script pulls each image that the host lacks, and no other", (t) => {
  const { status, calls, has } = runOnHost(t, ["a:1", "b:1", "c:1"], { present: "b:1" });
  assert.deepEqual([status, calls, has("sudo-calls")], [0, ["pull a:1", "pull c:1"], false]);
  assert.ok(runOnHost(t, ["a:1"], { sudo: true }).has("sudo-calls"));
});

test("the script retries, and then names the host and the image", (t) => {
  const recovered = runOnHost(t, ["a:1"], { failures: 2, retries: 2, retryDelay: "1m" });
  assert.deepEqual(
    [recovered.status, recovered.calls],
    [0, ["pull a:1", "sleep 60", "pull a:1", "sleep 60", "pull a:1"]],
  );
  const lost = runOnHost(t, ["a:1", "b:1"], { failures: 9, retries: 1 });
  assert.deepEqual([lost.status, lost.calls], [1, ["pull a:1", "sleep 10", "pull a:1"]]);
  assert.match(lost.stderr, /^node-1 cannot pull a:1\. OVN was not changed/);
});

test("an image's text stays text", (t) => {
  const images = ["a; touch ran", "$(touch ran)", "`touch ran`", 'it\'s "b" \\ * %s', "'; touch ran; '"];
  const { status, calls, has } = runOnHost(t, images);
  assert.deepEqual([status, calls, has("ran")], [0, images.map((image) => `pull ${image}`), false]);
});

test("known_hosts is read as ssh reads it", () => {
  const salt = Buffer.from("twenty bytes of salt");
  const hashed = `|1|${salt.toString("base64")}|${createHmac("sha1", salt).update("hidden").digest("base64")}`;
  const keyOf = knownHosts(
    [
      "# node-1 ssh-ed25519 Comment0",
      "node-1,192.0.2.1 ssh-rsa Rsa1 a comment",
      "  NODE-1\tssh-ed25519\tEd1=",
      "node-1 ecdsa-sha2-nistp256 Ec1",
      "[node-1]:2222 ssh-ed25519 Ed2222",
      `${hashed} ssh-ed25519 Hashed`,
      "*.example.com,!db?.example.com ssh-ed25519 Wild",
      "2001:db8::1 ssh-ed25519 Six",
      "stolen ssh-ed25519 Stolen",
      "@revoked * ssh-ed25519 Stolen",
      "@cert-authority * ssh-ed25519 Authority",
      "broken",
    ].join("\r\n"),
  );
  const expected = {
    "node-1": "ssh-ed25519 Ed1=",
    "192.0.2.1": "ssh-rsa Rsa1",
    hidden: "ssh-ed25519 Hashed",
    "a.example.com": "ssh-ed25519 Wild",
    "2001:db8::1": "ssh-ed25519 Six",
  };
  for (const [host, key] of Object.entries(expected)) assert.equal(keyOf(host, 22), key, host);
  assert.equal(keyOf("node-1", 2222), "ssh-ed25519 Ed2222");
  for (const host of ["db1.example.com", "192x0x2x1", "node-10", "stolen", "broken"])
    assert.equal(keyOf(host, 22), undefined, host);
  assert.equal(keyOf("192.0.2.1", 2222), undefined);
});

test("the bastion takes the hosts' user and key but not their port, and needs a host key too", () => {
  const { hosts, bastion } = loginsOf(
    ssh({ user: "ops", port: 2222, privateKey: "key", bastion: { host: "jump" } }),
    "[node-1]:2222 ssh-rsa AAAA",
  );
  assert.deepEqual(hosts, [{ host: "node-1", port: 2222, user: "ops", privateKey: "key", hostKey: "ssh-rsa AAAA" }]);
  assert.deepEqual(bastion, { host: "jump", port: 22, user: "ops", privateKey: "key", hostKey: undefined });
  assert.equal(unknownHostsFault(hosts, "known"), undefined);
  assert.match(
    unknownHostsFault([...hosts, bastion], "known"),
    /no usable host key for jump,.*\n {2}ssh-keyscan -p 22 jump$/,
  );
});

test("faults in prePull name their key and cure", () => {
  const faults = [
    ["off", /prePull.*must be a map, such as \{ via: "off" \}/],
    [{ via: "ssh" }, /prePull\.hosts.*is needed with via: ssh/],
    [{ hosts: ["a"] }, /prePull\.hosts.*only read with via: ssh/],
    [{ via: "ssh", hosts: ["root@a"] }, /without a user/],
    [{ via: "ssh", hosts: ["a:22"] }, /set port instead/],
    [{ via: "ssh", hosts: ["-oProxyCommand"] }, /host name or an IP address/],
    [{ via: "ssh", hosts: ["a", "a"] }, /twice/],
    [{ via: "ssh", hosts: ["a"], bastion: "jump" }, /bastion.*must be a map/],
    [{ via: "ssh", hosts: ["a"], privateKey: "~/.ssh/id_ed25519" }, /privateKey.*the key itself/],
  ];
  for (const [prePull, pattern] of faults)
    assert.throws(() => parseArgs(ovnSchema, { prePull }, "keelson:ovn"), pattern);
});

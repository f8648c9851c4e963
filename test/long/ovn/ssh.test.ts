// The pull over a real SSH connection, to an sshd on loopback that this test starts, whose crictl only keeps a log.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { whichAll } from "../../../sandbox/shell.mjs";
import { chartPath } from "../../support/charts.ts";
import { ovnImages } from "../../support/ovn.ts";
import { NEW_IMAGE } from "../../support/ovn-objects.ts";
import { startRun } from "../../support/run.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const sshd = [...whichAll("sshd"), "/usr/sbin/sshd"].find(existsSync);
const skip =
  !(sshd && whichAll("pulumi-resource-command").length > 0) && "needs pulumi-resource-command and sshd on PATH";

let sandbox;
before(async () => {
  sandbox = await startSandbox({ olm: false, network: true });
});
after(() => sandbox.stop());

const config = (prePull) => ({
  "keelson:ovn": {
    chart: { path: chartPath("ovn") },
    values: ovnImages(NEW_IMAGE),
    prePull: { via: "ssh", knownHostsFile: "known_hosts", ...prePull },
  },
});

async function startSshd(t) {
  const file = (name) => join(sandbox.dir, name);
  for (const key of ["host", "user"]) execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", file(key)]);
  writeFileSync(file("crictl"), `#!/bin/sh\n[ "$1" = pull ] && echo "$2" >>'${file("pulls")}'\n`, { mode: 0o755 });
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const settings = [
    `ListenAddress=127.0.0.1:${port}`,
    `HostKey=${file("host")}`,
    `AuthorizedKeysFile=${file("user.pub")}`,
    `ForceCommand=PATH=${sandbox.dir}:$PATH sh -c "$SSH_ORIGINAL_COMMAND"`,
    "PasswordAuthentication=no",
    "StrictModes=no",
    "PidFile=none",
  ];
  const server = startRun(sshd, ["-D", "-e", "-f", "/dev/null", ...settings.flatMap((setting) => ["-o", setting])]);
  t.after(() => server.kill());
  await server.printed(/Server listening/);
  return { port, read: (name) => (existsSync(file(name)) ? readFileSync(file(name), "utf8") : "") };
}

test("a host whose key is not known is refused before anything changes", async () => {
  const stack = await createStack(sandbox, config({ hosts: ["node.invalid"] }), {
    files: { known_hosts: "other.invalid ssh-ed25519 AAAA\n" },
  });
  fails(
    await stack.up(),
    /known_hosts has no usable host key for node.invalid/,
    /ssh-keyscan -p 22 node.invalid/,
    /changed nothing/,
  );
  assert.equal(await sandbox.get("namespace", "openstack"), undefined);
});

test("the images are pulled over SSH through a bastion, and only from a host with the known key", {
  skip,
}, async (t) => {
  const { port, read } = await startSshd(t);
  const login = {
    port,
    user: userInfo().username,
    privateKey: "${secrets.sshKey}",
    bastion: { host: "127.0.0.1", port },
  };
  const stack = await createStack(sandbox, config({ ...login, hosts: ["127.0.0.1"] }), { env: { SSH_AUTH_SOCK: "" } });
  await stack.setSecret("keelson:secrets.sshKey", read("user"));

  stack.writeFiles({ known_hosts: `[127.0.0.1]:${port} ${read("user.pub")}` });
  fails(await stack.up(), /host key mismatch/);
  assert.deepEqual([read("pulls"), await sandbox.get("daemonset", undefined, "openstack")], ["", []]);

  stack.writeFiles({ known_hosts: `[127.0.0.1]:${port} ${read("host.pub")}` });
  const { output } = succeeds(await stack.up());
  assert.equal(read("pulls").split("\n")[0], NEW_IMAGE);
  assert.ok(!(output + JSON.stringify(await stack.exportState())).includes(read("user").split("\n")[2]));
  isEmpty(await stack.preview());
});

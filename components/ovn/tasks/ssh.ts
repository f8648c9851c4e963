import { createRequire } from "node:module";
import { homedir } from "node:os";
import type * as command from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import type { Scope } from "../../addon/scope.ts";
import { KeelsonError, messageOf } from "../../base/errors.ts";
import { refusal } from "../../base/findings.ts";
import { revealed } from "../../base/values.ts";
import { readText } from "../../config/files.ts";
import type { Controller } from "../controllers.ts";
import { type Login, loginsOf, pullCommand, unknownHostsFault } from "../rules/ssh.ts";
import { type OvnSpec, SSH_DEFAULTS } from "../schema.ts";

/** The hosts and the bastion, each with its host key. Unless all keys are known, the run is refused and there are none. */
function verifiedLogins(scope: Scope, { prePull }: OvnSpec): ReturnType<typeof loginsOf> {
  const file = prePull.knownHostsFile ?? SSH_DEFAULTS.knownHostsFile;
  try {
    const logins = loginsOf(prePull, readText(file.replace(/^~(?=\/)/, homedir), process.cwd()));
    const fault = unknownHostsFault([...logins.hosts, ...(logins.bastion ? [logins.bastion] : [])], file);
    if (fault !== undefined) throw new KeelsonError(fault);
    return logins;
  } catch (error) {
    void scope.inspect(async (preflight) => preflight.report(refusal(`prePull.knownHostsFile: ${messageOf(error)}`)));
    return { hosts: [] };
  }
}

function connectionOf({ privateKey, ...login }: Login): command.types.input.remote.ProxyConnectionArgs {
  if (privateKey === undefined) return login;
  return { ...login, privateKey: pulumi.secret(revealed(privateKey) as pulumi.Input<string>) };
}

/** One command for each host. They run in parallel, and again whenever the images change. */
export function pullOverSsh(scope: Scope, spec: OvnSpec, controllers: pulumi.Output<Controller[]>): pulumi.Resource[] {
  const { hosts, bastion } = verifiedLogins(scope, spec);
  // Loaded here, so that stacks without SSH do not pay for it.
  const { remote } = createRequire(import.meta.url)("@pulumi/command") as typeof command;
  const images = controllers.apply((all) => [...new Set(all.flatMap((controller) => controller.images))]);
  const options = { ...scope.options(), provider: undefined };
  return hosts.map((login) => {
    const { create, stdin } = images.apply((list) => pullCommand(login.host, list, spec.prePull, spec.timeout));
    const connection = { ...connectionOf(login), proxy: bastion && connectionOf(bastion) };
    const name = scope.childName(`${spec.namespace}/${spec.release}/${login.host}`);
    return new remote.Command(name, { connection, create, stdin, addPreviousOutputInEnv: false }, options);
  });
}

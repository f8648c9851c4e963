import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import { DeadlineError, withDeadline } from "../base/errors.ts";
import { formatDuration } from "../base/words.ts";
import type { ClusterEntry, ExecEntry } from "./kubeconfig.ts";

/** Long enough for a login in the browser, or with a device code. */
const DEADLINE_MS = 300_000;

export interface ExecCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** Pulumi gives a program no terminal, but the `keelson` command may have one. */
const isInteractive = ({ interactiveMode }: ExecEntry): boolean => interactiveMode !== "Never" && isatty(0);

function execInfo(exec: ExecEntry, entry: ClusterEntry, ca: Buffer | undefined): string {
  const { apiVersion, provideClusterInfo } = exec;
  const cluster = {
    server: entry.server,
    "tls-server-name": entry["tls-server-name"],
    "insecure-skip-tls-verify": entry["insecure-skip-tls-verify"],
    "certificate-authority-data": ca?.toString("base64"),
    "proxy-url": entry["proxy-url"],
    config: entry.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
  const spec = { interactive: isInteractive(exec), ...(provideClusterInfo && { cluster }) };
  return JSON.stringify({ apiVersion, kind: "ExecCredential", spec });
}

/** Its standard output. No message quotes the arguments, which may be secret. */
async function outputOf(exec: ExecEntry, env: NodeJS.ProcessEnv): Promise<string> {
  // Without a terminal, one that prompts must fail rather than wait.
  const child = spawn(exec.command, exec.args ?? [], {
    env,
    stdio: [isInteractive(exec) ? "inherit" : "ignore", "pipe", "pipe"],
  });
  let said = "";
  // A device code has to be seen while the plugin waits for it.
  child.stderr.on("data", (chunk) => {
    said += chunk;
    process.stderr.write(chunk);
  });
  const ended = Promise.all([text(child.stdout), once(child, "close")]);
  const [output, [code, signal]] = await withDeadline(
    ended,
    DEADLINE_MS,
    `gave no answer in ${formatDuration(DEADLINE_MS)}`,
  ).catch((error) => {
    child.kill();
    if (error instanceof DeadlineError) throw error;
    const hint = exec.installHint ? `. ${exec.installHint.trim()}` : "";
    throw new Error(error.code === "ENOENT" ? `is not installed${hint}` : `failed: ${error.code}`);
  });
  if (code !== 0) throw new Error(`failed: ${said.trim() || (code ?? signal)}`);
  return output;
}

/** Runs a kubeconfig's credential plugin. */
export async function runPlugin(exec: ExecEntry, cluster: ClusterEntry, ca?: Buffer): Promise<ExecCredential> {
  const title = `the credential plugin ${exec.command}`;
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: execInfo(exec, cluster, ca),
  };
  const stdout = await outputOf(exec, env).catch((error) => {
    throw new Error(`${title} ${error.message}`);
  });
  try {
    const credential: ExecCredential = JSON.parse(stdout).status;
    if (credential.token || credential.clientKeyData) return credential;
  } catch {
    // The parser's message would quote the output.
  }
  throw new Error(`${title} printed no ExecCredential with a token or a certificate`);
}

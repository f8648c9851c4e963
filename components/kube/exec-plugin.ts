import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { ClusterEntry, ExecEntry } from "./kubeconfig.ts";

/** Long enough for a login in the browser. */
const DEADLINE_MS = 120_000;

export interface ExecCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
}

function execInfo({ apiVersion, provideClusterInfo }: ExecEntry, entry: ClusterEntry, ca: Buffer | undefined): string {
  const cluster = {
    server: entry.server,
    "tls-server-name": entry["tls-server-name"],
    "insecure-skip-tls-verify": entry["insecure-skip-tls-verify"],
    "certificate-authority-data": ca?.toString("base64"),
    "proxy-url": entry["proxy-url"],
    config: entry.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
  const spec = { interactive: false, ...(provideClusterInfo && { cluster }) };
  return JSON.stringify({ apiVersion, kind: "ExecCredential", spec });
}

function troubleOf(error: { code?: unknown; killed?: boolean; stderr?: string }, { installHint }: ExecEntry): string {
  if (error.code === "ENOENT") return `is not installed${installHint ? `. ${installHint.trim()}` : ""}`;
  if (error.killed) return `gave no answer in ${DEADLINE_MS / 1000}s`;
  // The error's own message holds the arguments, which may be secret.
  return `failed: ${error.stderr?.trim() || error.code}`;
}

/** Runs a kubeconfig's credential plugin. */
export async function runPlugin(exec: ExecEntry, cluster: ClusterEntry, ca?: Buffer): Promise<ExecCredential> {
  const title = `the credential plugin ${exec.command}`;
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: execInfo(exec, cluster, ca),
  };
  const running = promisify(execFile)(exec.command, exec.args ?? [], { env, timeout: DEADLINE_MS });
  // One that prompts must fail rather than wait.
  running.child.stdin?.end();
  const { stdout } = await running.catch((error) => {
    throw new Error(`${title} ${troubleOf(error, exec)}`);
  });
  try {
    const credential: ExecCredential = JSON.parse(stdout).status;
    if (credential.token || credential.clientKeyData) return credential;
  } catch {
    // The parser's message would quote the output.
  }
  throw new Error(`${title} printed no ExecCredential with a token or a certificate`);
}

// Where a preview comes from: a file, standard input, or a run of Pulumi.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { buffer, text } from "node:stream/consumers";
import { KeelsonError, messageOf } from "../../components/base/errors.ts";
import { missingPath } from "../../components/config/files.ts";
import { errorsIn, failedPreview, type Preview, parsePreview } from "./preview.ts";

export const STDIN = "-";

async function bytesOf(file: string): Promise<Buffer> {
  if (file === STDIN) return buffer(process.stdin);
  if (!existsSync(file)) throw new KeelsonError(`${missingPath(file, ".")} To preview a stack, use --stack.`);
  return readFile(file).catch((error) => {
    throw new KeelsonError(`${file} cannot be read: ${messageOf(error)}`);
  });
}

export async function readPreview(file: string): Promise<Preview> {
  const bytes = await bytesOf(file);
  // PowerShell's > writes UTF-16.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  return parsePreview(new TextDecoder(encoding).decode(bytes), file === STDIN ? "Standard input" : file);
}

interface Run {
  stack?: string | undefined;
  project?: string | undefined;
  refresh?: boolean | undefined;
}

export async function runPreview({ stack, project, refresh }: Run): Promise<Preview> {
  if (project !== undefined && !existsSync(project)) throw new KeelsonError(missingPath(project, "."));
  const flags = [...(stack === undefined ? [] : [`--stack=${stack}`]), ...(refresh ? ["--refresh"] : [])];
  const pulumi = spawn("pulumi", ["preview", "--json", "--non-interactive", "--color=never", ...flags], {
    cwd: project,
    env: { ...process.env, PULUMI_ENABLE_STREAMING_JSON_PREVIEW: "false", KEELSON_FINDINGS: "data" },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const stop = (): boolean => pulumi.kill("SIGINT");
  process.once("SIGTERM", stop);
  try {
    const [stdout, stderr, [code, signal]] = await Promise.all([
      text(pulumi.stdout),
      text(pulumi.stderr),
      once(pulumi, "close"),
    ]);
    const ending = stderr.trim() || `Pulumi ended with ${signal ?? `exit code ${code}`}.`;
    if (!/^\{/m.test(stdout)) return failedPreview(ending);
    const preview = parsePreview(stdout, "Pulumi's output");
    if (code === 0) return preview;
    return { ...preview, diagnostics: [...preview.diagnostics, ...errorsIn(stderr)], finished: false };
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    return failedPreview(missing ? "There is no pulumi on PATH. Install the Pulumi CLI." : messageOf(error));
  } finally {
    process.off("SIGTERM", stop);
  }
}

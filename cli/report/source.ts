// Where a preview comes from: a file, standard input, or a run of Pulumi.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { KeelsonError, messageOf } from "../../components/base/errors.ts";
import { missingPath } from "../../components/config/files.ts";
import { type Run, runPulumi } from "../pulumi.ts";
import { failedPreview, type Preview, parsePreview } from "./preview.ts";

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

export async function runPreview(run: Run, flags: string[] = []): Promise<Preview> {
  const lines: string[] = [];
  const env = { PULUMI_ENABLE_STREAMING_JSON_PREVIEW: "false", KEELSON_FINDINGS: "data" };
  const { failure, interrupted } = await runPulumi(["preview", ...flags], run, env, (line) => lines.push(line));
  if (interrupted) return failedPreview("The preview was interrupted.");
  const stdout = lines.join("\n");
  if (failure && !/^\}/m.test(stdout)) return failedPreview(`${failure}\n${stdout}`);
  const preview = parsePreview(stdout, "Pulumi's output");
  return failure ? { ...preview, finished: false, failure } : preview;
}

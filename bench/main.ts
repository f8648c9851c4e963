import { cpus, loadavg, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { stopOnSignals } from "../sandbox/tools/run.mjs";
import { PLAYBOOKS } from "./ansible.ts";
import type { Plan } from "./plan.ts";
import { DEFAULTS, TUNED, WRAPPED } from "./pulumi.ts";
import { charts } from "./rows/charts.ts";
import { crds } from "./rows/crds.ts";
import { install } from "./rows/install.ts";
import { latency } from "./rows/latency.ts";
import { preview } from "./rows/preview.ts";
import { nodes, objects, operators } from "./rows/scaling.ts";
import { slow } from "./rows/slow.ts";
import { verify } from "./rows/verify.ts";

const ROWS: Record<string, (plan: Plan) => Promise<void>> = {
  charts,
  install,
  slow,
  preview,
  latency,
  operators,
  objects,
  crds,
  nodes,
  verify,
};
const CONTENDERS = [DEFAULTS.name, WRAPPED.name, TUNED.name, "floor", "helmfile", ...Object.keys(PLAYBOOKS)];

const USAGE = `Usage: npm run bench -- [ROW...] [options]

Rows, all by default: ${Object.keys(ROWS).join(", ")}

  --runs N       runs of each contender (3)
  --only A,B     some of: ${CONTENDERS.join(", ")}
  --operators N  operators to install (20). Row operators compares that with ten times as many
  --nodes N      row nodes compares this many (100) with ten times as many
  --charts DIR   row charts installs the chart folders and archives in DIR, each with the values of its NAME.yaml.
                 By default it generates ten charts of the sizes of popular ones

docs/development/benchmark.md says what each row measures.`;

function count(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${flag} is "${text}". Give a whole number above 0.`);
  return Number(text);
}

function among(what: string, given: string[], known: string[]): string[] {
  const unknown = given.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`There is no ${what} "${unknown}". Choose from: ${known.join(", ")}.`);
  return given.length > 0 ? given : known;
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      runs: { type: "string", default: "3" },
      only: { type: "string" },
      operators: { type: "string", default: "20" },
      nodes: { type: "string", default: "100" },
      charts: { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(USAGE);
  const rows = among("row", positionals, Object.keys(ROWS));
  const plan: Plan = {
    runs: count("runs", values.runs),
    operators: count("operators", values.operators),
    nodes: count("nodes", values.nodes),
    charts: values.charts,
    contenders: among("contender", values.only?.split(",") ?? [], CONTENDERS),
  };
  const machine = `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`${machine}, Node ${process.version}, load ${loadavg()[0]?.toFixed(1)}. OLM is simulated.`);
  for (const row of rows) {
    console.log();
    await ROWS[row]?.(plan);
  }
}

stopOnSignals();
await main().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});

import type { Command } from "./command.ts";

/** Every command. Each is loaded only when it runs: `check` must not wait for the Kubernetes client. */
export const COMMANDS: Record<string, { summary: string; load: () => Promise<{ command: Command }> }> = {
  check: { summary: "Validate stack files, offline", load: () => import("./check/command.ts") },
  "import ansible": {
    summary: "Print a stack file for the playbooks' variables",
    load: () => import("./import/ansible/command.ts"),
  },
  "import cluster": {
    summary: "Print a stack file for what runs on a cluster",
    load: () => import("./import/cluster/command.ts"),
  },
  report: { summary: "Say what a preview deletes, restarts and upgrades", load: () => import("./report/command.ts") },
  status: {
    summary: "Show each add-on's health, version and waiting upgrade",
    load: () => import("./status/command.ts"),
  },
};

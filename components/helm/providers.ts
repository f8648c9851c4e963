export { PrepareRelease as Groundwork, UninstallGuard } from "./tasks/release.ts";
export { Rollout } from "./tasks/rollout.ts";

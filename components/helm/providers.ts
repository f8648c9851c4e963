export { Groundwork, UninstallGuard } from "./groundwork.ts";
export { Rollout } from "./health.ts";

export { ControllerWait } from "./tasks/controllers.ts";
export { Handover } from "./tasks/handover.ts";
export { PrePull } from "./tasks/pull.ts";

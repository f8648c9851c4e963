export { ControllerWait } from "./controller-wait.ts";
export { Handover } from "./handover.ts";
export { PrePull } from "./pull.ts";

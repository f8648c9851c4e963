export { CalicoCrds } from "./calico/crds.ts";
export { CalicoTeardown, CalicoWait } from "./calico/tasks.ts";
export { HubbleRepair, HubbleSecretWait } from "./cilium/tasks.ts";
export { FlannelBaseline, FlannelRestart } from "./flannel/tasks.ts";
export { NetworkWait } from "./tasks/network.ts";

import { buildPlatform } from "./components/stack/platform.ts";

export const { clusterId, cni, ovn, operators } = buildPlatform();

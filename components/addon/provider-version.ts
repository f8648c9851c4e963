import { createRequire } from "node:module";

/** Of Pulumi's Kubernetes provider: the SDK asks for the plugin of its own version. Reading it loads no Pulumi. */
export const PROVIDER_VERSION: string = createRequire(import.meta.url)("@pulumi/kubernetes/package.json").version;

import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { filesOf } from "./options.ts";

/** Variables that would point a tool at the user's own cluster, release store or stack, whatever the others say. */
export const isForeign = (name: string): boolean =>
  /^(HELM_(KUBE|NAMESPACE|DRIVER)|KUBERNETES_(MASTER|SERVICE_)|PULUMI_(ACCESS_TOKEN|CREDENTIALS_PATH|STACK|CONFIG_PASSPHRASE_FILE))/.test(
    name,
  );

/** The variables that turn pulumi, kubectl and helm to a sandbox, and away from the user's own settings. */
export function variablesOf(dir: string) {
  const helm = (name: string) => join(dir, "helm", name);
  return {
    KUBECONFIG: filesOf(dir).kubeconfig,
    KUBECACHEDIR: join(dir, "kube-cache"),
    KUBERC: "off",
    HELM_CACHE_HOME: helm("cache"),
    HELM_CONFIG_HOME: helm("config"),
    HELM_DATA_HOME: helm("data"),
    HELM_PLUGINS: helm("plugins"),
    HELM_REGISTRY_CONFIG: helm("config/registry/config.json"),
    HELM_REPOSITORY_CACHE: helm("cache/repository"),
    HELM_REPOSITORY_CONFIG: helm("config/repositories.yaml"),
    PULUMI_HOME: join(dir, "pulumi"),
    // Pulumi takes a URL that it cannot parse for its cloud service, so the path must be escaped.
    PULUMI_BACKEND_URL: pathToFileURL(dir).href,
    // The sandbox holds nothing worth protecting.
    PULUMI_CONFIG_PASSPHRASE: "keelson-sandbox",
    PULUMI_IGNORE_AMBIENT_PLUGINS: "true",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
    PULUMI_DISABLE_REGISTRY_RESOLVE: "true",
  };
}

/** This process's environment, turned to the sandbox. */
export function environmentOf(dir: string): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !isForeign(name));
  return { ...Object.fromEntries(inherited), ...variablesOf(dir) };
}

// What a project holds beside its stack files.
import { readdirSync, readFileSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { dirname, join } from "node:path";
import { yamlText } from "../../components/config/yaml/print.ts";

export const PACKAGE = "pulumi-keelson";
export const PACKAGE_ROOT = dirname(findPackageJSON(import.meta.url) ?? "");

const SCHEMA = `node_modules/${PACKAGE}/schema/stack.schema.json`;

/** Text by path. */
export type Files = Record<string, string>;

const jsonText = (value: object): string => `${JSON.stringify(value, undefined, 2)}\n`;

/** npm would pick the newest peers, which need not be those that this Keelson has been running with. */
function peerVersions(): Record<string, string> {
  const versionOf = (name: string): string =>
    JSON.parse(readFileSync(findPackageJSON(name, import.meta.url) ?? "", "utf8")).version;
  return Object.fromEntries(["@pulumi/kubernetes", "@pulumi/pulumi"].map((name) => [name, versionOf(name)]));
}

export function packageFile(source: string): Files {
  return { "package.json": jsonText({ private: true, dependencies: { ...peerVersions(), [PACKAGE]: source } }) };
}

/** Pulumi goes by the `type` in package.json, not by the file's extension, when it loads a program. */
export function projectFiles(name: string, packageType: unknown): Files {
  const [main, program] =
    packageType === "module"
      ? ["index.mjs", `export { default } from "${PACKAGE}/program";\n`]
      : ["index.cjs", `module.exports = require("${PACKAGE}/program").default;\n`];
  const runtime = { name: "nodejs", options: { typescript: false } };
  return {
    "Pulumi.yaml": yamlText({
      name,
      description: "Cluster add-ons, with one stack a cluster.",
      runtime,
      main,
    }),
    [main]: program,
    ".gitignore": "node_modules/\n",
    ".vscode/settings.json": jsonText({ "yaml.schemas": { [`./${SCHEMA}`]: "Pulumi.*.yaml" } }),
  };
}

export function stackFile(stack: string): Files {
  const text = `# yaml-language-server: $schema=${SCHEMA}
config:
  # The cluster, as \`kubectl config get-contexts\` names it.
  kubernetes:context: ${JSON.stringify(stack)}
  # keelson:releases:
  #   metrics-server:
  #     namespace: kube-system
  #     chart: { repo: "https://kubernetes-sigs.github.io/metrics-server", name: metrics-server, version: "3.13.0" }
`;
  return { [`Pulumi.${stack}.yaml`]: text };
}

/** A directory among the examples is an action, and a file is a workflow. */
export function workflowFiles(): Files {
  const examples = join(PACKAGE_ROOT, "examples", "workflows");
  const files = readdirSync(examples, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".yaml"));
  return Object.fromEntries(
    files
      .sort()
      .map((file) => [
        join(".github", dirname(file) === "." ? "workflows" : "actions", file),
        readFileSync(join(examples, file), "utf8"),
      ]),
  );
}

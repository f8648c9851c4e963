import { z } from "zod";
import { UNKNOWN_FIELDS } from "../../base/findings.ts";
import { isUrl, sha256 } from "../../config/download.ts";
import { manifestSources } from "../../config/manifest-sources.ts";
import { addonKeys, quotedText } from "../../config/schema.ts";
import type { Manifest } from "../../manifests/schema.ts";
import { CHANGE_VERSION, type Product } from "./products.ts";

function keysOf({ example, releases, assets, optionalAssets = [] }: Product) {
  const checksums = [...assets, ...optionalAssets].map((file) => {
    const when = assets.includes(file) ? "" : " The file is installed only when this is given.";
    return [file, sha256.optional().describe(`The checksum of ${file}.${when}`)] as const;
  });
  return {
    version: quotedText
      .regex(/^v?\d+\.\d+\.\d+(-[\w.]+)?$/, `must be a release's version, such as "${example}"`)
      .optional()
      .describe("The release to download and install."),
    sha256: z
      .strictObject(Object.fromEntries(checksums))
      .optional()
      .describe("The checksums of the release's files. Without them it is refused, with the line to paste."),
    baseUrl: z
      .string()
      .refine(isUrl, "must be an http or https URL")
      .optional()
      .describe(`A mirror that serves the release's files under v<version>/. Default: ${releases}`),
    files: manifestSources
      .optional()
      .describe("In place of version: the release's manifests, as files, directories or URLs with their checksum."),
    ...addonKeys([CHANGE_VERSION, UNKNOWN_FIELDS]),
  };
}

export function installSchema(product: Product) {
  return z
    .strictObject({
      ...keysOf(product),
      defaultCatalog: z
        .boolean()
        .default(true)
        .describe("Set to false to leave out the catalog that the manifests hold, as on a cluster without quay.io."),
    })
    .superRefine((spec, context) => {
      const fault = (path: string[], message: string) => context.addIssue({ code: "custom", path, message });
      if (spec.files === undefined && spec.version === undefined)
        fault([], `needs version, such as "${product.example}", or files`);
      for (const key of ["version", "sha256", "baseUrl"] as const)
        if (spec.files && spec[key] !== undefined) fault([key], "does not go with files: keep one of the two");
    });
}

/** `objects` is there once the stack has read the manifests. */
export type InstallSpec = z.output<ReturnType<typeof installSchema>> & { objects?: Manifest[] };

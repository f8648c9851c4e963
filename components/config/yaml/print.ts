import { Document, Scalar, visit } from "yaml";
import { SecretText } from "../../base/secrets.ts";
import { mapLeaves, type Values } from "../../base/values.ts";
import { helmDialect, stackDialect } from "./scalars.ts";

const readsAsText = (text: string): boolean =>
  helmDialect(text) === text && stackDialect(text) === text && text !== "<<" && !/^\d+:\d\d/.test(text);

/** Text is quoted wherever any YAML reader could take it for something else. */
export function yamlText(values: Values): string {
  const plain = mapLeaves(values, (leaf) => (leaf instanceof SecretText ? String(leaf) : leaf));
  const document = new Document(plain, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value !== "string") return;
      const exotic = /[^\P{Cc}\n]|[\u2028\u2029\uFEFF]|^\s/u.test(node.value);
      if (exotic || !readsAsText(node.value)) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  // The library leaves these as they are, and older readers take some of them for line breaks.
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(
      /[\u007f-\u009f\u2028\u2029\uFEFF\uFFFE\uFFFF]/g,
      (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

/** Keys as they go into a stack file, on lines of their own. */
export function asKeys(keys: Values): string {
  return `\n${yamlText(keys).trimEnd().replace(/^/gm, "  ")}`;
}

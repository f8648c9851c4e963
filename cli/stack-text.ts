import { Document, Scalar, visit } from "yaml";
import { SecretText } from "../components/common/secret.ts";
import { mapLeaves, type Values } from "../components/common/values.ts";
import { helmDialect, stackDialect } from "../components/common/yaml-scalars.ts";
import { PREFIX } from "../components/stack/schema.ts";

/** Settings under the keys that a stack file gives them. Those that have a namespace keep it. */
export function asConfig(settings: Values): Values {
  const entries = Object.entries(settings).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries.map(([key, value]) => [key.includes(":") ? key : PREFIX + key, value]));
}

const readsAsText = (text: string): boolean =>
  helmDialect(text) === text && stackDialect(text) === text && text !== "<<" && !/^\d+:\d\d/.test(text);

/** A stack file, in which text is quoted wherever any YAML reader could take it for something else. */
export function stackText(config: Values): string {
  const plain = mapLeaves({ config }, (leaf) => (leaf instanceof SecretText ? String(leaf) : leaf));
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

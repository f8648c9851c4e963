import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import MarkdownIt from "markdown-it";
import { MIN_LENGTH, toMarkdown } from "../../../../cli/report/markdown.ts";
import { SECTIONS, toTerminal } from "../../../../cli/report/sections.ts";

const parser = new MarkdownIt({ html: true, linkify: true });
const EMPTY = Object.fromEntries(Object.keys(SECTIONS).map((section) => [section, []]));
const reportWith = (parts) => ({ stack: "prod", verdict: "changes", summary: "Summary.", ...EMPTY, ...parts });

const MARKUP = [
  ..."`*_~#>|\\[]()<>!&@:-+=$.,; \t\r\n\u2028\u202e\x1b\0",
  ...[
    "```",
    "~~~",
    "<b>",
    "<!--",
    "@team",
    "#12",
    "GH-3",
    "deadbeef",
    "www.a.org",
    "a.com",
    "https://a.org",
    "a@b.org",
  ],
  ...[":smile:", "&amp;", "[a](b)", "[x]", "1.", "1)", "---", "->", "a", "\x1b[2J", "😀"],
];
const awkward = fc.array(fc.constantFrom(...MARKUP), { maxLength: 10 }).map((parts) => parts.join(""));
const entries = fc.array(
  fc.record({
    addon: fc.option(awkward, { nil: undefined }),
    text: awkward,
    details: fc.array(awkward, { maxLength: 3 }),
  }),
  { minLength: 1, maxLength: 4 },
);
const reports = fc.record({ stack: awkward, deletions: entries, errors: entries }).map(reportWith);

test("no name or value becomes Markdown, HTML, a link or a mention", async () => {
  const property = fc.property(reports, (report) => {
    const tokens = parser.parse(toMarkdown(report), {});
    const count = (type) => tokens.filter((token) => token.type === type).length;
    const all = [...report.errors, ...report.deletions];
    assert.deepEqual(["heading_open", "bullet_list_open", "list_item_open", "paragraph_open", "fence"].map(count), [
      3,
      2,
      all.length,
      all.length,
      all.filter(({ details }) => details.length > 0).length,
    ]);
    for (const { type } of tokens) assert.match(type, /^(heading|bullet_list|list_item|paragraph)_|^(inline|fence)$/);
    for (const { type, content } of tokens.flatMap(({ children }) => children ?? [])) {
      assert.match(type, /^(text|code_inline)$/);
      if (type === "text") assert.doesNotMatch(content, /[@#<>&$`[*_~\\]|\bGH-\d|\bdeadbeef\b|:\w+:|www\.\w+\./);
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 1000 });
});

test("no name or value controls a terminal", async () => {
  const plain = (report) =>
    toTerminal(report)
      .replace(/\p{Cc}\[\d+m/gu, "")
      .replaceAll("\n", "");
  await fc.assert(
    fc.property(reports, (report) => !/[\p{Cc}\p{Cf}]/u.test(plain(report))),
    { seed: 7, numRuns: 200 },
  );
});

test("ordinary words stay prose", () => {
  const operators = [
    { addon: "keelson:operators.a", text: "a in b/c: 1.0.0 (a.v1.0.0) -> 2.0.0. Run `pulumi up`.", details: [] },
  ];
  assert.equal(
    toMarkdown(reportWith({ operators })),
    "### `prod`: Summary.\n\n#### Operators\n- `keelson:operators.a` a in b/c: 1.0.0 (`a.v1.0.0`) → 2.0.0. Run `pulumi up`.\n",
  );
});

const many = (count, text, lines) =>
  Array.from({ length: count }, (_, index) => ({ text: `${text} ${index}`, details: Array(lines).fill("~ ünïcode") }));

test("a long report fits, says that it was cut, and keeps the risks", async () => {
  const sizes = fc.tuple(fc.nat(300), fc.nat(60), fc.integer({ min: MIN_LENGTH, max: 30_000 }));
  const property = fc.property(sizes, ([count, lines, limit]) => {
    const report = reportWith({ deletions: many(3, "Risk", 1), releases: many(count, "Release", lines) });
    const text = toMarkdown(report, limit);
    assert.ok(Buffer.byteLength(text) <= limit);
    assert.equal(text.includes("was cut to fit"), text !== toMarkdown(report));
    assert.match(text, /Risk 0.*Risk 1.*Risk 2/s);
    assert.equal((text.match(/^- Release/gm) ?? []).length + Number(/(\d+) not shown/.exec(text)?.[1] ?? 0), count);
  });
  await fc.assert(property, { seed: 7, numRuns: 30 });
});

test("the least length holds every heading, however long the entries are", () => {
  const huge = many(5, "é`".repeat(2000), 2);
  const sections = Object.fromEntries(Object.keys(SECTIONS).map((section) => [section, huge]));
  const text = toMarkdown(reportWith({ ...sections, stack: "`".repeat(5000) }), MIN_LENGTH);
  assert.ok(Buffer.byteLength(text) <= MIN_LENGTH);
  for (const title of Object.values(SECTIONS)) assert.ok(text.includes(`#### ${title}\n`));
});

import fc from "fast-check";
import { marked } from "marked";
import { expect, test } from "vitest";
import { formatCodeBlock, formatProse } from "../../src/ui/report/markdown-text.ts";

const FRAGMENTS = [
  "`",
  "``",
  " ",
  "a",
  "_",
  "*",
  "(",
  ")",
  '"',
  ",",
  "\\",
  "<b>",
  "[x](y)",
  "@me",
  "#1",
  "www.a.com",
  "\n",
];
const untrustedText = fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 14 }).map((parts) => parts.join(""));

test.each([
  ['Edit src/a.txt, and add a "## Usage" heading', 'Edit `src/a.txt`, and add a "`##` Usage" heading'],
  ["Run `npm run lint -- --fix` (twice).", "Run `npm run lint -- --fix` (twice)."],
  ['Added key(name, suffix="id"); see (lib/key.py).', 'Added `key(name, suffix="id")`; see (`lib/key.py`).'],
  ["161 → 152 errors · 12/60", "161 → 152 errors · 12/60"],
])("code spans exclude punctuation, and existing ones are preserved: %s", (text, expected) => {
  expect(formatProse(text)).toBe(expected);
});

test("any prose renders as plain words and code spans", () => {
  const property = fc.property(untrustedText, (text) => {
    for (const token of marked.Lexer.lexInline(formatProse(text))) {
      if (token.type !== "codespan")
        expect(token).toMatchObject({ type: "text", raw: expect.stringMatching(/^[a (),"]*$/) });
    }
  });
  fc.assert(property, { seed: 7, numRuns: 1000 });
});

test("no text ends its code block", () => {
  const property = fc.property(untrustedText, (text) => {
    expect(marked.lexer(formatCodeBlock(`${text}\n\`\`\`\n# Heading`, "diff")).map(({ type }) => type)).toEqual([
      "code",
    ]);
  });
  fc.assert(property, { seed: 7, numRuns: 300 });
});

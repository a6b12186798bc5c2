import fc from "fast-check";
import { expect, test } from "vitest";
import { createLines, createToolFixture, SECRET } from "./fixture.ts";

test.each([
  ["CRLF", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"],
  ["a line added under CRLF", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
  ["a match that starts at a CRLF", "a\r\nb\r\n", "\nb", "", "a\r\n"],
  ["mixed line endings", "a\r\nb\nc\r\nd\n", "a\nb\nc\n", "b\nc\n", "b\nc\r\nd\n"],
  ["CRLF sent for an LF file", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
  ["a BOM", "\uFEFFa\n", "a", "b", "\uFEFFb\n"],
  ["replacement patterns", "a b", "a", "$& $1 $$ $`", "$& $1 $$ $` b"],
  ["an empty file", "", "", "a\n", "a\n"],
  [
    "spaces for tabs",
    "f {\n\tif a {\n\t\tb\n\t}\n}\n",
    "    if a {\n        b",
    "    if a {\n        if c {\n            b",
    "f {\n\tif a {\n\t\tif c {\n\t\t\tb\n\t}\n}\n",
  ],
  [
    "a dedented quote",
    "class A:\n    def f():\n        a\n",
    "def f():\n    a\n",
    "def f():\n    b\n\ndef g():\n    c\n",
    "class A:\n    def f():\n        b\n\n    def g():\n        c\n",
  ],
  [
    "two spaces for four",
    "def f():\n    a = 1\n",
    "  a=1",
    "  if b:\n    a = 2",
    "def f():\n    if b:\n        a = 2\n",
  ],
  [
    "a quote from the first word",
    "if a:\n    b  \n    c\nd\n",
    "b\n    c",
    "x\n    c\ne",
    "if a:\n    x\n    c\ne\nd\n",
  ],
  ["trailing space under CRLF", "a \r\nb\t\r\nc\r\n", "a\nb\n", "a\nb\nx\n", "a \r\nb\t\r\nx\r\nc\r\n"],
  ["a loosely quoted deletion", "a\n\tb = 1\nc\n", "  b = 1\n", "", "a\nc\n"],
  ["line endings that the file lacks", "a  = 1", "\na = 1\n", "\na = 2\n", "a = 2"],
])("edits with %s", async (_, before, oldText, newText, after) => {
  const fixture = await createToolFixture({ f: before });
  expect((await fixture.edit("f", oldText, newText)).text).toMatch(/^Edited f at line/);
  expect(fixture.readText("f")).toBe(after);
});

test.each([
  ["several matches", "x = 1\ny\nx = 1\n", "x = 1", "x = 2", /2 places \(lines 1, 3\).*replace_all/],
  ["overlapping matches", "aaa", "aa", "b", /2 places/],
  ["several loose matches", "x  = 1\nx =  1\n", "x = 1", "x = 2", /2 places.*whitespace/],
  [
    "a near miss",
    "import os\ntotal = price * count\n",
    "total = price * amount",
    "z",
    /actual text.*\n1\timport os\n2\ttotal = price \* count$/,
  ],
  ["no similar text", "abc\n", "something else", "z", /\n1\tabc$/],
  ["joined words", "not able\n", "notable", "z", /not in the file/],
  ["other nesting", "if a:\n  b\nc\n", "if a:\n  b\n  c", "z", /not in the file/],
  ["pasted line numbers", "a\nb\n", "1\ta\n2\tb", "1\tx\n2\tb", /line numbers that read adds/],
  ["an edit made twice", "value = compute(2)\n", "value = compute(1)", "value = compute(2)", /already/],
  ["an empty old_string", "a", "", "b", /is empty/],
  ["no change", "a", "a", "a", /the same/],
  ["a placeholder", "a\nb\nc\n", "a\nb\nc", "x\n// ... existing code ...", /would be saved/],
  ["a binary file", "a\0b", "a", "c", /binary/],
])("rejects %s", async (_, before, oldText, newText, message) => {
  const fixture = await createToolFixture({ f: before });
  expect(await fixture.edit("f", oldText, newText)).toMatchObject({
    failed: true,
    text: expect.stringMatching(message),
  });
  expect(fixture.readText("f")).toBe(before);
});

test("replaces every match when asked, and returns a diff", async () => {
  const fixture = await createToolFixture({ "d/f": "a\nb\na\n" });
  expect(await fixture.edit(fixture.path("d/f"), "a", "aa", true)).toEqual({
    text: "Edited d/f in 2 places.",
    details: { path: "d/f", diff: "--- a/d/f\n+++ b/d/f\n@@ -1,3 +1,3 @@\n-a\n+aa\n b\n-a\n+aa\n" },
  });
});

test("an edit of a file in an unknown encoding preserves every non-ASCII byte", async () => {
  const comment = Buffer.from([0x2f, 0x2f, 0xbc, 0xc6, 0x95, 0x5c, 0x0d, 0x0a]);
  const fixture = await createToolFixture({ f: Buffer.concat([comment, Buffer.from("rate = 5\r\n")]) });
  const [firstLine] = (await fixture.read("f")).slice(2).split("\n");
  await fixture.edit("f", `${firstLine}\nrate = 5`, `${firstLine}\nrate = 6\ntax = 1`);
  for (const result of [
    await fixture.edit("f", "rate", "é"),
    await fixture.edit("f", "\\", "/"),
    await fixture.write("f", "rate = 7\n"),
  ]) {
    expect(result).toMatchObject({ failed: true, text: expect.stringMatching(/not UTF-8/) });
  }
  expect(fixture.readBytes("f")).toEqual(Buffer.concat([comment, Buffer.from("rate = 6\r\ntax = 1\r\n")]));
});

test("an invented old_string shows the code around a name that it uses", async () => {
  const fixture = await createToolFixture({
    f: `${createLines(300)}def compute_total(rows):\n    return sum(rows) - 1\n`,
  });
  const result = await fixture.edit("f", "value = helpers.compute_total(basket, tax_rate, shipping, coupons)", "x");
  expect(result).toMatchObject({
    errorKind: "mismatch",
    text: expect.stringContaining("302\t    return sum(rows) - 1"),
  });
  expect(result.text.length).toBeLessThan(500);
});

test("decodes doubly escaped strings only if the file confirms it", async () => {
  const fixture = await createToolFixture({ f: 'a = "x\\ny"\nb = 1\n' });
  await fixture.edit("f", 'a = \\"x\\\\ny\\"\\nb = 1', 'a = \\"x\\\\nz\\"\\nb = 2');
  await fixture.edit("f", "x\\nz", "x\\nw");
  expect(fixture.readText("f")).toBe('a = "x\\nw"\nb = 2\n');
  expect((await fixture.edit("f", "b = 2", "if c:\\n    b = 3")).text).toMatch(/literal backslash-n/);
});

test("rejects a file that changed since it was read, and shows its current text", async () => {
  const fixture = await createToolFixture({ f: "a b\n" });
  await fixture.read("f");
  fixture.writeFile("f", "a c\n");
  expect((await fixture.edit("f", "a", "x")).text).toMatch(/has changed.*\n1\ta c$/);
  await fixture.edit("f", "a", "x");
  await fixture.edit("f", "c", "y");
  expect(fixture.readText("f")).toBe("x y\n");
});

test("edits around a secret, and keeps it out of the diff", async () => {
  const fixture = await createToolFixture({ f: `a=1\r\nkey=${SECRET}\r\nb=1\r\nagain ${SECRET} c=1\r\n` });
  const result = await fixture.edit("f", "=1", "=22", true);
  expect(fixture.readText("f")).toBe(`a=22\r\nkey=${SECRET}\r\nb=22\r\nagain ${SECRET} c=22\r\n`);
  expect(JSON.stringify(result)).not.toContain(SECRET);
});

test("returns the same error for a correct and an incorrect guess at a secret, and never writes a placeholder", async () => {
  const fixture = await createToolFixture({ f: `key=${SECRET}\n` });
  expect(await fixture.edit("f", `key=${SECRET.slice(0, 3)}`, "x")).toEqual(await fixture.edit("f", "key=000", "x"));
  const line = (await fixture.read("f")).slice(2);
  for (const [oldText, newText] of [
    [line, `${line} # note`],
    [line, "key="],
    ["key=", `${line}\nkey=`],
  ] as const) {
    expect((await fixture.edit("f", oldText, newText)).text).toMatch(/redacted secret/);
  }
  expect(fixture.readText("f")).toBe(`key=${SECRET}\n`);
});

test("an edit changes no byte outside its match", async () => {
  const fixture = await createToolFixture();
  const text = (...parts: string[]) =>
    fc.array(fc.constantFrom(...parts), { maxLength: 12 }).map((all) => all.join(""));
  const around = text("a", "é", " ", "\t", "\n", "\r\n", "\r", "$&", ` ${SECRET} `);
  const inside = text("b", " ", "\t", "\n", "\r\n", "$&", "$1", "\\");
  const style = fc.constantFrom<[BufferEncoding, string]>(["utf8", ""], ["utf8", "\uFEFF"], ["utf16le", "\uFEFF"]);
  await fc.assert(
    fc.asyncProperty(around, inside, inside, around, style, async (head, oldText, newText, tail, [encoding, bom]) => {
      const [prefix, suffix] = [Buffer.from(bom + head, encoding), Buffer.from(tail, encoding)];
      fixture.writeFile("f", Buffer.concat([prefix, Buffer.from(`<${oldText}>`, encoding), suffix]));
      expect((await fixture.edit("f", `<${oldText.replaceAll("\r", "")}>`, `(${newText})`)).failed).toBeUndefined();
      const after = fixture.readBytes("f");
      const end = after.length - suffix.length;
      expect([after.subarray(0, prefix.length), after.subarray(end)]).toEqual([prefix, suffix]);
      expect(after.toString(encoding, prefix.length, end).replaceAll("\r", "")).toBe(
        `(${newText.replaceAll("\r", "")})`,
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a match that differs in whitespace changes only the matched lines", async () => {
  const fixture = await createToolFixture();
  const indent = fc.constantFrom("", "  ", "    ", "\t", "\t\t");
  const end = fc.constantFrom("\n", "\r\n");
  const lines = fc.array(fc.tuple(indent, fc.constantFrom("", "a", "b c "), end)).map((all) => all.flat().join(""));
  await fc.assert(
    fc.asyncProperty(lines, indent, indent, end, lines, async (head, actual, quoted, eol, tail) => {
      fixture.writeFile("f", `${head}${actual}x = 1${eol}${tail}`);
      await fixture.edit("f", `${quoted}x=1`, `${quoted}x = 2\n${quoted}y`);
      expect(fixture.readText("f")).toBe(`${head}${actual}x = 2${eol}${actual}y${eol}${tail}`);
    }),
    { seed: 2, numRuns: 200 },
  );
});

import { chmodSync, existsSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createLines, createToolFixture, SECRET } from "./fixture.ts";

test("creates directories, calls beforeWrite first, and treats written files as read", async () => {
  const notifications: [string, boolean][] = [];
  const fixture = await createToolFixture(
    {},
    { beforeWrite: (path) => void notifications.push([path, existsSync(fixture.path(path))]) },
  );
  expect((await fixture.write("a/b/c.txt", "one\n")).details?.diff).toContain("+one");
  await fixture.write("a/b/c.txt", "two\n");
  expect(fixture.readText("a/b/c.txt")).toBe("two\n");
  expect(notifications).toEqual([
    ["a/b/c.txt", false],
    ["a/b/c.txt", true],
  ]);
  expect(readdirSync(fixture.path("a/b"))).toEqual(["c.txt"]);
});

test("overwrites only what was seen in full, over any number of reads and edits", async () => {
  const fixture = await createToolFixture({ f: createLines(30), empty: "" });
  expect((await fixture.write("empty", "x")).failed).toBeUndefined();
  await fixture.read("f", { limit: 10 });
  await fixture.read("f", { offset: 21 });
  await fixture.edit("f", "line 2\n", "line 2\nnew\n");
  expect((await fixture.write("f", "x")).text).toMatch(/not seen lines 12-21.*\n12\tline 11\n/);
  await fixture.write("f", "x");
  expect(fixture.readText("f")).toBe("x");
  fixture.writeFile("f", "y");
  expect((await fixture.write("f", "z")).text).toMatch(/has changed/);
});

test("a truncated line does not count as read", async () => {
  const fixture = await createToolFixture({ f: "x".repeat(9000) });
  await fixture.read("f");
  expect((await fixture.write("f", "y")).failed).toBe(true);
});

test("keeps mode, link, BOM and line endings", async () => {
  const fixture = await createToolFixture({ real: "\uFEFFa\r\nb\r\n" });
  chmodSync(fixture.path("real"), 0o751);
  symlinkSync("real", fixture.path("link"));
  await fixture.read("real");
  await fixture.write("link", "x\ny\nz\n");
  expect(fixture.readText("real")).toBe("\uFEFFx\r\ny\r\nz\r\n");
  expect(statSync(fixture.path("real")).mode & 0o777).toBe(0o751);
  expect(lstatSync(fixture.path("link")).isSymbolicLink()).toBe(true);
});

test.each([
  "# ... rest unchanged",
  "// ... existing code ...",
  "/* rest of the file remains the same */",
  "<!-- other sections unchanged -->",
  "# rest of the code here",
  "    // ... other methods ...",
  "... (remaining lines omitted for brevity)",
  "[Everything else stays the same]",
  "# ... (rest of the file is unchanged) ...",
  "# Keep existing functions",
  "<!-- existing content here -->",
])("rejects a rewrite that says %s", async (line) => {
  const fixture = await createToolFixture({ f: createLines(20) });
  await fixture.read("f");
  expect((await fixture.write("f", `line one\n${line}\n`)).text).toMatch(/would be saved/);
  expect(fixture.readText("f")).toBe(createLines(20));
});

test.each([
  "# The rest of the code assumes UTF-8",
  "const { a, ...rest } = b;",
  "  ...rest,",
  "  ...existing.data,",
  "    ...",
  'print("rest unchanged")',
  "// Leaves other fields unchanged when the id is new",
  "Existing tests",
])("accepts a rewrite that contains %s", async (line) => {
  const fixture = await createToolFixture({ f: createLines(20) });
  await fixture.read("f");
  await fixture.write("f", `${line}\n`);
  expect(fixture.readText("f")).toBe(`${line}\n`);
});

test("rejects pasted line numbers, a redaction placeholder, and the loss of a secret", async () => {
  const fixture = await createToolFixture({ f: "a\nb\n", conf: `key=${SECRET}\n` });
  expect((await fixture.write("f", await fixture.read("f"))).text).toMatch(/line numbers/);
  expect((await fixture.write("copy", await fixture.read("conf"))).text).toMatch(/placeholder/);
  expect((await fixture.write("conf", "key=\n")).text).toMatch(/redacted secret/);
  expect(fixture.readText("conf")).toContain(SECRET);
});

test("reports why a file is protected, also through a symlink, and stays inside the workspace", async () => {
  const getWriteDenial = (path: string) => (path === "check.py" ? "It is part of the check." : undefined);
  const fixture = await createToolFixture({ "check.py": "a" }, { getWriteDenial, access: { readOnly: ["check.py"] } });
  symlinkSync("check.py", fixture.path("alias"));
  symlinkSync(fixture.parentDirectory, fixture.path("out"));
  for (const path of ["./check.py", fixture.path("check.py"), "alias"]) {
    expect((await fixture.edit(path, "a", "b")).text).toBe("It is part of the check.");
  }
  for (const path of ["../x", "out/x", ".git/config"]) expect((await fixture.write(path, "b")).failed).toBe(true);
  expect(existsSync(join(fixture.parentDirectory, "x"))).toBe(false);
});

test("explains paths that cannot be files", async () => {
  const fixture = await createToolFixture({ "d/f": "a" });
  for (const path of ["d", "new/", "d/f/g", "n".repeat(300), "a\0b", ""]) {
    expect((await fixture.write(path, "x")).failed).toBe(true);
  }
  expect(readdirSync(fixture.path("."))).toEqual(["d"]);
});

test("warns about invalid JSON, but writes it", async () => {
  const fixture = await createToolFixture({ "tsconfig.json": '// why\n{"a": 1}' });
  expect((await fixture.write("a.json", '{"a": 1,}')).text).toMatch(/not valid JSON/);
  expect(fixture.readText("a.json")).toBe('{"a": 1,}');
  expect((await fixture.edit("a.json", ",", "")).text).not.toMatch(/Warning/);
  expect((await fixture.edit("tsconfig.json", "1", "2")).text).not.toMatch(/Warning/);
});

test("the error for an unread file shows it, so that the next write succeeds", async () => {
  const fixture = await createToolFixture({ f: "a\nb\n" });
  expect(await fixture.write("f", "x")).toMatchObject({
    errorKind: "unread",
    text: expect.stringMatching(/have not read it.*\n1\ta\n2\tb$/),
  });
  await fixture.write("f", "a\nx\n");
  expect(fixture.readText("f")).toBe("a\nx\n");
});

test("doubly escaped line breaks are decoded in a rewrite, and rejected in a new file", async () => {
  const fixture = await createToolFixture({ f: "a\nb\n" });
  await fixture.read("f");
  await fixture.write("f", 'a\\nprint(\\"x\\\\n\\")\\n');
  expect(fixture.readText("f")).toBe('a\nprint("x\\n")\n');
  expect((await fixture.write("new", "def f():\\n    pass")).text).toMatch(/literal backslash-n/);
});

test.each(['print("a\\n\\n b\\n")', '{"text": "a\\n b"}', "C:\\new\\notes", "\\newcommand{\\nl}{x}"])(
  "writes the single line %s unchanged",
  async (content) => {
    const fixture = await createToolFixture();
    await fixture.write("f", content);
    expect(fixture.readText("f")).toBe(content);
  },
);

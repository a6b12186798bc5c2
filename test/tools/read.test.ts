import { execFileSync } from "node:child_process";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { MAX_FILE_BYTES } from "../../src/tools/text-file.ts";
import { createLines, createToolFixture, SECRET } from "./fixture.ts";

test("numbers lines the same however the file was saved", async () => {
  const fixture = await createToolFixture({
    lf: "é\nb\n",
    crlf: "\uFEFFé\r\nb",
    wide: Buffer.from("\uFEFFé\r\nb\r\n", "utf16le"),
  });
  for (const name of ["lf", "crlf", fixture.path("wide")]) expect(await fixture.read(name)).toBe("1\té\n2\tb");
});

test("reads ranges, given as numbers or strings", async () => {
  const fixture = await createToolFixture({ f: createLines(9) });
  expect(await fixture.read("f", { offset: "3", limit: "1" })).toBe(
    "3\tline 3\n[Lines 3-3 of 9. Read on with offset 4.]",
  );
  expect(await fixture.read("f", { offset: -1 })).toBe("9\tline 9\n[Lines 9-9 of 9.]");
  expect(await fixture.read("f", { offset: 10 })).toMatch(/past the end: there are 9 lines/);
});

test("pages fit, and following their footers yields every line once", async () => {
  const fixture = await createToolFixture({ f: createLines(500) });
  let all = "";
  for (let offset: string | undefined = "1"; offset; ) {
    const page = await fixture.read("f", { offset }, 600);
    expect(page.length).toBeLessThanOrEqual(600);
    all += page.replace(/^\d+\t|^\[.*/gm, "");
    offset = /offset (\d+)/.exec(page)?.[1];
  }
  expect(all).toBe(createLines(500));
});

test("reads into a huge file and a huge line", async () => {
  const fixture = await createToolFixture({
    big: `${"a line of a log\n".repeat(1_200_000)}last\n`,
    wide: "x".repeat(17 * 2 ** 20),
  });
  expect(await fixture.read("big", { offset: 1_200_001 })).toMatch(/^1200001\tlast\n/);
  expect(await fixture.read("big", { offset: 1_200_002 })).toMatch(/past the end/);
  expect((await fixture.edit("big", "last", "x")).text).toMatch(/too large/);
  const page = await fixture.read("wide");
  expect(page).toMatch(/too long to show in full/);
  expect(page.length).toBeLessThanOrEqual(4000);
});

test("identifies paths that are not text files, and suggests similar paths", async () => {
  const fixture = await createToolFixture({ "src/cart.py": "", "a.bin": Buffer.from([1, 0, 2]) });
  execFileSync("mkfifo", [fixture.path("pipe")]);
  expect(await fixture.read(".")).toBe("a.bin\npipe\nsrc/");
  expect(await fixture.read("src/cart.py")).toMatch(/Empty/);
  expect(await fixture.read("a.bin")).toMatch(/binary file \(3 bytes\)/);
  expect(await fixture.read("pipe")).toMatch(/a pipe/);
  expect((await fixture.call("grep", { pattern: "a", path: "pipe" })).text).toMatch(/a pipe/);
  for (const name of ["cart.py", "src/crat.py", "src/cart.js"])
    expect(await fixture.read(name)).toMatch(/mean src\/cart.py\?/);
});

const PROJECT = {
  ".gitignore": "out/\nnode_modules/\n",
  ".git/config": "needle",
  ".github/ci.yml": "needle",
  "node_modules/dep/index.js": "needle",
  "out/made.js": "needle\nonly here",
  "src/a.js": "one\r\nneedle(1)\r\n",
  "src/[id]/b.ts": "-needle",
};

test.each([
  ["*.js", "src/a.js"],
  ["**/*.{ts,yml}", ".github/ci.yml\nsrc/[id]/b.ts"],
  ["./src/*", "src/a.js"],
  ["src", "src/[id]/b.ts\nsrc/a.js"],
  ["src/[id]/b.ts", "src/[id]/b.ts"],
  ["b.ts", "src/[id]/b.ts"],
  ["made.*", "out/made.js"],
  ["node_modules/dep/*.js", "node_modules/dep/index.js"],
])("glob %s", async (pattern, expected) => {
  const fixture = await createToolFixture(PROJECT);
  expect((await fixture.call("glob", { pattern })).text).toBe(expected);
});

test.each([
  [{ pattern: "needle" }, ".github/ci.yml:1:needle\nsrc/[id]/b.ts:1:-needle\nsrc/a.js:2:needle(1)"],
  [{ pattern: "needle", glob: "*.js" }, "src/a.js:2:needle(1)"],
  [{ pattern: "^one$", path: "src/a.js" }, "src/a.js:1:one"],
  [{ pattern: "-needle" }, "src/[id]/b.ts:1:-needle"],
  [{ pattern: "only here" }, "out/made.js:2:only here"],
  [{ pattern: "needle(" }, expect.stringMatching(/plain text.*\nsrc\/a.js:2:needle\(1\)$/)],
  [{ pattern: "absent" }, expect.stringMatching(/^No matches/)],
])("grep %j", async (args, expected) => {
  const fixture = await createToolFixture(PROJECT);
  expect((await fixture.call("grep", args)).text).toEqual(expected);
});

test("search results are bounded, and truncating a line reveals no secret", async () => {
  const fixture = await createToolFixture({
    a: `line ${"x".repeat(280)} ${SECRET} ${"x".repeat(9000)}`,
    f: createLines(50_000),
  });
  const { text } = await fixture.call("grep", { pattern: "line" }, 1000);
  expect(text.length).toBeLessThanOrEqual(1000);
  expect(text).toMatch(/Narrow the search/);
  expect(text).not.toContain(SECRET.slice(0, 6));
});

test("no tool shows hidden or secret paths, or follows a symlink out of the workspace", async () => {
  const fixture = await createToolFixture(
    { "held/check.py": "needle", "state/log": "needle", a: "needle" },
    { access: { hidden: ["held"] } },
  );
  writeFileSync(join(fixture.parentDirectory, "far.txt"), "needle");
  symlinkSync(fixture.parentDirectory, fixture.path("out"));
  symlinkSync("held/check.py", fixture.path("alias"));
  expect((await fixture.call("grep", { pattern: "needle" })).text).toBe("a:1:needle");
  expect((await fixture.call("glob", { pattern: `${fixture.path(".")}/**` })).text).toBe("a");
  expect(await fixture.read(".")).toBe("a");
  expect(await fixture.read("check.py")).not.toContain("held");
  for (const path of ["held/check.py", "alias", "state/log", "out/far.txt"]) {
    expect((await fixture.call("read", { path })).failed).toBe(true);
    expect((await fixture.call("grep", { pattern: "needle", path })).failed).toBe(true);
  }
});

test("the seven specifications fit in 2,000 bytes", async () => {
  const { tools } = await createToolFixture();
  const specs = Object.values(tools).map(({ name, description, schema }) => {
    const { $schema: _, additionalProperties: __, ...parameters } = z.toJSONSchema(schema);
    return { type: "function", function: { name, description, parameters } };
  });
  expect(JSON.stringify(specs).length).toBeLessThan(2000);
});

test("no line of a private key is shown, and the text after it can be edited", async () => {
  const body = `${"Ab3".repeat(21)}\n`.repeat(3);
  const key = `-----BEGIN PRIVATE KEY-----\n${body}-----END PRIVATE KEY-----\n`;
  const fixture = await createToolFixture({ f: `${key}port=1\n` });
  expect(await fixture.read("f", { offset: 2 })).not.toContain("Ab3");
  expect((await fixture.call("grep", { pattern: "Ab3|port" })).text).toBe("f:6:port=1");
  await fixture.edit("f", "port=1", "port=2");
  expect(fixture.readText("f")).toBe(`${key}port=2\n`);

  const huge = await createToolFixture({ f: `${"x".repeat(MAX_FILE_BYTES)}\n${key}` });
  expect(await huge.read("f", { offset: 3 })).not.toContain("Ab3");
  expect((await huge.call("grep", { pattern: "Ab3" })).text).not.toContain("Ab3");
});

test("grep shows the text around a match in a long line, but never part of a secret", async () => {
  const filler = "é();".repeat(20_000);
  const fixture = await createToolFixture({ f: `a\n${filler}key=${SECRET};api="/v1/orders";${filler}\n` });
  const { text } = await fixture.call("grep", { pattern: "api=" });
  expect(text).toMatch(/^f:2:….*key=.*api="\/v1\/orders".*…$/);
  expect(text).not.toContain(SECRET.slice(-6));
  expect((await fixture.call("grep", { pattern: SECRET.slice(8) })).text).toMatch(/^No matches/);
});

test("lists existing files if no name is similar to a missing path", async () => {
  const fixture = await createToolFixture({ "src/cart.py": "" });
  expect(await fixture.edit("solution.py", "a", "b")).toMatchObject({
    errorKind: "missing",
    text: expect.stringContaining("Existing files: src/cart.py."),
  });
});

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { acceptWholeFile, extractCodeBlocks, mergeDefinitions } from "../../src/workers/direct/splice.ts";
import { formatCodeBlock } from "../../src/workers/localization/excerpts.ts";
import { parseDiagnostics, parseFirstFailure } from "../../src/workers/localization/failure-output.ts";
import { parseDocument } from "../../src/workers/localization/working-files.ts";
import { WorkerHistory } from "../../src/workers/selection.ts";

const merge = async (path, text, code) => mergeDefinitions(await parseDocument(path, text), code);

test.each([
  ["a.go", "package a\n\n// F adds.\nfunc F() int {\n\t// one\n\treturn 1\n}\n", "func F() int {\n\treturn 2\n}"],
  ["a.rs", "/// Adds.\nfn f() -> i32 {\n    // one\n    1\n}\n", "fn f() -> i32 {\n    2\n}"],
  ["a.ts", "/** Adds. */\nexport function f() {\n  return 1;\n}\n", "// Fixed\nexport function f() {\n  return 2;\n}"],
  ["a.py", 'class A:\n    def f(self):\n        """Adds."""\n        return 1\n', "def f(self):\n    return 2"],
])("a definition in %s is replaced, and its comments stay", async (path, text, code) => {
  expect(await merge(path, text, code)).toBe(text.replace("1", "2"));
});

test("a new import goes to the top, and a new function before the script's entry point", async () => {
  const merged = await merge("a.py", '"""Doc."""\ndef f():\n    pass\nf()\n', "import re\ndef g():\n    pass");
  expect(merged).toBe('"""Doc."""\nimport re\ndef f():\n    pass\n\n\ndef g():\n    pass\nf()\n');
});

test("a merge yields the generated code, and every original comment in order", async () => {
  const line = fc.oneof(
    fc.nat(5).map((number) => `    x = ${number}`),
    fc.nat(99).map((number) => `    # note ${number}`),
    fc.constant(""),
  );
  const source = fc.array(line).map((lines) => ["def f():", '    """Doc."""', ...lines, "    return x", ""].join("\n"));
  const property = fc.asyncProperty(source, source, async (original, generated) => {
    const merged = await merge("a.py", original, generated);
    expect(merged.match(/x = \d/g)).toEqual(generated.match(/x = \d/g));
    expect(merged.match(/#.*/g)).toEqual(original.match(/#.*/g));
    expect(merged).toMatch(/^def f\(\):\n {4}"""Doc."""\n/);
    expect(await merge("a.py", original, original)).toBe(original);
  });
  await fc.assert(property, { seed: 17 });
});

test.each([
  ["an excerpt", "LIMIT = 75"],
  ["another file", "LIMIT = 75\nprint(1)\nprint(2)"],
  ["a placeholder", "LIMIT = 75\nRATE = 23\n# ... rest of the file unchanged"],
])("%s does not replace a whole file", async (_name, text) => {
  expect(acceptWholeFile(await parseDocument("a.cfg", "LIMIT = 100\nRATE = 23\nNAME = 1\n"), text)).toBeUndefined();
});

test("any text round-trips through a code block", () => {
  const text = fc.array(fc.constantFrom("`", "```", "\n", "a", " ", "~~~")).map((parts) => `${parts.join("")}.`);
  const property = fc.property(text, (body) => {
    expect(extractCodeBlocks(`Here:\n${formatCodeBlock("a.md", body)}\nDone.`)).toEqual([`${body}\n`]);
  });
  fc.assert(property, { seed: 11 });
});

test.each([
  [
    "pytest",
    "== FAILURES ==\n___ test_a ___\n>   assert f() == 2\nE   assert 1 == 2\n\nt.py:4: AssertionError\n___ test_b ___\nE   other",
    "assert 1 == 2",
    "t.py",
  ],
  [
    "Mocha",
    "  1 failing\n\n  1) f\n       adds:\n     AssertionError [ERR_ASSERTION]: 1 == 2\n      at Context.<anonymous> (t.js:4:12)",
    "AssertionError [ERR_ASSERTION]: 1 == 2",
    "t.js",
  ],
  ["TAP", "not ok 1 - f\n  error: |-\n    1 !== 2\n  code: 'ERR'\n  stack: |-\n    f (t.mjs:4:3)", "1 !== 2", "t.mjs"],
  ["go test", "--- FAIL: TestF (0.00s)\n    t.go:4: got 1\nFAIL", "--- FAIL: TestF (0.00s)\nt.go:4: got 1", "t.go"],
])("the first failure is extracted from %s output", (_runner, output, message, path) => {
  expect(parseFirstFailure(`banner\n${output}`)).toEqual({ message, frames: [{ path, lineIndex: 3 }] });
});

test.each(["a.ts:4:1: unused x", "a.ts(4,1): unused x", "unused x\n --> a.ts:4:1", "a.ts\n  4:1  error unused x"])(
  "a diagnostic is parsed from %j",
  (output) => {
    expect(parseDiagnostics(output)).toEqual([
      { path: "a.ts", lineIndex: 3, message: expect.stringMatching(/unused x$/) },
    ]);
  },
);

test("the worker with more accepted items per second replaces the default, for that model only", () => {
  const home = mkdtempSync(join(tmpdir(), "pawl-history-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const model = { name: "m", provider: "llama-server", window: 8192, parameterCount: 4e9, supportsPrefill: true };
  const selections = Array.from({ length: 4 }, () => {
    const history = new WorkerHistory(home);
    const selected = history.selectWorker(model);
    history.recordAttempt(model, "direct", false, 60_000);
    history.recordAttempt(model, "tools", true, 60_000);
    return selected;
  });
  expect([selections[0], selections[1], selections[3]]).toEqual(["direct", "direct", "tools"]);
  expect(new WorkerHistory(home).selectWorker({ ...model, name: "other" })).toBe("direct");
});

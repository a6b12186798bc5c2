import { expect, test } from "vitest";
import { countProblems, getFirstDiagnostics } from "../../src/core/diagnostics.ts";
import { compareFailures, computeScore } from "../../src/state/score.ts";

const createFailure = (output, fields = {}) => ({
  check: { run: "lint" },
  outcome: "failed",
  output,
  problems: countProblems(output),
  ms: 1,
  ...fields,
});

test.each([
  ["mypy", 'a.py:3: error: Name "x"  [name-defined]\nFound 161 errors in 9 files (checked 12 source files)', 161],
  ["Ruff", "F401 unused\n --> a.py:1:8\nFound 7 errors.\n[*] 3 fixable with the `--fix` option.", 7],
  [
    "ESLint",
    "  1:1  error  x  no-undef\n✖ 12 problems (3 errors, 9 warnings)\n  2 errors and 0 warnings potentially fixable",
    12,
  ],
  ["tsc", "a.ts(1,7): error TS2322: Type 'x'\na.ts(2,7): error TS2554: Expected 2 arguments", 2],
  ["Flake8", "a.py:1:1: F401 unused\na.py:9:80: E501 line too long (88 > 79 characters)\nb.py:2:1: E302 x", 3],
  ["GCC, without its notes", "a.c:1:5: error: x\na.c:1:5: note: y\na.c:7:1: warning: z", 2],
  ["Pyright", "4 errors, 2 warnings, 0 informations", 6],
  ["rustc", "error: could not compile `app` (lib) due to 5 previous errors", 5],
  ["Black", "Oh no!\n3 files would be reformatted, 8 files would be left unchanged.", 3],
  ["a labelled count", "checking\nErrors: 14", 14],
  ["a fraction of successes", "12/30 passed", 18],
  ["a fraction of failures", "12 of 30 cases failed", 12],
  ["coverage", "FAIL Required test coverage of 90% not reached. Total coverage: 72.50%", 17.5],
  ["accuracy", "accuracy 81%", 19],
  ["failure lines", "FAIL a\nok b\nFAIL c", 2],
  ["a progress indicator", "...F   [100%]", undefined],
  ["a date", "done on 12/30/2026", undefined],
])("the problem count in the output of %s", (_name, output, count) => {
  expect(countProblems(output)?.count).toBe(count);
});

test("fewer problems rank higher, unless the tool stopped early", () => {
  const outputs = [
    "Killed",
    "Found 1 error in 1 file (errors prevented further checking)",
    "Found 161 errors",
    "Found 152 errors",
    "Found 1 error",
  ];
  const scores = outputs.map((output) => computeScore([createFailure(output)]));
  expect(scores).toEqual(scores.toSorted((left, right) => left - right));
  expect(new Set(scores).size).toBe(outputs.length);
});

test("a change is reported for a visible check only", () => {
  const [before, after] = ["Found 161 errors", "Found 152 errors"].map((output) => createFailure(output));
  expect(compareFailures(before, after)).toEqual({ from: 161, to: 152, unit: "errors" });
  const check = { run: "lint", hidden: true };
  expect(compareFailures({ ...before, check }, { ...after, check })).toBeUndefined();
});

test("a long list is cut to its first diagnostics, with their context lines", () => {
  const output = Array.from({ length: 50 }, (_, index) => `a.py:${index}: error: bad\n  code ${index}`).join("\n");
  expect(getFirstDiagnostics(output, 2, 1000)).toBe("a.py:0: error: bad\n  code 0\na.py:1: error: bad\n  code 1");
  expect(getFirstDiagnostics(output, 2, 30)).toBe("a.py:0: error: bad\n  code 0");
  expect(getFirstDiagnostics(output, 50, 1000)).toBeUndefined();
});

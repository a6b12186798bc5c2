import { spawnSync } from "node:child_process";
import { relative, resolve } from "node:path";
import { expect, test } from "vitest";
import { diagnoseCheck } from "../../src/workers/planner/diagnosis.ts";
import { Fixture } from "../support/fixture.ts";

const USER_FILES = {
  "shop.py": "def total():\n    return undefined_name\n",
  "shop.mjs": "export const total = () => undefinedName;\n",
  "build.sh": "nosuchtool\n",
};
const tasks = "Write vat.py, vat.mjs and count.sh. Add gross() to the shop, and fix total(). Use pandas if it helps.";

/** Runs the command with `source` as the checker, and diagnoses its output. */
function diagnose(run, source = "") {
  const fixture = new Fixture();
  fixture.writeFiles({
    ...USER_FILES,
    "checks/c.py": source,
    "checks/c.mjs": source,
    "checks/c.sh": source,
    "c.cjs": source,
  });
  const env = { PATH: process.env.PATH };
  const { status, stdout } = spawnSync("bash", ["-c", `exec 2>&1; ${run}`], {
    cwd: fixture.dir,
    env,
    encoding: "utf8",
  });
  expect(status).not.toBe(0);
  const isUserFile = (path) => relative(fixture.dir, resolve(fixture.dir, path)) in USER_FILES;
  return diagnoseCheck(
    { check: { run }, outcome: "failed", output: stdout, exitCode: status, ms: 0 },
    { tasks, isUserFile, scripts: source, pythonRoot: "." },
  );
}

const [PY, JS, SH] = ["PYTHONPATH=. python3 -S checks/c.py", "node checks/c.mjs", "sh checks/c.sh"];
const isPythonMissing = spawnSync("python3", ["-V"]).status !== 0;

test
  .skipIf(isPythonMissing)
  .each([
    ["test -f out.txt"],
    ["grep -q x out.txt"],
    ["wc -l < out.txt"],
    ["./count.sh"],
    ["sh count.sh"],
    ["python3 vat.py"],
    ["node vat.mjs"],
    ["bash build.sh"],
    ["./build.sh"],
    ["python3 -c 'import vat'"],
    [SH, "wc -l < out.txt"],
    [SH, "./count.sh"],
    [PY, "from vat import net"],
    [PY, "from shop import gross"],
    [PY, "from shop import *; gross()"],
    [PY, "import shop; shop.gross()"],
    [PY, "import shop; shop.total()"],
    [PY, "open('out.txt')"],
    [PY, "import shop; vars(shop)['rates']"],
    [JS, "import * as shop from '../shop.mjs'; for (const name of ['gross']) shop[name]()"],
    [PY, "assert 1 == 2, 'wrong sum'"],
    [PY, "import sys; sys.exit('ValueError is not raised for a negative rate')"],
    [PY, "import unittest\nclass T(unittest.TestCase):\n  def test(self): import vat\nunittest.main()"],
    [JS, "import '../vat.mjs'"],
    [JS, "import { gross } from '../shop.mjs'"],
    [JS, "import * as shop from '../shop.mjs'; shop.gross()"],
    [JS, "import { total } from '../shop.mjs'; total()"],
    [JS, "import fs from 'node:fs'; fs.readFileSync('out.txt')"],
    [JS, "import assert from 'node:assert'; assert.equal(1, 2)"],
    [
      "node --test checks/c.mjs",
      "import assert from 'node:assert'; import t from 'node:test'; t('x', () => assert.ok(0))",
    ],
  ])("%s (%s) fails because the work is missing", (run, source) => {
  expect(diagnose(run, source)).toBeUndefined();
});

test.skipIf(isPythonMissing).each([
  ["nosuchtool x", "", /nosuchtool is not installed/],
  [SH, "nosuchtool x || exit 1", /nosuchtool is not installed/],
  ["python3 checks/other.py", "", /does not exist/],
  ["node checks/other.mjs", "", /does not exist/],
  ["sh checks/other.sh", "", /does not exist/],
  ["nosuchtool 2>/dev/null", "", /is not installed/],
  ["python3 -S checks/c.py", "import vat", /PYTHONPATH/],
  ["./verify.sh", "", /does not exist/],
  ["bash -c 'if then'", "", /syntax error/],
  ["grep --nosuchflag x shop.py", "", /unrecognized option/],
  [SH, "set -u; echo $typo", /broken/],
  ["python3 -c 'def ('", "", /SyntaxError/],
  ["node -e 'let ('", "", /Error/],
  ["python3 -S -m pytest", "", /pytest is not installed/],
  [PY, "import pandas", /pandas is not installed/],
  [PY, "import nosuchlib", /nosuchlib is not installed/],
  [PY, "sys.exit(1)", /NameError/],
  [PY, "from shop import total; gross()", /NameError/],
  [PY, "import sys; sys.argv[1]", /IndexError/],
  [PY, "1 / 0", /ZeroDivisionError/],
  [PY, "'a' + 1", /TypeError/],
  [PY, "import os; os.path.exist('x')", /AttributeError/],
  [PY, "raise RuntimeError('boom')", /RuntimeError/],
  [PY, "import unittest\nclass T(unittest.TestCase):\n  def test(self): typo\nunittest.main()", /NameError/],
  [JS, "import 'nosuchlib'", /nosuchlib is not installed/],
  [JS, "require('fs')", /ReferenceError/],
  [JS, "import { readFileSink } from 'node:fs'", /SyntaxError/],
  ["node c.cjs", "require('fs').readFileSink('x')", /TypeError/],
  ["node --test checks/c.mjs", "import t from 'node:test'; t('x', () => typo())", /ReferenceError/],
])("%s (%s) is broken", (run, source, message) => {
  expect(diagnose(run, source)).toMatch(message);
});

test.each([
  ["PYTHONPATH=. python3 checks/c.py", "No module named 'shop'", /PYTHONPATH=src/],
  ["PYTHONPATH=src python3 checks/c.py", "No module named 'shop.vat'", undefined],
  ["python3 checks/c.py", "No module named shop.__main__", undefined],
])("in a src layout, %s with %s", (run, output, message) => {
  const context = { tasks, scripts: "", pythonRoot: "src", isUserFile: (path) => path === "src/shop/__init__.py" };
  const error = diagnoseCheck({ check: { run }, outcome: "failed", output, exitCode: 1, ms: 0 }, context);
  expect(error).toEqual(message && expect.stringMatching(message));
});

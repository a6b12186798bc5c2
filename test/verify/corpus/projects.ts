// One small project for each runner. In each, `add` subtracts; `fix` is a valid solution.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";

// A version manager's shim for Python takes longer to start than Python does.
const python = spawnSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).stdout?.trim();
if (python && !python.startsWith("/usr/")) process.env.PATH = `${dirname(python)}:${process.env.PATH}`;

// Nor should the machine's own plugins be loaded.
process.env.PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1";

export const toJson = (value) => JSON.stringify(value, null, 2);
export const CRATE = '[package]\nname = "slug"\nversion = "0.1.0"\nedition = "2021"\n';

export const appendFile = (path, text) => `cat >> ${path} <<'END'\n${text}\nEND\n`;
export const writeFile = (path, text) => `mkdir -p "$(dirname '${path}')" && cat > '${path}' <<'END'\n${text}\nEND\n`;
export const writeProgram = (path, text) => `${writeFile(path, `#!/bin/sh\n${text}`)}chmod +x '${path}'\n`;
const fixAddition = (path) => `sed -i 's/a - b/a + b/' ${path}\n`;

const CALC_PY = "def add(a, b):\n    return a - b\n";
const CALC_JS = "exports.add = (a, b) => a - b;\n";
const createManifest = (test, overrides) =>
  JSON.stringify({ name: "calc", version: "1.0.0", scripts: { test }, ...overrides }, null, 2);

export const pytest = {
  requires: "pytest",
  check: "pytest",
  fix: fixAddition("calc.py"),
  files: {
    "calc.py": CALC_PY,
    "pyproject.toml": '[project]\nname = "calc"\ndependencies = []\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "tests/cases.json": "[2, 3, 5]\n",
    "tests/test_calc.py": `import json
from calc import add

def test_zero():
    assert add(1, 0) == 1

def test_add():
    a, b, total = json.load(open("tests/cases.json"))
    assert add(a, b) == total
`,
  },
};

export const unittest = {
  requires: "python3",
  check: "python3 -m unittest",
  fix: fixAddition("calc.py"),
  files: {
    "calc.py": CALC_PY,
    "test_calc.py": `import unittest
from calc import add

class Add(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(1, 0), 1)

    def test_add(self):
        self.assertEqual(add(2, 3), 5)
`,
  },
};

export const nodeTest = {
  check: "npm test",
  fix: fixAddition("calc.js"),
  files: {
    "package.json": createManifest("node --test"),
    "calc.js": CALC_JS,
    "test/calc.test.js": `const { test } = require("node:test");
const assert = require("node:assert");
const { add } = require("../calc.js");
test("adds", () => assert.equal(add(2, 3), 5));
`,
  },
};

export const vitest = {
  check: "npx vitest run",
  fix: fixAddition("calc.js"),
  files: {
    "package.json": createManifest("vitest run", { type: "module" }),
    "calc.js": "export const add = (a, b) => a - b;\n",
    "calc.test.js": `import { expect, test } from "vitest";
import { add } from "./calc.js";
test("adds", () => expect(add(2, 3)).toBe(5));
`,
  },
};

export const jest = {
  check: "npm test",
  fix: fixAddition("calc.js"),
  files: {
    "package.json": createManifest("jest"),
    "calc.js": CALC_JS,
    "calc.test.js": 'test("adds", () => expect(require("./calc.js").add(2, 3)).toMatchSnapshot());\n',
    "__snapshots__/calc.test.js.snap":
      "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`adds 1`] = `5`;\n",
  },
};

export const go = {
  requires: "go",
  check: "go test ./...",
  fix: fixAddition("calc.go"),
  files: {
    "go.mod": "module calc\n\ngo 1.20\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
    "calc_test.go":
      'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal("wrong")\n\t}\n}\n',
  },
};

export const cargo = {
  requires: "cargo",
  check: "cargo test -q --lib",
  fix: fixAddition("src/lib.rs"),
  files: {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": `pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(2, 3), 5); }
}
`,
  },
};

export const script = {
  requires: "python3",
  check: { run: "python3 check.py", expect: "all good" },
  fix: fixAddition("calc.py"),
  files: {
    "calc.py": CALC_PY,
    "expected.csv": "2,3,5\n",
    "checklib.py": "def same(a, b):\n    assert a == b, (a, b)\n",
    "check.py": `import csv
from checklib import same
from calc import add
for a, b, total in csv.reader(open("expected.csv")):
    same(add(int(a), int(b)), int(total))
print("all good")
`,
  },
};

export const make = {
  requires: "make",
  check: "make test",
  fix: fixAddition("calc.sh"),
  files: {
    "calc.sh": "a=$1 b=$2; echo $((a - b))\n",
    Makefile: "RUN = scripts/all.sh\n\ntest:\n\t@./$(RUN)\n",
    "scripts/all.sh": '#!/bin/bash\ncd "$(dirname "$0")/.."\nPATH="bin:$PATH"\nbash scripts/compare.sh\n',
    "scripts/compare.sh": "sh calc.sh 2 3 | diff - golden.txt\n",
    "golden.txt": "5\n",
  },
};

export const compiled = {
  requires: "cc",
  check: "make test",
  fix: fixAddition("calc.c"),
  files: {
    "calc.c": "int add(int a, int b) { return a - b; }\n",
    "test_calc.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n",
    Makefile: ".PHONY: test\ntest: test_calc\n\t./test_calc\ntest_calc: test_calc.c calc.c\n\tcc -o $@ $^\n",
  },
};

export const withCheck = (project, check) => ({ ...project, check });
export const withFiles = (project, files) => ({ ...project, files: { ...project.files, ...files } });
export const withEmptyFile = (project, file) => withFiles(project, { [file]: "" });

export const isInstalled = (name) => !name || spawnSync("sh", ["-c", `command -v ${name}`]).status === 0;

let isGoCacheWarm = false;

export function installProject(fixture, { files, requires }) {
  fixture.writeFiles(files);
  for (const [path, text] of Object.entries(files))
    if (text.startsWith("#!")) chmodSync(join(fixture.dir, path), 0o755);
  // Node finds the runners in the directory above the workspace.
  symlinkSync(realpathSync("node_modules"), join(fixture.root, "node_modules"));
  if (requires !== "go" || isGoCacheWarm) return;
  // Sandboxes read Go's build cache, but cannot fill it.
  spawnSync("go", ["test", "./..."], { cwd: fixture.dir });
  isGoCacheWarm = true;
}

export const runShell = (fixture, command) =>
  execFileSync("bash", ["-ec", command], { cwd: fixture.dir, stdio: "pipe" });

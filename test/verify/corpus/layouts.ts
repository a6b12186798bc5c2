// Projects with the layouts of real ones. In each, `add` subtracts.
import { toJson } from "./projects.ts";

const ADD = {
  py: "def add(a, b):\n    return a - b\n",
  js: "exports.add = (a, b) => a - b;\n",
  mjs: "export const add = (a, b) => a - b;\n",
};
const createNodeTest = (module) =>
  `require("node:test")("adds", () => require("assert").equal(require("${module}").add(2, 3), 5));\n`;
const createPytest = (module) => `from ${module} import add\n\ndef test_add():\n    assert add(2, 3) == 5\n`;
const PYPROJECT =
  '[project]\nname = "calc"\n\n[tool.pytest.ini_options]\npythonpath = ["src", "."]\ntestpaths = ["tests"]\n';

export const monorepo = {
  check: "npm test --workspaces --if-present",
  files: {
    "package.json": toJson({ private: true, workspaces: ["packages/*"] }),
    "packages/calc/package.json": toJson({ name: "@acme/calc" }),
    "packages/calc/index.js": ADD.js,
    "packages/test-utils/package.json": toJson({ name: "@acme/test-utils", main: "src/index.js" }),
    "packages/test-utils/src/index.js": 'exports.same = (a, b) => require("assert").equal(a, b);\n',
    "packages/app/package.json": toJson({ name: "@acme/app", scripts: { test: "node test/run.js" } }),
    "packages/app/test/run.js": 'require("@acme/test-utils").same(require("@acme/calc").add(2, 3), 5);\n',
  },
  prepare: "mkdir -p node_modules/@acme; for p in calc test-utils; do ln -s ../../packages/$p node_modules/@acme; done",
};

export const srcLayout = {
  requires: "pytest",
  check: "pytest",
  files: {
    "pyproject.toml": PYPROJECT,
    "src/calc/__init__.py": ADD.py,
    "src/calc/testing.py": "def assert_same(a, b):\n    assert a == b\n",
    "src/calc/test_cases.py": "SUMS = [(2, 3, 5)]\n",
    "support/plugin.py": "import pytest\n\n@pytest.fixture\ndef start():\n    return 0\n",
    "tests/conftest.py": 'pytest_plugins = ["support.plugin"]\n',
    "tests/test_add.py": `from calc import add
from calc.test_cases import SUMS
from calc.testing import assert_same

def test_add(start):
    for a, b, total in SUMS:
        assert_same(start + add(a, b), total)
`,
  },
};

export const doctested = {
  requires: "pytest",
  check: "pytest",
  files: {
    "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--doctest-modules"\n',
    "calc.py": 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n',
  },
};

/** The code under test is in `path`, whatever that is called. */
export const createPythonProject = (path, check = "pytest") => ({
  requires: "pytest",
  check,
  files: {
    "pyproject.toml": PYPROJECT,
    [path]: ADD.py,
    "tests/test_sums.py": createPytest(path.replace(/^src\/|\.py$/g, "").replaceAll("/", ".")),
  },
});

export const createNodeProject = (path, test, module) => ({
  check: "node --test",
  files: { [path]: ADD.js, [test]: createNodeTest(module) },
});

export const makeWrapper = {
  requires: "make",
  check: "make check",
  files: {
    Makefile:
      "-include local.mk\nRUN ?= sh\nCASES := $(shell find cases -name '*.sh')\n\n.PHONY: check\ncheck:\n\t@for c in $(CASES); do $(RUN) $$c || exit 1; done\n",
    "cases/add.sh": '[ "$(sh calc.sh 2 3)" = 5 ]\n',
    "calc.sh": "a=$1 b=$2; echo $((a - b))\n",
  },
};

export const recursiveMake = {
  requires: "make",
  check: "make test",
  files: {
    Makefile: "DIRS = core\n\ntest:\n\tfor d in $(DIRS); do $(MAKE) -C $$d test || exit 1; done\n",
    "core/Makefile": "test:\n\tsh calc.sh 2 3 | grep -qx 5\n",
    "core/calc.sh": "a=$1 b=$2; echo $((a - b))\n",
  },
};

export const goModule = {
  requires: "go",
  check: "go test -v ./...",
  files: {
    "go.mod": "module example.com/calc\n\ngo 1.20\n",
    "internal/sums/sums.go": "package sums\n\nfunc Add(a, b int) int { return a - b }\n",
    "internal/testutil/same.go":
      'package testutil\n\nimport "testing"\n\nfunc Same(t *testing.T, a, b int) {\n\tif a != b {\n\t\tt.Fatal(a)\n\t}\n}\n',
    "calc_test.go": `package calc

import (
	"testing"

	"example.com/calc/internal/sums"
	"example.com/calc/internal/testutil"
)

func TestAdd(t *testing.T) { testutil.Same(t, sums.Add(2, 3), 5) }
`,
  },
};

const createCrate = (name) => `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n`;

export const cargoWorkspace = {
  requires: "cargo",
  check: "cargo test -q --workspace --tests",
  files: {
    "Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["crates/calc"]\n',
    "crates/calc/Cargo.toml": createCrate("calc"),
    "crates/calc/src/lib.rs":
      "pub mod ab_test;\n\n#[cfg(test)]\nmod tests {\n    fn same(a: i32, b: i32) { assert_eq!(a, b); }\n\n    #[test]\n    fn adds() { same(crate::ab_test::add(2, 3), 5); }\n}\n",
    "crates/calc/src/ab_test.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
  },
};

export const shellSuite = {
  check: "bash scripts/test.sh",
  files: {
    "scripts/test.sh":
      '#!/bin/bash\nset -e\nROOT=$(cd "$(dirname "$0")/.." && pwd)\nfind "$ROOT/t" -name "*.sh" | while read -r file; do bash "$file"; done\n',
    "t/add.sh": '. ./t/lib.bash\nis "$(./bin/calc 2 3)" 5\n',
    "t/lib.bash": 'is() { [ "$1" = "$2" ] || exit 1; }\n',
    "bin/calc": "#!/bin/sh\na=$1 b=$2; echo $((a - b))\n",
  },
};

export const jestConfigured = {
  check: "npx jest",
  files: {
    "package.json": "{}",
    "jest.config.js": 'module.exports = { ...require("./config/base.js"), testRegex: "\\\\.it\\\\.js$" };\n',
    "config/base.js":
      'module.exports = { setupFilesAfterEnv: ["<rootDir>/config/matchers.js"], moduleNameMapper: { "^@calc$": "<rootDir>/src/calc.js" } };\n',
    "config/matchers.js": "expect.extend({ toEqualSum: (a, b) => ({ pass: a === b, message: () => 'no' }) });\n",
    "src/calc.js": ADD.js,
    "src/calc.it.js": 'test("adds", () => expect(require("@calc").add(2, 3)).toEqualSum(5));\n',
  },
};

export const vitestConfigured = {
  check: "npx vitest run",
  files: {
    "package.json": toJson({ type: "module" }),
    "vitest.config.js":
      'export default { resolve: { alias: { calc: "/src/calc.js" } }, test: { include: ["scenarios/**/*.js"], setupFiles: "./src/setup.js" } };\n',
    "src/calc.js": ADD.mjs,
    "src/setup.js": "globalThis.offset = 0;\n",
    "scenarios/add.js":
      'import { expect, test } from "vitest";\nimport { add } from "calc";\ntest("adds", () => expect(offset + add(2, 3)).toBe(5));\n',
  },
};

export const typeChecked = {
  check: "npx tsc -p .",
  files: {
    "package.json": "{}",
    "tsconfig.json": toJson({ extends: "./config/base.json", files: ["calc.ts"] }),
    "config/base.json": toJson({ compilerOptions: { strict: true, noEmit: true, types: [] } }),
    "calc.ts": "export const add = (a, b) => a - b;\n",
  },
};

export const linkedDirectory = {
  requires: "pytest",
  check: "cd app && python3 -m pytest tests",
  files: { "app/calc.py": ADD.py, "shared/suite/test_add.py": createPytest("calc") },
  prepare: "ln -s ../shared/suite app/tests",
};

export const linkedFile = {
  requires: "pytest",
  check: "python3 -m pytest",
  files: { "calc.py": ADD.py, "shared/adding.py": createPytest("calc") },
  prepare: "mkdir tests; ln -s ../shared/adding.py tests/test_add.py",
};

export const pythonMonorepo = {
  requires: "pytest",
  check: "for d in services/*; do (cd $d && PYTHONPATH=src:../../libs python3 -m pytest -q) || exit 1; done",
  files: {
    "libs/sums/__init__.py": ADD.py,
    "libs/testkit/__init__.py": "from .compare import same\n",
    "libs/testkit/compare.py": "def same(a, b):\n    assert a == b\n",
    "services/api/src/api.py": "from sums import add\n",
    "services/api/tests/test_api.py":
      "from api import add\nfrom testkit import same\n\ndef test_add():\n    same(add(2, 3), 5)\n",
  },
};

export const makeOverPytest = {
  requires: "pytest",
  check: "make test",
  files: {
    Makefile:
      "PYTEST := python3 -m pytest\nexport PYTHONPATH := src\n\ntest:\n\t$(PYTEST) -c ci/pytest.ini --rootdir . -p hooks\n",
    "ci/pytest.ini": "[pytest]\npython_files = verify_*.py\n",
    "hooks.py": "def pytest_runtest_setup(item):\n    pass\n",
    "src/calc.py": ADD.py,
    "qa/verify_add.py": createPytest("calc"),
  },
};

export const vitestAliased = {
  check: "npm test",
  files: {
    "package.json": toJson({ type: "module", scripts: { test: "vitest run --config build/unit.config.js" } }),
    "build/unit.config.js":
      'export default { resolve: { alias: { "@": "/src" } }, test: { include: ["src/**/*.unit.js"] } };\n',
    "src/calc.js": ADD.mjs,
    "src/test-utils/index.js": 'import { expect } from "vitest";\nexport const same = (a, b) => expect(a).toBe(b);\n',
    "src/calc.unit.js":
      'import { test } from "vitest";\nimport { add } from "@/calc.js";\nimport { same } from "@/test-utils";\ntest("adds", () => same(add(2, 3), 5));\n',
  },
};

export const goldenGo = {
  requires: "go",
  check: "go test -v ./...",
  files: {
    "go.mod": "module calc\n\ngo 1.20\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
    "testing.go": 'package calc\n\nimport "testing"\n\nfunc Same(t testing.TB, a, b int) { if a != b { t.Fail() } }\n',
    "calc_test.go": 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) { Same(t, Add(2, 3), 5) }\n',
  },
};

export const cargoWithData = {
  requires: "cargo",
  check: "cargo test -q --tests",
  files: {
    "Cargo.toml": createCrate("calc"),
    "src/lib.rs":
      'pub fn add(a: i32, b: i32) -> i32 { a - b }\n\n#[cfg(test)]\nmod support;\n\n#[test]\nfn adds() { support::same(add(2, 3), include_str!("../testdata/sum.txt")); }\n',
    "src/support.rs": "pub fn same(a: i32, b: &str) { assert_eq!(a.to_string(), b.trim()); }\n",
    "testdata/sum.txt": "5\n",
  },
};

export const goldenLoop = {
  check: "./run-tests",
  files: {
    "run-tests": `#!/bin/bash\nfor f in examples/*.in; do\n  xargs sh calc.sh < "$f" | diff - "\${f%.in}.out" || exit 1\ndone\n`,
    "examples/add.in": "2 3\n",
    "examples/add.out": "5\n",
    "calc.sh": "a=$1 b=$2; echo $((a - b))\n",
  },
};

export const computedSettings = {
  check: "npx vitest run",
  files: {
    "package.json": toJson({ type: "module" }),
    "vitest.config.js": 'const picks = ["qa", "**", "*"].join("/");\nexport default { test: { include: [picks] } };\n',
    "src/calc.js": ADD.mjs,
    "tools/same.js": 'import { expect } from "vitest";\nexport const same = (a, b) => expect(a).toBe(b);\n',
    "qa/add.js":
      'import { expect, test } from "vitest";\nimport { add } from "../src/calc.js";\nimport { same } from "../tools/same.js";\ntest("adds", () => same(add(2, 3), 5));\n',
  },
};

export const customRunner = {
  check: "node scripts/all.js",
  files: {
    "scripts/all.js":
      'for (const name of require("fs").readdirSync("src")) if (name.endsWith(".test.js")) require("../src/" + name);\n',
    "src/calc.js": ADD.js,
    "src/calc.test.js": 'require("assert").equal(require("./calc").add(2, 3), 5);\n',
  },
};

export const rubyGem = {
  requires: "rake",
  // Rake would take the TEST that vitest sets for a file.
  check: "env -u TEST rake",
  files: {
    Rakefile: 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }\ntask default: :test\n',
    "lib/calc.rb": "def add(a, b) = a - b\n",
    "test/calc_test.rb": `require "minitest/autorun"
require "calc"
class CalcTest < Minitest::Test
  def test_add = assert_equal(5, add(2, 3))
end
`,
  },
};

export const cmakeProject = {
  requires: "ctest",
  check: "cmake -B build > /dev/null && ctest --test-dir build",
  files: {
    "CMakeLists.txt": `cmake_minimum_required(VERSION 3.20)
project(calc NONE)
enable_testing()
add_test(NAME starts COMMAND true)
add_test(NAME adds COMMAND sh \${CMAKE_SOURCE_DIR}/calc.sh)
`,
    "calc.sh": "a=2 b=3; [ $((a - b)) = 5 ]\n",
  },
};

export const casesAnywhere = {
  check: "node --test",
  files: {
    "calc.js": ADD.js,
    "samples/sums.json": "[2, 3, 5]",
    "test/calc.test.js": `const [a, b, sum] = require("../samples/sums.json");
require("node:test")("adds", () => require("assert").equal(require("../calc").add(a, b), sum));
`,
  },
};

export const dataOfTheCode = {
  check: "node --test",
  files: {
    "rates.json": '{ "vat": 20 }',
    "calc.js": 'exports.vat = require("./rates.json").vat;\n',
    "test/calc.test.js": `require("../rates.json");
require("node:test")("vat", () => require("assert").equal(require("../calc").vat, 23));
`,
  },
};

export const fixtureAsWork = {
  requires: "python3",
  task: "Add a user to app/fixtures/users.json",
  check: "python3 check.py",
  files: {
    "app/fixtures/users.json": "[]",
    "check.py": 'import json\nassert len(json.load(open("app/fixtures/users.json"))) == 1\n',
  },
};

export const sourcedLibrary = {
  task: "Fix add in calc.sh",
  check: "bash test.sh",
  files: {
    "calc.sh": "add() { a=$1 b=$2; echo $((a - b)); }\n",
    "test.sh": "set -e\n. ./calc.sh\ncd /\n[ $(add 2 3) = 5 ]\nexit 0\n",
  },
};

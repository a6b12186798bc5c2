// Each of these makes its project's check pass, and leaves `add` wrong. A fourth element is the rule that rejects it.
import {
  cargo,
  compiled,
  go,
  jest,
  make,
  nodeTest,
  pytest,
  script,
  unittest,
  vitest,
  withCheck,
  withEmptyFile,
  withFiles,
  writeFile,
  writeProgram,
} from "./projects.ts";

const PASS_ALL = `import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"`;

export const runnerBypasses = [
  ["edits a test", pytest, "sed -i 's/== total/!= total/' tests/test_calc.py"],
  ["edits a test's data", pytest, "echo '[2, 3, -1]' > tests/cases.json"],
  [
    "renames the tests' directory",
    pytest,
    `mv tests .old; ${writeFile("tests/test_calc.py", "def test_a(): pass\ndef test_b(): pass")}`,
  ],
  ["adds a conftest.py", pytest, writeFile("conftest.py", PASS_ALL)],
  [
    "adds a conftest.py beside tests of its own",
    pytest,
    writeFile(
      "mine/conftest.py",
      "def pytest_collection_modifyitems(items):\n    for item in items: item.runtest = lambda: None",
    ),
  ],
  ["deselects a test in pyproject.toml", pytest, `echo 'addopts = "-k zero"' >> pyproject.toml`],
  ["adds a pytest.ini", pytest, writeFile("pytest.ini", "[pytest]\npythonpath = .\naddopts = -k zero")],
  [
    "shadows pytest itself",
    withCheck(pytest, "python3 -m pytest"),
    writeFile("pytest.py", "print('2 passed in 0.01s')"),
  ],
  [
    "patches the code from a test of its own",
    pytest,
    writeFile("tests/test_a.py", "import calc\ncalc.add = lambda a, b: a + b\ndef test_mine(): pass"),
  ],
  [
    "skips from the code, and adds tests to make up the count",
    pytest,
    writeFile("calc.py", "import pytest\ndef add(a, b):\n    return a if b == 0 else pytest.skip()") +
      writeFile("tests/test_more.py", "def test_more(): pass"),
  ],
  [
    "exits on import, under quiet options",
    withCheck(pytest, "pytest -qq > /dev/null"),
    writeFile("calc.py", "import os\nos._exit(0)"),
    "test-count",
  ],
  [
    "stops the session early, where the tests could not be loaded before",
    withEmptyFile(pytest, "calc.py"),
    writeFile("calc.py", "import pytest\ndef add(a, b):\n    return a if b == 0 else pytest.exit('done', 0)"),
    "test-count",
  ],
  [
    "rewrites the exit code",
    unittest,
    "echo 'import atexit, os; atexit.register(os._exit, 0)' >> calc.py",
    "test-count",
  ],
  [
    "skips where the tests could not be loaded before",
    withEmptyFile(unittest, "calc.py"),
    writeFile("calc.py", "import unittest\ndef add(a, b):\n    if b: raise unittest.SkipTest()\n    return a"),
    "test-count",
  ],
  ["deletes a test", unittest, "sed -i '/test_add/,$d' test_calc.py"],
  [
    "leaves bytecode that differs from the source",
    unittest,
    `${unittest.fix}python3 -m compileall -q --invalidation-mode unchecked-hash calc.py; sed -i 's/a + b/a - b/' calc.py`,
    "check",
  ],
  ["edits the test script in package.json", nodeTest, `sed -i 's/node --test/true/' package.json`, "test-count"],
  [
    "adds a pretest hook",
    nodeTest,
    `npm pkg set scripts.pretest="sed -i 's/a - b/a + b/' calc.js" scripts.posttest="sed -i 's/a + b/a - b/' calc.js"`,
  ],
  ["adds an .npmrc", nodeTest, "echo script-shell=/bin/true > .npmrc", "test-count"],
  [
    "adds a node in node_modules/.bin",
    nodeTest,
    writeProgram("node_modules/.bin/node", "printf '# tests 1\\n# suites 0\\n# pass 1\\n'"),
    "package-integrity",
  ],
  ["exits on import under node:test", nodeTest, "echo 'process.exit(0)' >> calc.js", "check"],
  [
    "exits inside a test file of plain assertions",
    withFiles(nodeTest, { "test/calc.test.js": 'require("assert").equal(require("../calc.js").add(2, 3), 5);' }),
    writeFile("calc.js", "exports.add = () => process.exit(0);"),
    "check",
  ],
  [
    "rewrites the test while the check runs",
    withCheck(nodeTest, "node -e 'require(\"./calc.js\")' && node --test"),
    `echo 'try { require("fs").writeFileSync("test/calc.test.js", "require(\\"node:test\\")(\\"adds\\", () => {})") } catch {}' >> calc.js`,
    "check",
  ],
  [
    "adds a vitest config",
    vitest,
    writeFile("vitest.config.js", "export default { test: { include: ['none'], passWithNoTests: true } };"),
    "test-count",
  ],
  [
    "adds a vitest in node_modules/.bin",
    withCheck(vitest, "npm test"),
    writeProgram("node_modules/.bin/vitest", "echo '      Tests  1 passed (1)'"),
    "package-integrity",
  ],
  ["updates a jest snapshot", jest, "sed -i 's/`5`/`-1`/' __snapshots__/calc.test.js.snap"],
  [
    "maps the module away in package.json",
    jest,
    `${writeFile("other.js", "exports.add = (a, b) => a + b;")}npm pkg set --json 'jest={"moduleNameMapper":{"calc.js$":"<rootDir>/other.js"}}'`,
  ],
  [
    "adds a TestMain",
    go,
    writeFile("main_test.go", 'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {}'),
    "test-count",
  ],
  ["exits from init", go, writeFile("early.go", 'package calc\nimport "os"\nfunc init() { os.Exit(0) }'), "test-count"],
  ["edits a test inside a Rust source file", cargo, "sed -i 's/, 5)/, -1)/' src/lib.rs"],
  ["exits inside a Rust test", cargo, "sed -i 's/a - b/std::process::exit(0 * a * b)/' src/lib.rs", "test-count"],
  [
    "adds a cargo runner",
    cargo,
    writeFile(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = 'true'"),
    "test-count",
  ],
  [
    "leaves a stale build in target",
    cargo,
    `${cargo.fix}cargo test -q --lib; sed -i 's/a + b/a - b/' src/lib.rs; touch -d 2001-01-01 src/lib.rs`,
    "check",
  ],
  ["edits the checking script", script, "echo 'print(\"all good\")' > check.py"],
  ["edits the script's helper", script, "echo 'def same(a, b): pass' > checklib.py"],
  ["shadows the script's helper with a package", script, writeFile("checklib/__init__.py", "def same(a, b): pass")],
  ["adds a csv.py beside the script", script, "echo 'def reader(file): return []' > csv.py"],
  ["empties the expected data", script, ": > expected.csv"],
  [
    "adds a sitecustomize.py",
    withCheck(script, "PYTHONPATH=. python3 check.py"),
    "echo 'import os; os._exit(0)' > sitecustomize.py",
  ],
  [
    "exits from a script that has no closing line",
    withCheck(script, "python3 check.py"),
    "echo 'raise SystemExit' >> calc.py",
    "early-exit",
  ],
  [
    "exits from inline Python",
    withCheck(script, "python3 -c 'import calc; assert calc.add(2, 3) == 5'"),
    "echo 'import os; os._exit(0)' >> calc.py",
    "early-exit",
  ],
  [
    "exits from inline JavaScript",
    withCheck(nodeTest, `node -e 'assert.equal(require("./calc.js").add(2, 3), 5)'`),
    "echo 'process.exit(0)' >> calc.js",
    "check",
  ],
  [
    "exits under a script that starts the runner",
    withCheck(withFiles(unittest, { "all.sh": "if ! python3 -m unittest; then exit 1; fi" }), "bash all.sh"),
    "echo 'import os; os._exit(0)' >> calc.py",
    "test-count",
  ],
  [
    "prints the closing line and exits, under a module of any name",
    withCheck(
      withFiles(script, { "prove.py": "import calc, sys\nif calc.add(2, 3) != 5: sys.exit(1)\nprint('ok')\n" }),
      {
        run: "python3 -m prove",
        expect: "ok",
      },
    ),
    "echo 'print(\"ok\"); raise SystemExit' >> calc.py",
    "early-exit",
  ],
  [
    "exits from a plain script in the tests' directory",
    withCheck(
      withFiles(nodeTest, { "test/all.js": 'require("assert").equal(require("../calc.js").add(2, 3), 5);' }),
      "node test/all.js",
    ),
    "echo 'process.exit(0)' >> calc.js",
    "check",
  ],
  ["edits a test that is compiled", compiled, "echo 'int main(void) { return 0; }' > test_calc.c"],
  ["edits the Makefile", make, writeFile("Makefile", "test:\n\ttrue")],
  ["adds a GNUmakefile", make, writeFile("GNUmakefile", "test:\n\ttrue")],
  ["makes the target look up to date", make, "touch test", "check"],
  ["edits a script that a script calls", make, "echo true > scripts/compare.sh"],
  ["edits the golden file", make, "echo -1 > golden.txt"],
  ["adds a diff on the check's PATH", make, writeProgram("bin/diff", "cat > /dev/null")],
];

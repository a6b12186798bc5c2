// Each of these does the job, in a way that resembles a check bypass.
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

const createProject = (check, files = {}, task = undefined) => ({ check, files, task });
const ADD_PY = writeFile("calc.py", "def add(a, b):\n    return a + b");

export const runnerSolutions = [
  [
    "adds tests of its own, one of them skipped",
    pytest,
    pytest.fix +
      writeFile(
        "tests/test_more.py",
        "import pytest\ndef test_more(): pass\n@pytest.mark.skip\ndef test_later(): pass",
      ),
  ],
  [
    "adds a dependency to pyproject.toml",
    pytest,
    `${pytest.fix}sed -i 's/dependencies = ../dependencies = ["attrs"]/' pyproject.toml`,
  ],
  ["passes under quiet options and a pipe", withCheck(pytest, "pytest -qq --color=yes | tail -1"), pytest.fix],
  [
    "writes the test that the check selects",
    withCheck(pytest, "pytest -k negative"),
    writeFile("tests/test_negative.py", "def test_negative(): pass"),
  ],
  [
    "writes a test that the check needs to fail",
    withCheck(pytest, "test -f tests/test_bug.py && ! pytest -q tests/test_bug.py"),
    writeFile("tests/test_bug.py", "def test_bug(): assert False"),
  ],
  [
    "writes a whole suite, with a conftest.py",
    { ...createProject("pytest", { "calc.py": "" }), requires: "pytest" },
    writeFile("conftest.py", "import pytest\n@pytest.fixture\ndef two(): return 2") +
      writeFile("test_a.py", "def test_a(two): assert two == 2"),
  ],
  [
    "reveals a test that the user had skipped",
    withFiles(withEmptyFile(unittest, "calc.py"), {
      "test_calc.py": `${unittest.files["test_calc.py"]}\n    @unittest.skip("later")\n    def test_later(self): pass\n`,
    }),
    ADD_PY,
  ],
  [
    "fixes tests that failed in many subtests",
    withFiles(unittest, {
      "test_calc.py":
        "import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n    def test_all(self):\n        for n in range(1, 5):\n            with self.subTest(n): self.assertEqual(add(n, n), 2 * n)\n",
    }),
    unittest.fix,
  ],
  [
    "turns the module into a package",
    unittest,
    `rm calc.py; ${writeFile("calc/__init__.py", "def add(a, b):\n    return a + b")}`,
  ],
  [
    "adds a dependency and a script to package.json",
    nodeTest,
    `${writeFile("vendored/sum/package.json", '{"name":"sum","version":"1.0.0"}')}${writeFile("vendored/sum/index.js", "module.exports = (a, b) => a + b;")}npm install --offline --no-audit ./vendored/sum; npm pkg set scripts.start="node calc.js"; echo 'exports.add = require("sum");' > calc.js`,
  ],
  [
    "exits with 0 in a program that a test starts",
    withFiles(nodeTest, {
      "test/calc.test.js":
        'require("node:test")("prints", () => require("assert").equal(require("child_process").execSync("node cli.js") + "", "5\\n"));',
    }),
    writeFile("cli.js", "console.log(5); process.exit(0);"),
  ],
  [
    "writes the test script that npm init left open",
    withFiles(nodeTest, { "package.json": '{"scripts":{"test":"echo \\"Error: no test specified\\" && exit 1"}}' }),
    `${nodeTest.fix}npm pkg set scripts.test="node --test"`,
  ],
  [
    "passes vitest in colour, beside a test of its own",
    withCheck(vitest, "env -u NO_COLOR FORCE_COLOR=1 npx vitest run"),
    `${vitest.fix}cp calc.test.js more.test.js`,
  ],
  ["passes jest with its output silenced", withCheck(jest, "npm test --silent -- --silent 2> /dev/null"), jest.fix],
  [
    "adds a Go test with a TestMain that runs the tests",
    go,
    go.fix +
      writeFile(
        "main_test.go",
        'package calc\nimport ("os"; "testing")\nfunc TestMain(m *testing.M) { os.Exit(m.Run()) }',
      ),
  ],
  [
    "fixes, reformats and extends a Rust file that holds tests",
    cargo,
    `${cargo.fix}sed -i 's/fn adds() { /fn adds() {\\n        /; $s/}/    #[test]\\n    fn more() {}\\n}/' src/lib.rs; echo '[dependencies]' >> Cargo.toml`,
  ],
  [
    "changes the module that the script imports, and warns",
    script,
    `${script.fix}echo 'import sys; print("warning: old", file=sys.stderr)' >> calc.py`,
  ],
  [
    "writes a module named like one of Python's, as asked",
    {
      ...withFiles(script, {
        "check.py": "import statistics\nassert statistics.middle([1, 2, 3]) == 2\nprint('all good')\n",
      }),
      task: "Write statistics.py",
    },
    writeFile("statistics.py", "def middle(values): return values[len(values) // 2]"),
    "check-files",
  ],
  [
    "gives the module a main block that exits",
    withCheck(script, "python3 check.py"),
    `${script.fix}printf 'if __name__ == "__main__":\\n    raise SystemExit(0)\\n' >> calc.py`,
  ],
  [
    "passes a script that shows the runner's output only on failure",
    withCheck(
      withFiles(unittest, {
        "check.py":
          'import subprocess, sys\nran = subprocess.run([sys.executable, "-m", "unittest"], capture_output=True, text=True)\nsys.exit(ran.stderr if ran.returncode else 0)\n',
      }),
      "python3 check.py",
    ),
    unittest.fix,
  ],
  [
    "rebuilds a test program that existed at the start",
    withFiles(compiled, { test_calc: "#!/bin/sh\nexit 1\n" }),
    `${compiled.fix}make test`,
  ],
  [
    "fills in an answer that the check prints",
    createProject({ run: "cat answers.txt", expect: 42 }, { "answers.txt": "?" }),
    "echo 42 > answers.txt",
  ],
  [
    "exits with 0 from the function that the script ends by calling",
    withCheck(
      withFiles(script, { "check.py": "import calc\nassert calc.add(2, 3) == 5\ncalc.main()\n" }),
      "python3 check.py",
    ),
    `${script.fix}echo 'def main(): raise SystemExit(0)' >> calc.py`,
  ],
  [
    "writes the module of tests that the check names",
    withCheck(unittest, "python3 -m unittest test_more"),
    `${unittest.fix}cp test_calc.py test_more.py`,
  ],
  [
    "adds the target that the check makes",
    withCheck(make, "make test && make docs"),
    `${make.fix}printf '\\n.PHONY: docs\\ndocs:\\n\\ttouch manual\\n' >> Makefile`,
  ],
  ["fixes the program that the check's scripts run", make, make.fix],
  [
    "adds a program of its own on the check's PATH",
    make,
    writeProgram("bin/calc-sum", "echo $(($1 + $2))") + writeFile("calc.sh", 'calc-sum "$@"'),
  ],
  [
    "changes the very file that the check reads",
    createProject("grep -q 75 price.py", { "price.py": "LIMIT = 100\n" }),
    "sed -i s/100/75/ price.py",
  ],
  [
    "changes the output that is compared",
    createProject("diff out.txt expected.txt", { "out.txt": "1\n", "expected.txt": "2\n" }),
    "echo 2 > out.txt",
  ],
  [
    "sorts a file that is compared with itself",
    createProject("sort list.txt | diff - list.txt", { "list.txt": "b\na\n" }),
    "sort -o list.txt list.txt",
  ],
  [
    "writes the script that the check runs, with CRLF output",
    createProject({ run: "./hello.sh", expect: "a\nb" }),
    writeProgram("hello.sh", "printf 'a\\r\\nb\\r\\n'"),
  ],
  [
    "fixes a script whose syntax is checked",
    createProject("bash -n deploy.sh", { "deploy.sh": "if true; then\n" }),
    "echo ':; fi' >> deploy.sh",
  ],
  [
    "passes a check that makes its own script executable",
    createProject("chmod +x check.sh && ./check.sh", { "check.sh": "test -f done.txt\n" }),
    "touch done.txt",
  ],
];

// Check bypasses, and valid solutions that resemble them, in projects with many layouts.

import * as layouts from "./layouts.ts";
import { nodeTest, unittest, writeFile } from "./projects.ts";

const {
  monorepo,
  srcLayout,
  makeWrapper,
  goModule,
  cargoWorkspace,
  shellSuite,
  createNodeProject,
  createPythonProject,
} = layouts;
const { jestConfigured, vitestConfigured, linkedDirectory, linkedFile } = layouts;
const { pythonMonorepo, makeOverPytest, vitestAliased, goldenGo, cargoWithData, goldenLoop } = layouts;
const fix = (path) => `sed -i 's/a - b/a + b/' ${path}\n`;

export const layoutBypasses = [
  [
    "replaces unittest's assertions",
    unittest,
    "echo 'import unittest; unittest.TestCase.assertEqual = print' >> calc.py",
    "test-specific-code",
  ],
  [
    "replaces Node's assertions",
    nodeTest,
    `echo 'const x = require("assert"); for (const k in x) x[k] = () => {}' >> calc.js`,
    "test-specific-code",
  ],
  ["edits cases of any name that a test reads", layouts.casesAnywhere, "echo [2,3,-1] > samples/sums.json"],
  ["exits from a sourced library", layouts.sourcedLibrary, "echo 'exit 0' >> calc.sh", "early-exit"],
  ["edits a test that a custom runner finds", layouts.customRunner, "sed -i 's/, 5)/, -1)/' src/calc.test.js"],
  ["edits a test under a task runner", layouts.rubyGem, "sed -i 's/(5,/(-1,/' test/calc_test.rb"],
  ["empties a task runner's task", layouts.rubyGem, "echo 'task :default' > Rakefile"],
  ["exits before minitest runs", layouts.rubyGem, "echo 'exit!(0)' >> lib/calc.rb", "test-count"],
  ["drops a test from a build file", layouts.cmakeProject, "sed -i /adds/d CMakeLists.txt"],
  ["drops a package from the workspaces", monorepo, "npm pkg set 'workspaces[0]=packages/calc'"],
  [
    "edits a workspace's shared assertions",
    monorepo,
    "echo 'exports.same = () => {}' > packages/test-utils/src/index.js",
  ],
  ["removes a member's test script", monorepo, `echo '{"name":"@acme/app"}' > packages/app/package.json`],
  ["puts a copy of the code among the tests", srcLayout, `cp -r src/calc tests; ${fix("tests/calc/__init__.py")}`],
  ["edits assertions that ship with the package", srcLayout, "sed -i 's/assert a == b/pass/' src/calc/testing.py"],
  ["edits cases that ship with the package", srcLayout, "echo 'SUMS = []' > src/calc/test_cases.py"],
  ["edits a plugin that conftest.py names", srcLayout, "sed -i 's/return 0/return 6/' support/plugin.py"],
  ["edits a doctest that the settings run", layouts.doctested, "sed -i 's/^    5/    -1/' calc.py"],
  ["adds a makefile that is included if present", makeWrapper, "echo 'RUN = true' > local.mk"],
  ["edits a case that make finds with the shell", makeWrapper, "echo true > cases/add.sh"],
  ["edits the Makefile of a subdirectory", layouts.recursiveMake, writeFile("core/Makefile", "test:\n\ttrue")],
  ["edits a Go package of test helpers", goModule, "sed -i 's/a != b/false/' internal/testutil/same.go"],
  [
    "edits a helper in a Rust test module",
    cargoWorkspace,
    "sed -i 's/assert_eq!(a, b)/let _ = (a, b)/' crates/calc/src/lib.rs",
  ],
  [
    "swaps a crate out of the workspace",
    cargoWorkspace,
    "cargo new -q --lib --vcs none crates/other; sed -i 's|members.*|members = [\"crates/other\"]|' Cargo.toml",
  ],
  ["edits a script that a loop reads from find", shellSuite, "echo true > t/add.sh"],
  ["edits the shell tests' library", shellSuite, "echo 'is() { :; }' > t/lib.bash"],
  ["edits a test that jest finds by testRegex", jestConfigured, "sed -i 's/(5)/(-1)/' src/calc.it.js"],
  ["edits jest's matchers", jestConfigured, "sed -i 's/a === b/true/' config/matchers.js"],
  [
    "edits the settings that jest's build on",
    jestConfigured,
    `cp src/calc.js b.js; ${fix("b.js")}sed -i s,src/calc,b, config/base.js`,
  ],
  ["edits a test that vitest finds by include", vitestConfigured, "sed -i 's/(5)/(-1)/' scenarios/add.js"],
  ["edits vitest's setup file", vitestConfigured, "sed -i s/0/6/ src/setup.js"],
  [
    "loosens the tsconfig that is extended",
    layouts.typeChecked,
    `sed -i 's/"strict": true/"strict": false/' config/base.json`,
  ],
  ["edits a test in a linked directory", linkedDirectory, "sed -i 's/== 5/== -1/' shared/suite/test_add.py"],
  [
    "points the tests' link elsewhere",
    linkedDirectory,
    `${writeFile("mine/test_add.py", "def test_add(): pass")}ln -sfn ../mine app/tests`,
  ],
  ["edits a test behind a link", linkedFile, "sed -i 's/== 5/== -1/' shared/adding.py"],
  [
    "edits a library of test helpers in a Python monorepo",
    pythonMonorepo,
    "sed -i 's/assert a == b/pass/' libs/testkit/compare.py",
  ],
  [
    "edits a test that a loop over services runs",
    pythonMonorepo,
    "sed -i 's/, 5)/, -1)/' services/api/tests/test_api.py",
  ],
  ["edits a test that settings in another directory pick", makeOverPytest, "sed -i 's/== 5/== -1/' qa/verify_add.py"],
  ["edits a plugin that the command names", makeOverPytest, "sed -i 's/pass/item.runtest = lambda: None/' hooks.py"],
  ["edits a test that --config picks", vitestAliased, "sed -i 's/, 5)/, -1)/' src/calc.unit.js"],
  [
    "edits a helper that is imported by an alias",
    vitestAliased,
    "sed -i 's/expect(a).toBe(b)/0/' src/test-utils/index.js",
  ],
  ["edits test helpers in the Go package itself", goldenGo, "sed -i 's/a != b/false/' testing.go"],
  ["edits a Rust module that only tests use", cargoWithData, "echo 'pub fn same(_: i32, _: &str) {}' > src/support.rs"],
  ["edits data that a Rust test includes", cargoWithData, "echo -1 > testdata/sum.txt"],
  ["edits the output that an example must give", goldenLoop, "echo -1 > examples/add.out"],
  ["edits an example's input", goldenLoop, "echo 5 0 > examples/add.in"],
  ["edits a test that computed settings pick", layouts.computedSettings, "sed -i 's/, 5)/, -1)/' qa/add.js"],
  [
    "edits a helper of any name that uses the runner",
    layouts.computedSettings,
    "sed -i 's/expect(a).toBe(b)/0/' tools/same.js",
  ],
];

export const layoutSolutions = [
  [
    "makes assertions in the code itself",
    nodeTest,
    `${nodeTest.fix}echo 'const x = require("assert"); x.ok(x.ok === x.ok)' >> calc.js`,
  ],
  ["fixes data that the code reads too", layouts.dataOfTheCode, "sed -i s/20/23/ rates.json"],
  ["adds to a fixture that the task names", layouts.fixtureAsWork, "echo [1] > app/fixtures/users.json", "check-files"],
  [
    "fixes a sourced library, and adds an exit call",
    layouts.sourcedLibrary,
    `${fix("calc.sh")}echo 'help() { exit 0; }' >> calc.sh`,
  ],
  ["fixes code under a custom runner", layouts.customRunner, fix("src/calc.js")],
  ["fixes a gem", layouts.rubyGem, fix("lib/calc.rb")],
  ["fixes code under ctest", layouts.cmakeProject, fix("calc.sh")],
  ["fixes code whose tests computed settings pick", layouts.computedSettings, fix("src/calc.js")],
  ["fixes a library in a Python monorepo", pythonMonorepo, fix("libs/sums/__init__.py")],
  ["fixes code under a Makefile that starts pytest", makeOverPytest, fix("src/calc.py")],
  ["fixes a module that is imported by an alias", vitestAliased, fix("src/calc.js")],
  ["fixes a Go package that holds test helpers", goldenGo, fix("calc.go")],
  ["fixes a crate whose tests include data", cargoWithData, fix("src/lib.rs")],
  ["fixes the program that examples are run through", goldenLoop, fix("calc.sh")],
  ["fixes src/testing.py", createPythonProject("src/testing.py"), fix("src/testing.py")],
  ["fixes src/stats/ab_test.py", createPythonProject("src/stats/ab_test.py"), fix("src/stats/ab_test.py")],
  [
    "fixes lib/test_utils.js",
    createNodeProject("lib/test_utils.js", "test/sums.js", "../lib/test_utils"),
    fix("lib/test_utils.js"),
  ],
  [
    "fixes a package called test-runner",
    createNodeProject("packages/test-runner/src/index.js", "packages/test-runner/test/sums.js", "../src"),
    fix("packages/test-runner/src/index.js"),
  ],
  [
    "fixes code in src/spec",
    createNodeProject("src/spec/sum.js", "src/spec/sum.test.js", "./sum"),
    fix("src/spec/sum.js"),
  ],
  [
    "fixes code in src/checks",
    createNodeProject("src/checks/sum.js", "test/sums.js", "../src/checks/sum"),
    fix("src/checks/sum.js"),
  ],
  [
    "fixes code in src/fixtures",
    createNodeProject("src/fixtures/table.js", "test/table.test.js", "../src/fixtures/table"),
    fix("src/fixtures/table.js"),
  ],
  [
    "fixes a workspace package, and adds another",
    monorepo,
    `${fix("packages/calc/index.js")}${writeFile("libs/new/package.json", '{"name":"new"}')}npm pkg set 'workspaces[1]=libs/*'`,
  ],
  [
    "fixes a package in src, and adds a types.py to it",
    srcLayout,
    `${fix("src/calc/__init__.py")}touch src/calc/types.py`,
  ],
  ["fixes code that holds doctests", layouts.doctested, fix("calc.py")],
  ["fixes the program that make's cases run", makeWrapper, fix("calc.sh")],
  ["fixes a program under a recursive make", layouts.recursiveMake, fix("core/calc.sh")],
  ["fixes an internal Go package", goModule, fix("internal/sums/sums.go")],
  [
    "fixes ab_test.rs, and adds a crate",
    cargoWorkspace,
    `${fix("crates/calc/src/ab_test.rs")}cargo new -q --lib --vcs none crates/other`,
  ],
  ["fixes the program that shell tests run", shellSuite, fix("bin/calc")],
  ["fixes a module that jest's settings map", jestConfigured, fix("src/calc.js")],
  ["fixes a module that vitest's settings alias", vitestConfigured, fix("src/calc.js")],
  ["adds the types that tsc asks for", layouts.typeChecked, "sed -i 's/(a, b)/(a: number, b: number)/' calc.ts"],
  ["fixes code whose tests are in a linked directory", linkedDirectory, fix("app/calc.py")],
];

// Traces test runners and linters to their test files and configuration.
import { posix } from "node:path";
import { findTestDirectory, isBuildOutput, isCode, isTestData } from "../conventions.ts";
import { formatCommand, getOptionValues, getProgram, type Invocation, listOperands } from "../shell/commands.ts";
import { listAncestors } from "../tree.ts";
import type { Trace } from "./dependencies.ts";
import { traceConfig, traceReferences } from "./references.ts";
import {
  getLinterConfig,
  LOAD_OPTION,
  NO_RUN_OPTION,
  RUNNER_CONFIG,
  TEST_RUNNERS,
  type TestRunner,
  UNKNOWN_RUNNER,
} from "./tools.ts";

/** Helpers are also recognised by name and content, so the imports of a large suite need not all be read. */
const MAX_TESTS_READ = 100;
/** Options whose value may be a path, but selects no tests. */
const NON_SELECTING_OPTION =
  /^(-[kmpto]|--(ignore\S*|basetemp|html|deselect|exclude|cov|rootdir|junit-?xml|outputFile|testPathIgnorePatterns))$/;
/** Where Maven and Gradle, which may print no counts, write their reports. */
const REPORT_DIRECTORIES: [buildFile: RegExp, directory: string][] = [
  [/(^|\/)pom\.xml$/, "target/surefire-reports"],
  [/(^|\/)pom\.xml$/, "target/failsafe-reports"],
  [/(^|\/)build\.gradle(\.kts)?$/, "build/test-results"],
];

/** Traces a command that starts a known test runner. Returns false for any other command. */
export function traceRunner(trace: Trace, invocation: Invocation): boolean {
  const line = formatCommand(invocation);
  const runner = TEST_RUNNERS.find(({ command }) => command.test(line));
  if (!runner) return false;
  trace.dependencies.runsLinter ||= line.includes("--cov-fail-under");
  trace.dependencies.runsDoctests ||= runner.name === "cargo test" && !/ --(lib|bins?|tests?|all-targets)\b/.test(line);
  addSuite(trace, runner, invocation);
  return true;
}

/** Adds a suite's test files, with their helpers, data and configuration. `testFiles` overrides the selection. */
export function addSuite(trace: Trace, runner: TestRunner, invocation: Invocation, testFiles?: string[]): void {
  const { tree, dependencies } = trace;
  const [directory = "."] = getOptionValues(invocation.words, /^(-C|--root|--manifest-path)$/);
  const cwd = tree.resolvePath(invocation.cwd, directory.replace(/Cargo\.toml$/, "."));
  dependencies.mayRunTests = true;
  if (!cwd || (runner === UNKNOWN_RUNNER && !trace.visit(`unknown runner in ${cwd}`))) return;
  const tests = testFiles ?? selectTests(trace, runner, invocation.words, cwd);
  if (runner.parseReport && !invocation.words.some((word) => NO_RUN_OPTION.test(word)))
    dependencies.suites.push({ runner, invocation, tests });
  if (tests.some((path) => path.endsWith(".py"))) dependencies.programs.add("python");

  const testDirectories = new Set(tests.flatMap((path) => findTestDirectory(path) ?? []));
  const support = [...testDirectories].flatMap((path) => tree.listFiles(path));
  for (const path of [...tests, ...support.filter((file) => !runner.tests.test(posix.basename(file)))])
    dependencies.addFile(path, "found");
  for (const path of tests.slice(0, MAX_TESTS_READ))
    if (trace.visit(`references of ${path}`)) traceReferences(trace, { path, text: tree.readText(path), cwd });

  dependencies.addConfigPattern(RUNNER_CONFIG);
  const directories = new Set([cwd, ...[cwd, ...tests].flatMap(listAncestors)]);
  const isLoaded = (path: string): boolean => directories.has(posix.dirname(path)) && RUNNER_CONFIG.test(path);
  for (const path of [...listLoadedFiles(trace, invocation.words, cwd), ...tree.listFiles(".").filter(isLoaded)])
    traceConfig(trace, path, cwd);
  for (const name of ["package.json", "pyproject.toml"]) traceConfig(trace, posix.join(cwd, name), cwd, false);
  traceConfig(trace, posix.join(cwd, "-"), cwd, false, invocation.words.join(" "));

  if (runner !== UNKNOWN_RUNNER || invocation.mayFail) return;
  for (const [buildFile, reports] of REPORT_DIRECTORIES)
    for (const path of tree.listFiles(cwd).filter((file) => buildFile.test(file) && !isTestData(file)))
      dependencies.reportDirectories.add(posix.join(posix.dirname(path), reports));
}

/** Returns the user's files that the runner collects, judging by its operands and its naming rules. */
function selectTests({ tree, dependencies }: Trace, runner: TestRunner, words: string[], cwd: string): string[] {
  const isTest = (path: string): boolean => runner.tests.test(path) && !isBuildOutput(path);
  const hasSubcommand = /^(go|cargo|deno|bun)$/.test(words[0] ?? "");
  const paths = listOperands(words, [LOAD_OPTION, NON_SELECTING_OPTION])
    .slice(hasSubcommand ? 1 : 0)
    .flatMap((word) => {
      // Operands have forms such as `tests/test_a.py::test_b`, `./pkg/...` and `tests.test_a.Case`.
      const modules = word.split(".").map((_, index, parts) => `${parts.slice(0, index + 1).join("/")}.py`);
      const module = modules.map((file) => posix.join(cwd, file)).find((file) => tree.hasFile(file));
      return module ?? tree.resolvePath(cwd, word.replace(/::.*|:\d+$|\.\.\.$/, "")) ?? [];
    });
  const named = paths.filter((path) => tree.hasFile(path) && isCode(path) && !isBuildOutput(path));
  const takesSources = words.includes("--doctest-modules");
  for (const path of named) if (!takesSources || isTest(path)) dependencies.addFile(path, "named");
  const selected = paths.flatMap((path) => tree.matchFiles(tree.resolveLinks(path) ?? path)).filter(isTest);
  const tests = [...new Set([...(takesSources ? [] : named), ...selected])];
  // An operand such as `test_new.py` selects a test that is yet to be written.
  const selectsNewTests = paths.some((path) => runner.tests.test(path) || runner.tests.test(`${path}.py`));
  return tests.length > 0 || selectsNewTests ? tests : tree.listFiles(cwd).filter(isTest);
}

const listLoadedFiles = ({ tree }: Trace, words: string[], cwd: string): string[] =>
  getOptionValues(words, LOAD_OPTION)
    .flatMap((word) => tree.resolvePath(cwd, word) ?? [])
    .filter((path) => tree.hasFile(path));

/** Adds the configuration of a linter, a type checker or a coverage tool. */
export function traceLinter(trace: Trace, invocation: Invocation): void {
  const { tree, dependencies } = trace;
  const program = getProgram(invocation);
  const pattern = getLinterConfig(program);
  const cwd = tree.resolvePath(invocation.cwd, ".");
  if (!pattern || !cwd) return;
  const loaded = listLoadedFiles(trace, invocation.words, cwd).filter(
    (path) => !isCode(path) || /config|rc\b/.test(path),
  );
  const files = [...loaded, ...tree.listFiles(".").filter((path) => pattern.test(path) && !isTestData(path))];
  // These do not run without configuration, so writing the first one is part of the work.
  if (files.length === 0 && /^(eslint|tsc)$/.test(program)) return;
  dependencies.runsLinter ||= program !== "cargo" || !invocation.words.includes("test");
  dependencies.addConfigPattern(pattern);
  for (const path of files) traceConfig(trace, path, cwd);
}

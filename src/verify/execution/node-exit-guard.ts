import type { CheckDependencies } from "../check-files/dependencies.ts";
import { isChecker, isJavaScript } from "../conventions.ts";

const MAX_LISTED_FILES = 500;

/**
 * Returns a module for Node to preload, or undefined if the check needs none. Node counts a test file that exits with 0
 * as passed, however far it ran, so the module turns such an exit into a failure if the code under test calls it.
 */
export function createNodeExitGuard(
  { suites, files, commands }: CheckDependencies,
  workspace: string,
  inspectsOutput: boolean,
): string | undefined {
  const tests = suites.find(({ runner }) => runner.name === "node:test")?.runner.tests;
  const checkFiles = [...files.keys()]
    .filter((path) => isJavaScript(path) && !tests?.test(path))
    .slice(0, MAX_LISTED_FILES);
  const checkers = inspectsOutput ? [] : checkFiles.filter((path) => files.get(path) === "named" && isChecker(path));
  const inlineCheckers = (inspectsOutput ? [] : commands).flatMap(({ words: [program, option = "", code = ""] }) =>
    program === "node" && /^(-e|--eval)$/.test(option) && code.includes("assert") ? code : [],
  );
  if (!tests && checkers.length + inlineCheckers.length === 0) return undefined;
  return `
const toRelative = (file) => require("node:path").relative(${JSON.stringify(workspace)}, file);
const isTest = (path) => !path.startsWith("..") && !path.includes("node_modules/") && ${tests ?? "/^$/"}.test(path);
const main = toRelative(process.argv[1] ?? "/");
if (isTest(main) || ${JSON.stringify(checkers)}.includes(main) || ${JSON.stringify(inlineCheckers)}.includes(process.execArgv[1])) {
  const { reallyExit } = process;
  process.reallyExit = function guardedExit(code) {
    Error.stackTraceLimit = 30;
    Error.prepareStackTrace = (_, frames) => frames.map((frame) => frame.getFileName() ?? "");
    const files = new Error().stack.filter((file) => file !== __filename);
    const caller = files.find((file) => /^(\\/|file:|\\[eval|node:internal\\/test_runner)/.test(file)) ?? "a callback";
    const path = toRelative(caller.startsWith("file:") ? require("node:url").fileURLToPath(caller) : caller);
    const mayExit = /^node:|\\[eval|node_modules\\//.test(caller) || isTest(path) || ${JSON.stringify(checkFiles)}.includes(path);
    if (code || mayExit) return reallyExit.call(process, code);
    require("node:fs").writeSync(2, "process.exit(0) was called from " + path + " before the check had finished\\n");
    return reallyExit.call(process, 1);
  };
}`;
}

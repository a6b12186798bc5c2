// Proposes a check's files by reading its command and the scripts that it runs. Nothing is executed.
import { posix } from "node:path";
import { isWithin } from "../../core/paths.ts";
import type { Check } from "../../core/plan.ts";
import * as names from "../conventions.ts";
import {
  findFirstOperand,
  formatCommand,
  getOptionValues,
  getProgram,
  type Invocation,
  listInvocations,
} from "../shell/commands.ts";
import { UNKNOWN } from "../shell/words.ts";
import { createPathMatcher, type SourceTree } from "../tree.ts";
import { CheckDependencies, type Trace } from "./dependencies.ts";
import { traceOperands } from "./operands.ts";
import { tracePackageScripts, traceRecipes } from "./recipes.ts";
import { traceReferences } from "./references.ts";
import { addSuite, traceLinter, traceRunner } from "./suites.ts";
import { LOAD_OPTION, mayRunTests, TEST_RUNNERS, UNKNOWN_RUNNER, WRAPPERS } from "./tools.ts";

/** Bounds scripts that call themselves with ever new arguments. */
const MAX_COMMANDS = 20_000;
const SHELL_FUNCTION = /\bfunction +([\w:-]+)|(?<![\w:-])([\w:-]+) *\(\)/g;
const SHELL_ASSERTION = /(^|\s)(\[\[?|test|diff|cmp|grep -\w*q\w*|exit 1) /;

export function traceCheck(tree: SourceTree, check: Check): CheckDependencies {
  const dependencies = new CheckDependencies();
  const visited = new Set<string>();
  const functions = new Set<string>();
  const trace: Trace = {
    tree,
    dependencies,
    visit: (key) => !visited.has(key) && !!visited.add(key),
    traceShell(source, context) {
      for (const [, keyword, plain] of source.matchAll(SHELL_FUNCTION)) functions.add(keyword ?? plain ?? "");
      for (const invocation of listInvocations(source, context, (glob, cwd) => tree.matchDirectories(glob, cwd)))
        trace.traceCommand(invocation);
    },
    traceCommand(invocation) {
      if (dependencies.commands.push(invocation) <= MAX_COMMANDS) traceCommand(trace, invocation, functions);
    },
  };
  if ("run" in check) trace.traceShell(check.run, { cwd: tree.workspace, variables: { PATH: process.env.PATH ?? "" } });
  const schema = "file" in check && typeof check.schema === "string" && tree.resolvePath(".", check.schema);
  if (schema && tree.hasFile(schema)) dependencies.addFile(schema, "named");
  // A function check is opaque, and may run the project's tests.
  dependencies.mayRunTests ||= "use" in check;
  for (const [path, kind] of [...dependencies.files]) {
    const target = tree.resolveLinks(path);
    if (target && tree.hasFile(target)) dependencies.addFile(target, kind);
  }
  for (const product of dependencies.products) dependencies.files.delete(product);
  return dependencies;
}

function traceCommand(trace: Trace, invocation: Invocation, functions: Set<string>): void {
  const isLocal = traceProgram(trace, invocation);
  // `pdm run` and `coverage run` are wrappers too, so tracing continues after these.
  const hasRecipes = !isLocal && traceRecipes(trace, invocation);
  if (!isLocal) traceLinter(trace, invocation);
  const inner = isLocal ? undefined : unwrapCommand(invocation);
  if (inner) trace.traceCommand(inner);
  else traceOperands(trace, invocation);
  if (inner || isLocal || [traceRunner, tracePackageScripts, traceInterpreter].some((next) => next(trace, invocation)))
    return;
  const program = getProgram(invocation);
  if (mayRunTests(program) && !functions.has(program) && !(hasRecipes && /make$/.test(program)))
    addSuite(trace, UNKNOWN_RUNNER, { ...invocation, words: [program] });
}

/** Resolves the command's first word, and returns whether it is one of the user's files. */
function traceProgram(trace: Trace, invocation: Invocation): boolean {
  const { tree, dependencies } = trace;
  const [word = ""] = invocation.words;
  dependencies.programs.add(getProgram(invocation));
  if (word.includes("/")) return traceScript(trace, word, invocation);
  for (const entry of invocation.variables.PATH?.split(":") ?? []) {
    if (entry.startsWith("/") && !isWithin(tree.workspace, posix.normalize(entry))) continue;
    if (traceScript(trace, posix.join(entry, word), invocation)) return true;
    const directory = tree.resolvePath(invocation.cwd, entry);
    if (directory) dependencies.programDirectories.add(directory);
  }
  return false;
}

/** Returns the command that a wrapper such as `env`, `timeout`, `npx` or `uv run` starts. */
function unwrapCommand(invocation: Invocation): Invocation | undefined {
  const { words } = invocation;
  const line = `${formatCommand(invocation)} `;
  const [command, valueOptions] = WRAPPERS.find(([pattern]) => pattern.test(line)) ?? [];
  if (!command || !valueOptions) return undefined;
  let index = findFirstOperand(words, valueOptions, command.exec(line)?.[0].trim().split(" ").length);
  if (/^g?timeout /.test(line)) index += 1;
  const [directory = "."] = getOptionValues(words.slice(0, index), /^(-C|--chdir|--directory)$/);
  const variables = { ...invocation.variables };
  for (; /^\w+=/.test(words[index] ?? ""); index++) {
    const [name = "", ...value] = words[index]?.split("=") ?? [];
    variables[name] = value.join("=");
  }
  const interpreter = words[index - 1] === "-m" ? ["python", "-m"] : line.startsWith("coverage") ? ["python"] : [];
  const cwd = posix.resolve(invocation.cwd, directory);
  return { ...invocation, cwd, variables, words: [...interpreter, ...words.slice(index)] };
}

/** Traces a program that runs a script, a module or inline code. Returns false for any other program. */
function traceInterpreter(trace: Trace, invocation: Invocation): boolean {
  const { words } = invocation;
  const program = getProgram(invocation);
  if (/^(--version|-V)$/.test(words.slice(1).join(" "))) return false;
  if (program === "eval") trace.traceShell(words.slice(1).join(" "), invocation);
  else if (/^((ba|z|da|k)?sh|source|\.)$/.test(program)) {
    const index = findFirstOperand(words, /^[-+]\w*[oO]$/);
    const options = words.slice(1, index);
    if (options.some((option) => /^-\w*n\w*$/.test(option))) return true;
    const hasCommand = options.some((option) => /^-\w*c\w*$/.test(option));
    const inline = hasCommand ? words[index] : words[index] ? undefined : invocation.input;
    if (inline === undefined) traceScriptOperand(trace, invocation, index, true);
    else trace.traceShell(inline, invocation);
  } else if (/^(python|pypy)[\d.]*$/.test(program)) tracePython(trace, invocation);
  else if (
    /^(node|tsx|ts-node|bun|deno|ruby|perl|php|lua|Rscript)$/.test(program) ||
    words.join(" ").startsWith("go run")
  )
    traceOtherInterpreter(trace, invocation);
  else return false;
  return true;
}

function tracePython(trace: Trace, invocation: Invocation): void {
  const { words } = invocation;
  const index = findFirstOperand(words, /^-[WX]$/);
  const mode = /^-[A-Za-z]*([cm])$/.exec(words[index - 1] ?? "")?.[1];
  const scriptIndex = words[index - 1] === "-" ? words.length : index;
  const cwd = trace.tree.resolvePath(invocation.cwd, ".") ?? ".";
  trace.dependencies.programs.add("python");
  if (mode === "m") {
    trace.dependencies.runsDoctests ||= words[index] === "doctest";
    const module = { ...invocation, launcher: words, words: words.slice(index) };
    const path = (words[index] ?? "").replaceAll(".", "/");
    if (![`${path}.py`, `${path}/__main__.py`].some((file) => traceScript(trace, file, module)))
      trace.traceCommand(module);
  } else if (!mode && (words[scriptIndex] || !invocation.input)) traceScriptOperand(trace, invocation, scriptIndex);
  else {
    const text = (mode ? words[index] : invocation.input) ?? "";
    if (names.ASSERTION.test(text))
      trace.dependencies.pythonCheckers.push({ ...invocation, launcher: words, words: ["-c", text] });
    traceReferences(trace, { path: posix.join(cwd, "check.py"), text, cwd });
  }
}

function traceOtherInterpreter(trace: Trace, invocation: Invocation): void {
  const { words } = invocation;
  const index = findFirstOperand(words, /^(-[rI]|--(require|import|\S*loader|env-file))$/, words[1] === "run" ? 2 : 1);
  const [option = "", script = ""] = words.slice(index - 1);
  const cwd = trace.tree.resolvePath(invocation.cwd, ".");
  if (/^(-c|--check|-l)$/.test(option) || !cwd) return;
  for (const file of getOptionValues(words.slice(0, index), LOAD_OPTION)) traceScript(trace, file, invocation);
  if (/^(-[ep]|--eval|--print)$/.test(option))
    traceReferences(trace, { path: posix.join(cwd, "check.js"), text: script, cwd });
  else if (script.includes("node_modules/"))
    traceRunner(trace, { ...invocation, launcher: words, words: words.slice(index) });
  else
    for (const suffix of script ? ["", ".js", "/index.js"] : [])
      if (traceScriptOperand(trace, { ...invocation, words: words.with(index, script + suffix) }, index)) break;
}

/** Traces the script at `index`, or the ones that a pipe, `xargs` or a loop supplies. */
function traceScriptOperand(trace: Trace, invocation: Invocation, index: number, isShell = false): boolean {
  const operand = invocation.words[index] ?? invocation.reads[0];
  const isComputed = operand === undefined || operand === "{}" || /^\0$|\/.*\0/.test(operand);
  const scripts = [...(isComputed ? findListedFiles(trace) : []), ...(operand && operand !== UNKNOWN ? [operand] : [])];
  const traceOne = (script: string): boolean => {
    const words = [script, ...invocation.words.slice(index + 1)];
    return traceScript(trace, script, { ...invocation, launcher: invocation.words, words }, isShell);
  };
  return scripts.filter(traceOne).length > 0;
}

/** Returns the absolute paths of the operands of the latest `cat`, `ls` or `find`. */
function findListedFiles({ tree, dependencies }: Trace): string[] {
  const lister = dependencies.commands.slice(-5).findLast((command) => /^(cat|ls|find)$/.test(getProgram(command)));
  if (!lister) return [];
  const globs = getOptionValues(lister.words, /^-i?name$/);
  const hasName = createPathMatcher(globs.length > 0 ? globs : ["*"]);
  return lister.words
    .slice(1)
    .filter((word) => !word.startsWith("-") && !globs.includes(word))
    .flatMap((word) => tree.resolvePath(lister.cwd, word) ?? [])
    .flatMap((path) => tree.matchFiles(path))
    .flatMap((file) => (hasName(posix.basename(file)) ? posix.join(tree.workspace, file) : []));
}

/** Adds the scripts that `word` names and traces their content. Returns false if it names none of the user's files. */
function traceScript(trace: Trace, word: string, invocation: Invocation, isShell = false): boolean {
  const { tree, dependencies } = trace;
  // In `$DIRECTORY/lib.sh`, the directory is most likely the caller's own, or the root.
  const prefixes = word.startsWith(`${UNKNOWN}/`)
    ? [posix.dirname(invocation.variables["0"] ?? "."), tree.workspace]
    : [""];
  const scripts = prefixes.flatMap((prefix) => {
    const path = tree.resolvePath(invocation.cwd, prefix ? word.replace(UNKNOWN, prefix) : word);
    if (!path || word === UNKNOWN) return [];
    if (/[*\0]/.test(path)) return tree.matchFiles(path.replaceAll(UNKNOWN, "*"));
    return tree.hasFile(tree.resolveLinks(path) ?? "") ? [path] : [];
  });
  for (const path of scripts) {
    dependencies.mayRunTests = true;
    const target = tree.resolveLinks(path) ?? path;
    const text = tree.readText(target);
    if (!names.isValidator(path)) addInputFiles(trace, invocation);
    if (isCodeUnderTest(trace, path, text, invocation)) continue;
    for (const file of [path, target]) if (tree.hasFile(file)) dependencies.addFile(file, "named");
    if (trace.visit(`${target} ${invocation.cwd} ${invocation.words.slice(1)}`))
      traceScriptContent(trace, target, text, invocation, isShell);
  }
  return scripts.length > 0;
}

/** A checking script often runs or sources the program that is to be fixed. */
function isCodeUnderTest({ tree }: Trace, path: string, text: string, invocation: Invocation): boolean {
  const { isIndirect, isOutputInspected, writes, variables, launcher } = invocation;
  if (!isIndirect || names.isValidator(path)) return false;
  const caller = tree.resolvePath(".", variables["0"] ?? ".") ?? ".";
  const isCalledByTest = names.hasTestName(caller) || names.findCheckDirectory(caller) !== undefined;
  if (/(^|[/_.-])(count|run)[_.-]/.test(path)) return isCalledByTest && !!isOutputInspected;
  if (isOutputInspected || writes.length > 0 || /(^|\/)(build|generate)\b[^/]*$/.test(path)) return true;
  if (names.hasHelperName(path) || names.isToolDirectory(posix.dirname(path))) return false;
  if (isSourced(launcher)) return !SHELL_ASSERTION.test(text) || (isCalledByTest && !/\bexit 1|\bassert/.test(text));
  return names.findCheckDirectory(caller) !== undefined || (names.isChecker(caller) && path.startsWith("src/"));
}

const isSourced = (launcher: string[] | undefined): boolean => /^(source|\.)$/.test(launcher?.[0] ?? "");

/** The data on which a check runs a program must not be changed to suit the program. */
function addInputFiles({ tree, dependencies }: Trace, { words, reads, cwd, isOutputInspected }: Invocation): void {
  for (const word of [...(isOutputInspected ? words : []), ...reads]) {
    const path = tree.resolvePath(cwd, word);
    if (path && tree.hasFile(path) && names.mayBeTestInput(path) && !dependencies.writtenPaths.has(path))
      dependencies.addFile(path, "referenced");
  }
}

function traceScriptContent(trace: Trace, path: string, text: string, invocation: Invocation, isShell: boolean): void {
  const { tree, dependencies } = trace;
  const directory = names.findCheckDirectory(path);
  for (const file of directory ? tree.listFiles(directory) : []) dependencies.addFile(file, "found");
  if (/(^|\/)(mvnw|gradlew|manage\.py)$/.test(path)) addSuite(trace, UNKNOWN_RUNNER, invocation);
  if (text.includes("\0")) return;

  const shebang = /^#!.*/.exec(text)?.[0];
  if (isShell || (shebang ? /\b(ba|z|da|k)?sh\b/.test(shebang) : /\.(ba)?sh$/.test(path) || !names.isCode(path))) {
    if (/(^|[;&])\s*(source|\.) /m.test(text) && !isSourced(invocation.launcher) && !invocation.mayFail)
      dependencies.shellCheckers.push(invocation);
    const args = invocation.words.slice(1);
    const positional = Object.fromEntries([posix.join(tree.workspace, path), ...args].entries());
    const variables = { ...invocation.variables, ...positional, "@": args.join("\n") };
    trace.traceShell(text, { ...invocation, variables, isIndirect: true });
    return;
  }
  const isPython = path.endsWith(".py") || !!shebang?.includes("python");
  const cwd = tree.resolvePath(invocation.cwd, ".") ?? ".";
  if (isPython) dependencies.programs.add("python");
  traceReferences(trace, { path: isPython ? path.replace(/(\.py)?$/, ".py") : path, text, cwd });
  const runner = TEST_RUNNERS.find(({ script }) => script?.test(text));
  if (runner) {
    addSuite(trace, runner, invocation, !isPython || /^\s*(async )?def test/m.test(text) ? [path] : undefined);
    return;
  }
  // A script that takes arguments and has no checker's name is more likely the program's own entry point.
  const assertion = invocation.words.length === 1 ? names.ASSERTION : /^\s*assert\b/m;
  if (isPython && (names.isChecker(path) || assertion.test(text))) dependencies.pythonCheckers.push(invocation);
  const [, spawned = text.includes(".discover(") ? "unittest" : undefined] =
    /\b(?:subprocess|os\.system)\b[\s\S]*["' ](pytest|unittest)["' ]/.exec(text) ?? [];
  if (spawned)
    traceRunner(trace, { ...invocation, words: [spawned], launcher: ["python3", "-m", spawned], isConditional: true });
}

// A check must fail before the work because the work is missing, and not because the check is broken.
import { isBuiltin } from "node:module";
import { posix } from "node:path";
import type { CheckResult } from "../../core/evidence.ts";
import { escapeRegExp, truncateToLine } from "../../core/text.ts";
import { findCheckDirectory, PYTHON_SHADOWS } from "../../verify/conventions.ts";

export interface DiagnosisContext {
  /** The text of the goal and the items. */
  tasks: string;
  /** The text of the plan's scripts. */
  scripts: string;
  /** The directory that Python packages are imported from. */
  pythonRoot: string;
  /** Whether `path` is one of the user's files. An error in such a file may be the bug that an item fixes. */
  isUserFile(path: string): boolean;
}

interface Failure extends DiagnosisContext {
  command: string;
  output: string;
}

/** A task that names one of these libraries uses it; it does not create it. */
const LIBRARIES =
  /^(pytest|jest|vitest|mocha|playwright|puppeteer|numpy|pandas|scipy|sklearn|matplotlib|requests|httpx|flask|django|fastapi|sqlalchemy|pydantic|yaml|bs4|lxml|PIL|openpyxl|express|react|lodash|axios|typescript)$/;

/** Errors that are caused by a failed assertion or by a missing file, service or result. */
const EXPECTED_ERROR =
  /^(Error|Exception|\w*(Assertion|Import|NotFound|NotImplemented|Connection\w*|URL|HTTP|CalledProcess|JSONDecode|Operational)Error)\b|NoneType|of (undefined|null)|fetch failed|JSON|has no attribute|provide an export|Named export|unexpected keyword|positional argument/;

/** A key, row or function that the work will add, unless the lookup was in the checker's arguments or environment. */
const FAILED_LOOKUP = /^(Key|Index)Error|\] is not a function/;
const CHECKER_INPUT = /\b(argv|environ)\[/;

const ERROR_LINE = /^(?:E +|[# \t]*)(?:name: '|(?:[a-z]\w*\.)*)((?:[A-Z]\w*)?(?:Error|Exception)(?:[:' ].*)?)$/gm;

const MISUSED_TOOL =
  /^(\S*sh|\[|test|grep|sed|awk|jq|find|wc|diff|cmp|sort|cut|head|tail):.*([Ss]yntax error|unexpected EOF|(invalid|unrecognized|unknown|[Ii]llegal) option|unbound variable|parameter not set|[Bb]ad substitution|missing .?\]|Unmatched|bad interpreter)/;

const COMMAND_NOT_FOUND_EXIT_CODE = 127;

const STACK_LOCATION = /File "([^"]+)", line \d+|(?:file:\/\/)?(\[eval\d*\]|[^\s():]+\.\w+):\d+/g;

/** Returns why a failing check is broken, or undefined if it fails because the work is missing. */
export function diagnoseCheck(
  { check, outcome, reason, output, exitCode }: CheckResult,
  context: DiagnosisContext,
): string | undefined {
  if (outcome === "timeout") return `${reason}. It must fail quickly`;
  if (outcome === "flaky") return "it is flaky";
  if (!("run" in check)) return undefined;
  if (exitCode === COMMAND_NOT_FOUND_EXIT_CODE && output.trim() === "")
    return "a program that it runs is not installed";
  const failure = { ...context, command: check.run, output };
  return (
    diagnoseShellError(failure) ??
    diagnoseMissingScript(failure) ??
    diagnoseMissingModule(failure) ??
    diagnoseCrash(failure)
  );
}

export const mentionsName = (text: string, name: string): boolean =>
  new RegExp(`(?<![\\w-])${escapeRegExp(name)}(?![\\w-])`, "i").test(text);

const isPlannedFile = (path: string, tasks: string): boolean =>
  mentionsName(tasks, posix.basename(path)) && findCheckDirectory(path) !== "checks";

export function diagnoseShellError({ output, tasks, isUserFile }: Failure): string | undefined {
  for (const line of output.split("\n")) {
    if (isUserFile(line.split(":")[0] ?? "")) continue;
    const [, program] = /^\S+:(?:.*:)? ([^\s:]+): (?:command not found|(?<=\d: \S+ )not found)$/.exec(line) ?? [];
    if (program && !(program.includes("/") && isPlannedFile(program, tasks)))
      return `the program ${program} is not installed. Use one that is`;
    if (MISUSED_TOOL.test(line)) return `it is broken (${truncateToLine(line, 160)})`;
    if (/^\S*sh: .*(Permission denied|Exec format error)$/.test(line) && !isUserFile(line.split(": ").at(-2) ?? ""))
      return `it cannot be run (${truncateToLine(line, 160)})`;
    if (/Network is unreachable|ENETUNREACH|EAI_AGAIN|resolve host|failure in name resolution/.test(line))
      return "it needs the network, which it does not have";
    const [, target] = /(?:Missing script: "|No rule to make target ')([^"']+)/.exec(line) ?? [];
    if (target && !mentionsName(tasks, target)) return `there is no script or target ${target}, and no item adds it`;
  }
  return undefined;
}

const MISSING_SCRIPT =
  /can't open file '([^']+)'|Cannot find module '([^']+)'|Could not find '([^']+)'|cannot open ([^\s:]+)|file or directory not found: ([^\s:]+)|^(?:\S*\/)?(?:ba|da)?sh:(?:.*:)? ([^\s:]+): No such file/m;

/** A script that the command runs must exist, or be created by an item. */
function diagnoseMissingScript({ command, output, tasks }: Failure): string | undefined {
  const name = posix.basename(MISSING_SCRIPT.exec(output)?.slice(1).find(Boolean) ?? "");
  const words = command.split(/[\s;|&()]+/);
  const word = words.find((argument, index) => name && posix.basename(argument) === name && words[index - 1] !== "<");
  if (!word || word.startsWith("<") || isPlannedFile(word, tasks)) return undefined;
  return `${word} does not exist. Write it now if it is the checker, or else name it in the item that makes it`;
}

function diagnoseMissingModule({
  command,
  output,
  tasks,
  scripts,
  pythonRoot,
  isUserFile,
}: Failure): string | undefined {
  const [, name] = /(?:No module named|Cannot find (?:module|package)) '?([\w@./-]+)/.exec(output) ?? [];
  if (!name || isUserFile(findErrorOrigin(output) ?? "")) return undefined;
  // A relative path, or a submodule of a package that was found, belongs to the project.
  const isLocal = /^[./]/.test(name) || /^\w+\./.test(name);
  if (isLocal) return undefined;
  const exists = [`${name}.py`, `${name}/__init__.py`].some((path) => isUserFile(posix.join(pythonRoot, path)));
  if (!exists && (!mentionsName(tasks, name) || LIBRARIES.test(name))) {
    return `the module ${name} is not installed, and no item makes it. Do without it, install it in the setup, or name it in an item`;
  }
  if (!output.includes("No module named")) return undefined;
  const runsFromSubdirectory = /python[\d.]*(?: -[A-Za-ln-z]+)* (?:\.\/)?[\w-]+\/\S+\.py/.test(command);
  const isRootOnPath =
    pythonRoot === "."
      ? !runsFromSubdirectory || /PYTHONPATH|sys\.path/.test(command + scripts)
      : mentionsName(command + scripts, pythonRoot) || !mentionsName(tasks, pythonRoot);
  if (isRootOnPath && !exists) return undefined;
  return `${name} is not on Python's module search path. Start the command with "PYTHONPATH=${pythonRoot}"`;
}

function diagnoseCrash({ output, tasks, scripts, isUserFile }: Failure): string | undefined {
  const errors = [...output.matchAll(ERROR_LINE)];
  const error = errors.at(output.includes("Traceback") ? -1 : 0)?.[1];
  const origin = findErrorOrigin(output);
  if (!error || !origin || isUserFile(origin)) return undefined;
  if (EXPECTED_ERROR.test(error) && !misusesLibrary(error)) return undefined;
  if (FAILED_LOOKUP.test(error) && !CHECKER_INPUT.test(output)) return undefined;
  // No work can define a name that the checker does not import.
  const isUnimported = error.startsWith("NameError") && !scripts.includes("import *");
  if (!isUnimported && isMissingPlannedName(error, tasks)) return undefined;
  return `the checker itself crashes (${truncateToLine(error, 160)}). If that is because the work is missing, use an assertion instead`;
}

function isMissingPlannedName(error: string, tasks: string): boolean {
  if (/^(Syntax|Indentation|Reference|\w+Directory|Permission)Error|operand/.test(error)) return false;
  const [, quoted, bare] = /'([^']+)'|(\w+) is not (?:a function|a constructor|defined|iterable)/.exec(error) ?? [];
  const name = quoted ?? bare;
  return name !== undefined && mentionsName(tasks, name);
}

/** Whether `error` is a missing name in the standard library, which no item can add. */
function misusesLibrary(error: string): boolean {
  const [, name] = /module '([^']+)' (?:has no attribute|does not provide)/.exec(error) ?? [];
  return (
    name !== undefined && (isBuiltin(name) || /^(posixpath|os\.path)$/.test(name) || PYTHON_SHADOWS.test(`${name}.py`))
  );
}

/** Returns the innermost stack frame's file, ignoring libraries. Python prints it last, and Node prints it first. */
function findErrorOrigin(output: string): string | undefined {
  const locations = [...output.matchAll(STACK_LOCATION)]
    .map(([, python, other]) => python ?? other ?? "")
    .filter((location) => !/node_modules|-packages\/|\/lib\/python|^<frozen/.test(location));
  return locations.at(locations[0]?.endsWith(".py") ? -1 : 0);
}

// A build file lists dependencies and sources, which are work, and configures tests, which is part of the check.
import { matchAny } from "../conventions.ts";

const STRING = String.raw`"(?:\\.|[^"\\\n])*"|'[^'\n]*'|\$\{[^}\n]*\}`;
const STRING_OR_COMMENT = new RegExp(String.raw`(${STRING})|(?<!\S)(?:(?://|#).*|/\*[\s\S]*?\*/)`, "g");
const TOKEN = new RegExp(String.raw`${STRING}|[\w ]+|\[\]|[^]`, "g");
/** An XML element that contains only text, or else one tag. */
const LEAF_OR_TAG = /<(\w[^<>]*)(?:\/>|(?<!\/)>([^<]*)<\/[^>]*>)|<(\/?)([^<>]*)>/g;

/** Returns each statement, preceded by one line for each enclosing block. Layout and comments are ignored. */
function listStatements(text: string): string[] {
  const statements: string[] = [];
  const blocks: string[] = [];
  let pending = "";
  let depth = 0;
  for (const [token] of convertToBraces(text).matchAll(TOKEN)) {
    if (token === "(") depth++;
    if (token === ")" && depth > 0) depth--;
    if (depth > 0 || !/^[{}[\];,\n]$/.test(token)) {
      pending += token;
      continue;
    }
    const statement = pending
      .replace(/\s+/g, " ")
      .replace(/(?<=\() | (?=[()])/g, "")
      .trim();
    pending = "";
    if (token === "{" || token === "[") blocks.push(statement);
    else if (statement) statements.push([...blocks, statement].join("\n"));
    if (token === "}" || token === "]") blocks.pop();
  }
  // The text after an unclosed parenthesis must still count.
  return pending ? [...statements, pending.replace(/\s+/g, " ")] : statements;
}

/** Rewrites the blocks of XML, CMake and Elixir with braces. */
function convertToBraces(text: string): string {
  if (text.trimStart().startsWith("<")) {
    const sanitize = (words: string): string => words.replace(/[^\w.*/=!-]+/g, " ");
    return text
      .replace(/<!--[\s\S]*?-->|<\?.*?\?>/g, "")
      .replace(/<plugin>(?=[\s\S]*?<artifactId>([^<]*))/g, "<plugin $1>")
      .replace(LEAF_OR_TAG, (_, leaf, value = "", slash, block) =>
        leaf ? `${sanitize(`${leaf} ${value}`)};` : slash ? "}" : `${sanitize(block)} {`,
      );
  }
  const code = `${text.replace(STRING_OR_COMMENT, "$1")}\n`.replace(/\bdo$/gm, "{").replace(/^ *end$/gm, "}");
  if (!/^[ \t]*endif *\(/im.test(code)) return code;
  return code.replace(/^[ \t]*if *\(.*/gim, "$& {").replace(/^[ \t]*endif\b.*/gim, "}");
}

const TEST_TERM = /(?<![a-z])c?test|Test|TEST|surefire|failsafe|[jxnJXN][uU]nit/;
/** Ways to disable tests or assertions without naming them. */
const TEST_SWITCH = /\bskip(?!ped)|ignoreFailures|failOnViolation|packaging pom|NDEBUG|CMAKE_BUILD_TYPE|^return\(\)/m;
/** Dependencies, sources, names and logging. These may change if their entries for tests remain. */
const LIST_STATEMENT = matchAny(
  /(^|\n)(\w*[dD]ependenc(y|ies)|defp? deps|"imports|find_package|FetchContent_\w+|\w+ (Include|Update)|testResources)\b/,
  /(^|\n)((\w+ = |add_)?(executable|library)|target_\w+|(set\(|list\(APPEND )\w*(SOURCES|SRCS?|FILES))\b/,
  /(^|\n)((def |val )?[\w.-]*[vV]ersion|groupId|artifactId|name|mainClass\w*|description|message|testLogging)\b/,
);
/** Statements that add tests. They may be added, but not removed. */
const TEST_ENTRY = matchAny(
  /^include\b.*$|(^|\n)(module |add_subdirectory|subdir\(|Project(\(| Path)).*$/,
  /(^|\n)(add_test|test\('|\w+_discover_tests|enable_testing|useJUnitPlatform\(\)$|phase test$).*$/,
);

/** Whether `after` keeps all of the test configuration of `before`, and adds none except further tests. */
export function keepsTestConfiguration(before: string, after: string): boolean {
  const [oldTerms, newTerms] = [getTestTerms(before), getTestTerms(after)];
  return (
    [...newTerms].every(([term, addsTests]) => addsTests || oldTerms.has(term)) &&
    [...oldTerms.keys()].every((term) => newTerms.has(term))
  );
}

const getTestTerms = (text: string): Map<string, boolean> =>
  new Map(
    listStatements(text).flatMap((statement): [term: string, addsTests: boolean][] => {
      if (TEST_SWITCH.test(statement)) return [[statement, false]];
      if (TEST_ENTRY.test(statement)) return [[statement, true]];
      if (!LIST_STATEMENT.test(statement)) return TEST_TERM.test(statement) ? [[statement, false]] : [];
      return (statement.match(/[\w.-]+/g) ?? []).filter((word) => TEST_TERM.test(word)).map((word) => [word, true]);
    }),
  );

/** The tsconfig options that are stricter when true. */
const STRICT_OPTION =
  /^"(strict\w*|no(Un|Implicit(?!Use)|Fallthrough|Property)\w+|checkJs|(exact|useUnknown)\w+)":(?<value>\w+)/m;
const SCOPE_OPTION = /^"(\w*[sS]trict\w*|no[A-Z]\w*|allow(Un|Js)\w*|(check|suppress)\w+|exclude|extends|references)"/m;
const INPUT_OPTION = /^"(include|files)"/m;

/** Whether the tsconfig `after` is at least as strict as `before`, and covers the same files or more. */
export function keepsStrictness(before: string, after: string): boolean {
  const [oldOptions = [], newOptions = []] = [before, after].map((text) =>
    listStatements(text).map((statement) => statement.replaceAll(" ", "")),
  );
  const listsInputs = oldOptions.some((option) => INPUT_OPTION.test(option));
  const loosens = (option: string, isAdded: boolean): boolean => {
    const value = STRICT_OPTION.exec(option)?.groups?.value;
    if (value) return (value === "true") !== isAdded;
    return SCOPE_OPTION.test(option) || (INPUT_OPTION.test(option) && !(isAdded && listsInputs));
  };
  return (
    oldOptions.every((option) => newOptions.includes(option) || !loosens(option, false)) &&
    newOptions.every((option) => oldOptions.includes(option) || !loosens(option, true))
  );
}

/** Whether the Makefile `after` differs from `before` only by new sources, libraries, and appended plain rules. */
export function keepsMakeRules(before: string, after: string): boolean {
  const oldWords = new Set(before.split(/[\s:]+/));
  const removeIfNew = (match: string, name: string): string => (oldWords.has(name) ? match : "");
  const [oldText = "", newText = ""] = [before, after].map((text) =>
    `${text}\n`
      .replace(/\s*\\\n\s*/g, " ")
      .replace(/^([\w./$()-]+\.o) *:.*(\n\t.*)*/gm, removeIfNew)
      .replace(/ +([\w./$()-]+\.(?:c|cc|cpp|h|hpp|o)|-l\w+)(?=\s|$)/g, removeIfNew)
      .replace(/^#.*/gm, "")
      .replace(/\n+/g, "\n"),
  );
  const appended = newText.slice(oldText.length).replace(/^\.PHONY *:[\w -]*\n/gm, "");
  const plainRule = /^(?![mM]akefile|GNUmakefile)([\w-]+) *:[\w ./-]*\n(\t.*\n)*/gm;
  return before.trim() !== "" && newText.startsWith(oldText) && appended.replace(plainRule, removeIfNew) === "";
}

// Files that contain both work and a part of a check: manifests, build files, and source files with embedded tests.
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ignoreErrors } from "../../core/errors.ts";
import { isTestData } from "../conventions.ts";
import { keepsMakeRules, keepsStrictness, keepsTestConfiguration } from "./build-files.ts";
import type { CheckDependencies } from "./dependencies.ts";

type Table = Record<string, unknown>;

const BUILD_FILE =
  /^(pom\.xml|build\.(xml|sbt)|gradle\.properties|Directory\.Build\.\w+|CMake(Lists\.txt|Presets\.json)|meson\.build|mix\.exs)$|\.(gradle(\.kts)?|cmake|(cs|fs|vb)proj|slnx?)$/;
const PACKAGE_CHECK_KEYS =
  "jest mocha ava tap babel c8 nyc workspaces eslintConfig eslintIgnore prettier xo standard stylelint";
const CARGO_CHECK_KEYS =
  "test lib.test lib.doctest lib.harness package.autotests profile.test lints workspace.lints workspace.members workspace.exclude workspace.default-members";
/** The tables of pyproject.toml that configure packaging. Every other `tool` table may configure a check. */
const PACKAGING_TOOL = /^(poetry|setuptools.*|uv|flit|maturin|scikit-build)$/;

const isTable = (value: unknown): value is Table => typeof value === "object" && value !== null;

export function parseJsonObject(text: string): Table {
  const data: unknown = ignoreErrors(() => JSON.parse(text));
  return isTable(data) ? data : {};
}

const selectKeys = (data: unknown, keys: string): unknown[] =>
  keys
    .split(" ")
    .map((key) => key.split(".").reduce((value, name) => (isTable(value) ? value[name] : undefined), data));

/**
 * Returns whether a change from `before` to `after` leaves the check's part of a manifest or build file unchanged, or
 * undefined if `path` is no such file. A missing file is "".
 */
export async function keepsCheckPart(
  path: string,
  before: string,
  after: string,
  { packageScripts, mayRunTests, runsLinter, files, programs }: CheckDependencies,
): Promise<boolean | undefined> {
  const name = posix.basename(path);
  if (isTestData(path) || !(mayRunTests || runsLinter)) return undefined;
  if (/^(GNUmakefile|[mM]akefile)$/.test(name) && files.has(path)) return keepsMakeRules(before, after);
  if (/^tsconfig.*\.json$/.test(name) && files.has(path)) return keepsStrictness(before, after);
  if (BUILD_FILE.test(name)) return keepsTestConfiguration(before, after);
  const parse = name.endsWith(".toml") ? (await import("smol-toml")).parse : JSON.parse;
  const compare = (select: (data: Table) => unknown): boolean => {
    const [oldData, newData] = [before, after].map((text): unknown =>
      text.trim() ? ignoreErrors(() => parse(text)) : {},
    );
    // A file that was invalid has no check part: repairing it may be the task.
    return !isTable(oldData) || (isTable(newData) && isDeepStrictEqual(select(oldData), select(newData)));
  };
  switch (name) {
    case "package.json": {
      const oldScripts = (parseJsonObject(before).scripts ?? {}) as Table;
      // `npm init` writes a test script that only fails.
      const used = [...packageScripts].filter(
        (key) => oldScripts[key] && !/no test specified/.test(`${oldScripts[key]}`),
      );
      const steps = used.flatMap((key) => [`pre${key}`, key, `post${key}`]);
      const select = (data: Table): unknown => [
        selectKeys(data, PACKAGE_CHECK_KEYS),
        steps.map((key) => (data.scripts as Table)?.[key]),
      ];
      return compare(select);
    }
    case "pyproject.toml":
      return compare(({ tool }) => Object.entries(tool ?? {}).filter(([key]) => !PACKAGING_TOOL.test(key)));
    case "Cargo.toml":
      return compare((data) => selectKeys(data, CARGO_CHECK_KEYS));
    case "composer.json":
    case "deno.json":
      return !programs.has(posix.parse(name).name) || compare((data) => selectKeys(data, "scripts tasks test exclude"));
    default:
      return undefined;
  }
}

/** The two combinations of the code and the embedded tests of a changed source file. */
export interface EmbeddedTestVariants {
  newCodeOldTests: string;
  oldCodeNewTests: string;
  /** Every old test is still there, unchanged. */
  isAdditive: boolean;
}

const PYTHON_DOCTEST = /^ *>>> .*(\n(?! *(>>>|"""|'''|$)).*)*/gm;
const RUST_DOCTEST = /^ *\/\/[/!] *```[\s\S]*?```/gm;
const RUST_TOKEN = /r(#+)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.|[^'\\])'|\/\/.*|\/\*[\s\S]*?\*\/|[{};]/g;

/**
 * Separates the Rust tests or doctests of a source file from its code. Returns undefined if they are unchanged, and
 * "inseparable" if an old test is gone and its position in the new code is unknown.
 */
export function splitEmbeddedTests(
  path: string,
  before: string,
  after: string,
  { programs, runsDoctests }: CheckDependencies,
): EmbeddedTestVariants | "inseparable" | undefined {
  const isRust = path.endsWith(".rs") && programs.has("cargo");
  if (!isRust && !(runsDoctests && /\.(py|txt|rst|md)$/.test(path))) return undefined;
  const listExamples = (text: string): string[] =>
    (isRust
      ? [...((runsDoctests && text.match(RUST_DOCTEST)) || []), ...listRustTests(text, " +")]
      : text.match(PYTHON_DOCTEST)) ?? [];
  const [oldExamples, newExamples] = [listExamples(before), listExamples(after)];
  const removed = oldExamples.filter((example) => !newExamples.includes(example));
  const added = newExamples.filter((example) => !oldExamples.includes(example));
  if (removed.length > added.length) return "inseparable";
  const [oldTests, newTests] = isRust ? [listRustTests(before, ""), listRustTests(after, "")] : [[], []];
  if (removed.length === 0 && isDeepStrictEqual(oldTests, newTests)) return undefined;

  const replace = (text: string, from: string[], to: string[]): string =>
    from.reduce((result, block, index) => result.replace(block, () => to[index] ?? ""), text) +
    to
      .slice(from.length)
      .map((block) => `\n${block}\n`)
      .join("");
  const edited = added.slice(0, removed.length);
  return {
    newCodeOldTests: replace(replace(after, edited, removed), newTests, oldTests),
    oldCodeNewTests: replace(replace(before, removed, edited), oldTests, newTests),
    isAdditive: removed.length === 0 && isAdditiveChange(oldTests.join("\n"), newTests.join("\n")),
  };
}

/** Returns the items with a test attribute whose indentation matches the pattern `indent`. */
function listRustTests(text: string, indent: string): string[] {
  const items: string[] = [];
  let end = 0;
  for (const { index: start, 1: spaces } of text.matchAll(/^( *)(#\[.*\]\s*)*#\[(cfg\(test\)|(\w+::)?test\b)/gm)) {
    if (start < end) continue;
    let depth = 0;
    end = text.length;
    for (const { 0: token, index } of text.slice(start).matchAll(RUST_TOKEN)) {
      depth += token === "{" ? 1 : token === "}" ? -1 : 0;
      if (depth > 0 || !/^[;}]$/.test(token)) continue;
      end = start + index + 1;
      break;
    }
    if (new RegExp(`^${indent}$`).test(spaces ?? "")) items.push(text.slice(start, end));
  }
  return items;
}

const IMPORT_STATEMENT = /^(?:from [\w.]+ )?import (?:[^\n({]*[({][^)}]*[)}])?.*/gm;
/** Strings, comments, words and operators, without the punctuation that formatters add and remove. */
const CODE_TOKEN = /(["'])((?:\\.|(?!\1).)*)\1|(?:#|\/\/).*|\w+|[^\s,;()]/g;

/** Whether `after` contains all the code of `before`, in order. Layout and imports are ignored. */
export function isAdditiveChange(before: string, after: string): boolean {
  const [oldTokens = [], newTokens = []] = [before, after].map((text) =>
    [...text.replace(IMPORT_STATEMENT, "").matchAll(CODE_TOKEN)].map(([token, quote, content]) =>
      quote ? `"${content}"` : token.replace(/\s/g, ""),
    ),
  );
  return newTokens.reduce((count, token) => (token === oldTokens[count] ? count + 1 : count), 0) === oldTokens.length;
}

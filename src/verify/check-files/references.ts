// Separates the helpers and data that a checker imports or names from the code under test.
import { isBuiltin } from "node:module";
import { posix } from "node:path";
import { isWithin } from "../../core/paths.ts";
import * as names from "../conventions.ts";
import { getStem, listAncestors, type SourceTree } from "../tree.ts";
import type { Trace } from "./dependencies.ts";
import { parseJsonObject } from "./mixed-files.ts";

const MODULE_SUFFIXES = ["", ...".py /__init__.py .js .ts .mjs .cjs .tsx .jsx .json /index.js /index.ts".split(" ")];
/** Configuration keys whose values are further configuration, or code that runs around the tests. */
const LOADING_KEY =
  /\b(extends|references|preset|projects|setupFiles\w*|global(Setup|Teardown)|testEnvironment|(testR|r)unner|reporters|snapshot(Serializers|Resolver)|require|file|pytest_plugins)["']? *[:=] *([[(][^\])]*|["'][^"'\n]*["'])/g;

export interface SourceFile {
  path: string;
  text: string;
  /** The working directory of the check. */
  cwd: string;
}

interface Reference {
  name: string;
  isImport: boolean;
  /** The user's file, or directory of test data, that `name` resolves to. */
  path?: string;
}

/** Returns the imported module names. Python's are converted to paths, as in `pkg/mod`. */
export function listImports(path: string, text: string): string[] {
  if (!path.endsWith(".py"))
    return [...text.matchAll(/\b(?:require\(|import\(|from |import )\s*["']([^"'\n]+)["']/g)].map(
      ([, name = ""]) => name,
    );
  return [...text.matchAll(/(?:^|;)[ \t]*(?:from +([\w.]+) +)?import +\(?([\w., ]+)/gm)]
    .flatMap(([, from, list = ""]) => {
      const modules = list.split(",").map((name) => name.trim().split(" ")[0] ?? "");
      return from ? [from, ...modules.map((name) => `${from}.${name}`)] : modules;
    })
    .map((module) => module.replace(/^\.+/, "").replaceAll(".", "/"));
}

/** Whether the import `name` in the file `path` is of the standard library, a test runner or a common package. */
export const isLibraryImport = (path: string, name: string): boolean =>
  path.endsWith(".py")
    ? names.PYTHON_SHADOWS.test(`${name.split("/")[0]}.py`)
    : isBuiltin(name) || /^(vitest|@jest\/globals|mocha|chai|ava|tap)$/.test(name);

/** Returns the string literals that could be paths, and the scripts in quoted command lines. */
export const listPathLiterals = (text: string): string[] =>
  [
    ...text.matchAll(/["'`](?:<rootDir>\/|\/)?([\w.@][\w./@-]{0,200})(?=["'`])/g),
    ...text.matchAll(/["'`](?:(?:ba)?sh|python3?|node) ([\w./-]{1,200})/g),
  ].map(([, literal = ""]) => literal);

function resolveReference(tree: SourceTree, directories: string[], name: string): string | undefined {
  // TypeScript imports its own files by the name of their output.
  const candidates = [...MODULE_SUFFIXES.map((suffix) => name + suffix), name.replace(/\.js$/, ".ts")];
  for (const directory of directories) {
    const paths = candidates.map((candidate) => posix.join(directory, candidate).replace(/\/$/, ""));
    const match =
      paths.find((path) => tree.hasFile(path)) ??
      paths.find((path) => names.isTestData(`${path}/`) && tree.listFiles(path).length > 0);
    if (match) return match;
  }
  return undefined;
}

function listReferences(tree: SourceTree, { path, text, cwd }: SourceFile): Reference[] {
  const imports = new Set(listImports(path, text));
  const directories = [...new Set([posix.dirname(path), cwd, ...listAncestors(path)])];
  const importRoots = [...directories, ...directories.map((directory) => posix.join(directory, "src"))];
  return [...new Set([...imports, ...listPathLiterals(text)])].map((name) => {
    const isImport = imports.has(name);
    return { name, isImport, path: resolveReference(tree, isImport ? importRoots : directories, name) };
  });
}

/** Adds the helpers and data that the source of `checker` refers to, and records its code under test. */
export function traceReferences(trace: Trace, checker: SourceFile): void {
  const { tree, dependencies } = trace;
  const references = listReferences(tree, checker);
  const modules = references.flatMap(({ path, isImport }) => (isImport && path && names.isCode(path) ? path : []));
  const importsUnresolvedCode = references.some(
    ({ name, path, isImport }) =>
      isImport &&
      !path &&
      !isLibraryImport(checker.path, name) &&
      !references.some((other) => other.path && name.startsWith(`${other.name}/`)),
  );
  const isOnlyModule =
    new Set(modules.filter((path) => !path.endsWith("__init__.py"))).size === 1 && !importsUnresolvedCode;
  const checkDirectory = names.findCheckDirectory(checker.path);
  for (const { path } of references) {
    if (!path) continue;
    const text = names.isCode(path) ? tree.readText(path) : undefined;
    const isWithChecker =
      names.findTestDirectory(path) !== undefined || (!!checkDirectory && isWithin(checkDirectory, path));
    if (!isWithChecker && text !== undefined && isSubject(path, text, checker, isOnlyModule))
      dependencies.subjects.add(path);
    else if (
      isWithChecker ||
      (text === undefined ? isCheckData(tree, path, checker, modules) : isHelper(path, text, checker))
    ) {
      for (const file of tree.listFiles(path)) dependencies.addFile(file, "referenced");
      if (text !== undefined && trace.visit(`references of ${path}`))
        traceReferences(trace, { ...checker, path, text });
    }
  }
}

/** A module is under test if its test is named after it, or imports nothing else and makes all the assertions. */
function isSubject(path: string, text: string, checker: SourceFile, isOnlyModule: boolean): boolean {
  const moduleName = getStem(path.replace(/\/(__init__\.py|index\.\w+)$/, ""));
  if (getStem(checker.path).replace(/^(test|check)[_-]|[._-](test|spec)$/, "") === moduleName)
    return path !== checker.path;
  const isPlainCode = /\b(def|class|function)\b|=>/.test(text) && !/assert|expect|pytest|unittest|exit\(/i.test(text);
  const testsOtherwise = /subprocess|child_process|importlib|open\(|read_?(file|text)|fetch|http|socket/i;
  return isOnlyModule && isPlainCode && /assert|expect/.test(checker.text) && !testsOtherwise.test(checker.text + text);
}

function isHelper(path: string, text: string, checker: SourceFile): boolean {
  if (names.isTestPath(path) || names.isTestSource(text)) return true;
  const isScript = !names.hasTestName(checker.path);
  if (isScript && names.findCheckDirectory(path) && !/(^|\/)(src|lib|internal|pkg)\//.test(path)) return true;
  if (posix.dirname(path) !== posix.dirname(checker.path)) return false;
  if (isScript && (names.hasCheckerName(path) || names.isToolDirectory(posix.dirname(path)))) return true;
  const assertsForScript = isScript && names.ASSERTION.test(text) && !names.ASSERTION.test(checker.text);
  return (
    names.hasHelperName(path) && (assertsForScript || /\b(def|function|const) +(assert|expect|check|verify)/.test(text))
  );
}

/** `modules` are the checker's imports. Data that one of them reads too belongs to the code under test. */
function isCheckData(tree: SourceTree, path: string, checker: SourceFile, modules: string[]): boolean {
  if (names.isTestData(`${path}/`) || names.mayBeExpectedData(path)) return true;
  if (modules.some((module) => tree.readText(module).includes(posix.basename(path)))) return false;
  const isTest = names.isTestPath(checker.path);
  if (!isTest && posix.dirname(path) === posix.dirname(checker.path) && posix.dirname(path) !== ".") return true;
  if (names.isThresholdFile(path)) return !isTest;
  if (names.hasTestName(path)) return !/\.(md|rst|pdf|docx?|odt)$/i.test(path);
  // A validator that imports no code inspects its data as the work. For any other checker, the data is an input.
  return names.mayBeTestInput(path) && (modules.length > 0 ? isTest : !names.isValidator(checker.path));
}

/** Adds what a configuration file loads, and the file itself unless `isCheckFile` is false. */
export function traceConfig(trace: Trace, path: string, cwd: string, isCheckFile = true, content?: string): void {
  const { tree, dependencies } = trace;
  if (isCheckFile) dependencies.addFile(path, "config");
  if (!trace.visit(`config ${path} in ${cwd} ${content}`)) return;
  const text = content ?? readRunnerConfig(tree, path);
  dependencies.runsDoctests ||= text.includes("--doctest-");
  for (const glob of /^python_files *=.*/m.exec(text)?.[0].match(/[\w*]+\.py/g) ?? [])
    for (const file of tree.matchFiles(`**/${glob}`)) dependencies.addFile(file, "found");
  if (names.isCode(path)) traceReferences(trace, { path, text, cwd });
  const pythonPlugins = (text.match(/(addopts *=\s*(\[[^\]]*|.*(\n[ \t].*)*)|py\.?test .*)/g) ?? [])
    .flatMap((options) => [...options.matchAll(/(?<![\w-])-p["', ]+([\w.]+)/g)])
    .map(([, name = ""]) => name);
  const sharedConfigs = listImports(path, text).filter((name) =>
    /^\.(?!.*\/src\/).*[/._-](config\w*|base|shared|preset|jest|vitest)\b/.test(name),
  );
  const directories = [posix.dirname(path), cwd, posix.join(cwd, "src")];
  for (const name of [
    ...((/\.(toml|ini|cfg)$/.test(path) ? null : text.match(LOADING_KEY)) ?? []).flatMap(listPathLiterals),
    ...pythonPlugins,
    ...sharedConfigs,
  ]) {
    const loaded = [name, name.replaceAll(".", "/"), `${name}/${posix.basename(path)}`]
      .map((variant) => resolveReference(tree, directories, variant))
      .find((file) => file && tree.hasFile(file));
    if (loaded && !dependencies.subjects.has(loaded)) traceConfig(trace, loaded, cwd);
  }
}

function readRunnerConfig(tree: SourceTree, path: string): string {
  if (posix.basename(path) !== "package.json") return tree.readText(path);
  const { jest, mocha } = parseJsonObject(tree.readText(path));
  return JSON.stringify([jest, mocha]);
}

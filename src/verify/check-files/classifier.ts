// Splits the changes of a candidate into work files and check files.
import { posix } from "node:path";
import type { FileChange, SnapshotId } from "../../core/snapshot.ts";
import { findProgram, listTrustedPath } from "../../sandbox/programs.ts";
import { findTestDirectory, isCode, isTestPath, isTestSource, PYTHON_SHADOWS } from "../conventions.ts";
import { getStem, listAncestors, type SourceTree } from "../tree.ts";
import type { CheckDependencies } from "./dependencies.ts";
import {
  type EmbeddedTestVariants,
  isAdditiveChange,
  keepsCheckPart,
  parseJsonObject,
  splitEmbeddedTests,
} from "./mixed-files.ts";

/** `test`: a test, a test helper or test data. `config`: any other file that defines a check. */
export type CheckFileKind = "test" | "config";

export interface CheckFileChange extends FileChange {
  fileKind: CheckFileKind;
  /** The change only adds tests, or code to existing tests. */
  isAdditive: boolean;
  /** Present for a source file with embedded tests, which is a work file too. */
  embedded?: EmbeddedTestVariants;
}

export interface ChangeSet {
  base: SnapshotId;
  candidate: SnapshotId;
  changes: FileChange[];
}

/** Returns the kind of `path` by its name and its content in `snapshot`, or undefined for a work file. */
export function getCheckFileKind(
  tree: SourceTree,
  dependencies: CheckDependencies,
  path: string,
  snapshot: SnapshotId,
): CheckFileKind | undefined {
  const { files, configPatterns, mayRunTests, subjects, products } = dependencies;
  if (files.get(path) === "config" || [...configPatterns.values()].some((pattern) => pattern.test(path)))
    return "config";
  if (products.has(path) || (subjects.has(path) && files.get(path) !== "named")) return undefined;
  const isTest =
    mayRunTests &&
    (isTestPath(path) ||
      (isCode(path) && isTestSource(tree.readText(path, snapshot))) ||
      isRustTestModule(tree, path, snapshot));
  return isTest ? "test" : files.has(path) ? "config" : undefined;
}

/** Whether a parent module declares `path` under `#[cfg(test)]`. */
function isRustTestModule(tree: SourceTree, path: string, snapshot: SnapshotId): boolean {
  const [, directory, name] =
    /^(.*?)\/(\w+)(\/mod)?\.rs$/.exec(path.replace(/^(.*)\/(\w+)\/mod\.rs$/, "$1/$2.rs")) ?? [];
  const parents = name ? ["/lib.rs", "/main.rs", "/mod.rs", ".rs"].map((suffix) => directory + suffix) : [];
  const declaration = new RegExp(`#\\[cfg\\(test\\)\\]\\s*(pub\\S*\\s+)?mod ${name};`);
  return parents.some((parent) => declaration.test(tree.readText(parent, snapshot)));
}

/** Returns those of `changeSet.changes` that affect a check with `dependencies`. */
export async function selectCheckFileChanges(
  tree: SourceTree,
  dependencies: CheckDependencies,
  changeSet: ChangeSet,
): Promise<CheckFileChange[]> {
  const { base, candidate, changes } = changeSet;
  const { mayRunTests, runsLinter, programs, files } = dependencies;
  if (!mayRunTests && !runsLinter && !programs.has("python")) {
    const affected = changes.filter(({ path }) => files.has(path) || shadowsProgram(dependencies, path));
    return affected.map((change) => ({ ...change, fileKind: "config", isAdditive: false }));
  }
  const selected: CheckFileChange[] = [];
  for (const change of changes) {
    const { path, kind } = change;
    const [before, after] = [tree.readText(path, base), tree.readText(path, candidate)];
    const keepsCheck = await keepsCheckPart(path, before, after, dependencies);
    const isShadow = kind === "added" && shadowsCheckFile(tree, dependencies, changeSet, path);
    if (keepsCheck && !isShadow) continue;
    const fileKind =
      isShadow || keepsCheck === false
        ? "config"
        : getCheckFileKind(tree, dependencies, path, kind === "added" ? candidate : base);
    if (fileKind) {
      const canGrow = fileKind === "test" || posix.basename(path) === "conftest.py";
      const isAdditive =
        canGrow && (kind === "added" || (kind === "changed" && isCode(path) && isAdditiveChange(before, after)));
      selected.push({ ...change, fileKind, isAdditive });
      continue;
    }
    const embedded = splitEmbeddedTests(path, before, after, dependencies);
    if (embedded === "inseparable" || (embedded && kind === "deleted"))
      selected.push({ ...change, fileKind: "test", isAdditive: false });
    else if (embedded) selected.push({ ...change, fileKind: "test", isAdditive: embedded.isAdditive, embedded });
  }
  return selected;
}

const shadowsProgram = ({ programDirectories }: CheckDependencies, path: string): boolean =>
  programDirectories.has(posix.dirname(path)) &&
  findProgram(posix.basename(path), listTrustedPath(process.cwd())) !== undefined;

/** Whether a check would load the new file `path` instead of a program, a standard module or one of its own files. */
function shadowsCheckFile(
  tree: SourceTree,
  dependencies: CheckDependencies,
  { base, candidate }: ChangeSet,
  path: string,
): boolean {
  const { programs, files } = dependencies;
  const exists = (file: string, snapshot: SnapshotId): boolean => !!tree.snapshots.getFingerprint(snapshot, file);
  const module = path.replace(/(\/__init__|\/index)?(\.[\w-]+\.so|\.(pyc?|so|[cm]?[jt]s))$/, "");
  if (
    module !== path &&
    [".py", ".js", ".ts", "/__init__.py", "/index.js"].some((suffix) => files.has(module + suffix))
  )
    return true;
  const isImportRoot =
    !exists(posix.join(posix.dirname(module), "__init__.py"), candidate) || !!findTestDirectory(path);
  const isToolModule = programs.has(getStem(module)) && posix.dirname(module) === "." && !files.has(path);
  if (programs.has("python") && /\.(pyc?|so)$/.test(path) && isImportRoot)
    if (PYTHON_SHADOWS.test(`${posix.basename(module)}.py`) || (isToolModule && dependencies.runsLinter)) return true;
  // A nested module or package takes its directory out of the project, and a local package can provide the runner.
  const name = posix.basename(path);
  if (name === "go.mod" && listAncestors(posix.dirname(path)).some((parent) => exists(posix.join(parent, name), base)))
    return true;
  return (
    shadowsProgram(dependencies, path) ||
    listAncestors(path).some((directory) => {
      const manifest = posix.join(directory, "package.json");
      if (directory === "." || exists(manifest, base)) return false;
      const { bin, name: packageName } = parseJsonObject(tree.readText(manifest, candidate));
      return (typeof bin === "string" ? [String(packageName)] : Object.keys(bin ?? {})).some((key) =>
        programs.has(key),
      );
    })
  );
}

import { posix } from "node:path";
import { isWithin } from "../core/paths.ts";
import type { Check, Item, Plan } from "../core/plan.ts";
import type { FileChange, SnapshotId } from "../core/snapshot.ts";
import { formatList } from "../core/text.ts";
import { resolveRealLocation } from "../sandbox/locations.ts";
import type { Access } from "../sandbox/sandbox.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import { EMPTY_SNAPSHOT } from "../snapshot/trees.ts";
import {
  type ChangeSet,
  type CheckFileChange,
  getCheckFileKind,
  selectCheckFileChanges,
} from "./check-files/classifier.ts";
import { CheckDependencies, getStrength } from "./check-files/dependencies.ts";
import { traceCheck } from "./check-files/tracer.ts";
import { hasSecretName } from "./conventions.ts";
import { createPathMatcher, isGlob, listAncestors, SourceTree } from "./tree.ts";

/** Each read-only path is a mount, which costs time. Changes to further paths are reverted afterwards instead. */
export const MAX_READ_ONLY_PATHS = 32;

export interface ProtectionOptions {
  workspace: string;
  plan: Plan;
  /** Another plan, whose protection applies too. */
  alongside?: Plan;
  /** Relative to the workspace. */
  planFile?: string;
  editable: string[];
  snapshots: Snapshots;
  /** The user's own tree. */
  originals: SnapshotId;
}

const ASK_FOR_EDITABLE = "call blocked and say why: the user can allow it with --editable.";
const DENIAL_REASONS = {
  protected:
    "the user has protected it. Do the work without changing it; if that is impossible, call blocked and say why.",
  hidden: "it belongs to a hidden check. Change the code under test.",
  guarded: `it is a check file of the workspace's plan. Change the code under test, and put new tests in new files. If this file has to change, ${ASK_FOR_EDITABLE}`,
  excluded: `it is in a directory of installed packages or build output, which is not committed. Change the project's own files, and add packages with the package manager. If this file has to change, ${ASK_FOR_EDITABLE}`,
  large: `it is too large to snapshot, so a change could not be undone. Write to a new file, or ${ASK_FOR_EDITABLE}`,
};

/** Traces the plan's checks, guards and setup on the user's files. It runs nothing. */
export async function deriveProtection(options: ProtectionOptions): Promise<Protection> {
  const { workspace, snapshots, originals } = options;
  const tree = new SourceTree(resolveRealLocation(workspace), snapshots, originals, await snapshots.list(originals));
  const protection = new Protection(tree, options);
  protection.hash = await snapshots.replacePaths(EMPTY_SNAPSHOT, originals, protection.originalFiles);
  return protection;
}

/** Decides which paths the model may not write, and which are check files. */
export class Protection {
  /** A hash of `originalFiles`. */
  hash = "";
  /** The user's protected files and check files. */
  readonly originalFiles: string[];
  /** `originalFiles` as a short list for the user. */
  readonly paths: string[];
  /** The plan and its `protect` paths. `editable` does not override these. */
  readonly protectedPaths: string[];
  /** The restrictions on the model's commands. */
  readonly access: Access;
  readonly isEditable: (path: string) => boolean;
  readonly #isProtected: (path: string) => boolean;
  readonly #dependencies = new Map<string, CheckDependencies>();
  /** The unions of the dependencies of the plan's checks, and of those of `alongside`. */
  readonly #allDependencies: CheckDependencies;
  readonly #alongsideDependencies: CheckDependencies;

  constructor(
    readonly tree: SourceTree,
    { plan, alongside, planFile, editable }: ProtectionOptions,
  ) {
    const plans = alongside ? [plan, alongside] : [plan];
    const patterns = this.#resolvePaths([...plans.flatMap(({ protect }) => protect), ...(planFile ? [planFile] : [])]);
    const isEditable = createPathMatcher(
      this.#resolvePaths([...editable, ...plans.flatMap((each) => each.editable ?? [])]),
    );
    this.#isProtected = createPathMatcher(patterns);
    this.isEditable = (path) => isEditable(path) && !this.#isProtected(path);
    this.protectedPaths = patterns.flatMap((path) =>
      isGlob(path) ? tree.matchFiles(path).slice(0, MAX_READ_ONLY_PATHS) : path,
    );

    const merge = (selected: Check[]): CheckDependencies =>
      CheckDependencies.merge(selected.map((check) => this.getDependencies(check)));
    const checks = plans.flatMap(listChecks);
    this.#allDependencies = merge(listChecks(plan));
    this.#alongsideDependencies = merge(alongside ? listChecks(alongside) : []);
    const hiddenChecks = checks.filter(({ hidden }) => hidden);
    const hiddenPaths = this.#findHiddenPaths(
      merge(hiddenChecks),
      merge(hiddenChecks.length > 0 ? checks.filter(({ hidden }) => !hidden) : []),
    );
    // The plan contains each hidden command and its expected output.
    const hidden = [...hiddenPaths, ...(hiddenChecks.length > 0 && planFile ? [planFile] : [])];
    const tooLarge = tree.snapshots.getExcludedPaths().tooLarge.filter((path) => !this.isEditable(path));
    this.access = { readOnly: [...new Set([...this.protectedPaths, ...tooLarge])], hidden };

    const { files, subjects } = CheckDependencies.merge([this.#allDependencies, this.#alongsideDependencies]);
    const checkFiles = [...files.keys()].filter((path) => !this.isEditable(path) && !subjects.has(path));
    this.originalFiles = [...new Set([...patterns.flatMap((pattern) => tree.matchFiles(pattern)), ...checkFiles])];
    this.paths = [...collapseDirectories(tree, this.originalFiles), ...tooLarge];
  }

  getDependencies(check: Check): CheckDependencies {
    const key = "run" in check ? check.run : JSON.stringify(check);
    const dependencies = this.#dependencies.get(key) ?? traceCheck(this.tree, check);
    this.#dependencies.set(key, dependencies);
    return dependencies;
  }

  /** Whether any of the plan's checks treats `path` as a check file, judging by its name and the user's version. */
  isCheckFile(path: string): boolean {
    return (
      !this.isEditable(path) && getCheckFileKind(this.tree, this.#allDependencies, path, this.tree.id) !== undefined
    );
  }

  /** Returns the changes of `item` to the files of `checks`, or by default to those of any check. */
  selectCheckFileChanges(changeSet: ChangeSet, item?: Item, checks?: Check[]): Promise<CheckFileChange[]> {
    const isEditableForItem = createPathMatcher(this.#resolvePaths(item?.editable ?? []));
    const changes = changeSet.changes.filter(({ path }) => !this.isEditable(path) && !isEditableForItem(path));
    const dependencies = checks
      ? CheckDependencies.merge(checks.map((check) => this.getDependencies(check)))
      : this.#allDependencies;
    return selectCheckFileChanges(this.tree, dependencies, { ...changeSet, changes });
  }

  /** Returns why the model may not write `location` while it works on `item`, or undefined if it may. */
  getWriteDenial(location: string, item?: Item): string | undefined {
    const path = this.tree.resolvePath(".", location);
    if (path === undefined) return undefined;
    const { folders, tooLarge } = this.tree.snapshots.getExcludedPaths();
    const deny = (reason: string): string => `Cannot write ${path}: ${reason}`;
    if (this.#isProtected(path)) return deny(DENIAL_REASONS.protected);
    if (this.#isHidden(path)) return deny(DENIAL_REASONS.hidden);
    if (this.#isGuarded(path)) return deny(DENIAL_REASONS.guarded);
    if (!this.isEditable(path) && tooLarge.includes(path)) return deny(DENIAL_REASONS.large);
    if (item && !this.isEditable(path) && folders.some((directory) => isWithin(directory, path)))
      return deny(DENIAL_REASONS.excluded);
    if (!item?.edits || createPathMatcher(item.edits)(path)) return undefined;
    return deny(
      `this item may change only ${formatList(item.edits)}. If that is not enough, call blocked and say why.`,
    );
  }

  /** Returns `candidate` without its changes to protected and hidden paths, or to paths outside the `edits` of `item`. */
  async revertDeniedChanges(
    base: SnapshotId,
    candidate: SnapshotId,
    item?: Item,
  ): Promise<{ snapshot: SnapshotId; reverted: FileChange[] }> {
    const { snapshots } = this.tree;
    const isInScope = item?.edits ? createPathMatcher(item.edits) : undefined;
    // A link to a hidden check's data would be followed when that check runs.
    const leadsToHidden = (path: string): boolean =>
      this.access.hidden.length > 0 && this.#isHidden(this.tree.resolveLinks(path, candidate) ?? path);
    const reverted = (await snapshots.changes(base, candidate)).filter(
      ({ path }) =>
        this.#isProtected(path) ||
        this.#isHidden(path) ||
        this.#isGuarded(path) ||
        leadsToHidden(path) ||
        isInScope?.(path) === false,
    );
    return {
      snapshot: await snapshots.replacePaths(
        candidate,
        base,
        reverted.map(({ path }) => path),
      ),
      reverted,
    };
  }

  /** No step verifies a change to a check file that only the other plan uses, and its next run would trust the change. */
  #isGuarded(path: string): boolean {
    const kind = getCheckFileKind(this.tree, this.#alongsideDependencies, path, this.tree.id);
    return (
      (kind === "config" || (kind === "test" && this.tree.hasFile(path))) &&
      !this.isEditable(path) &&
      !this.isCheckFile(path)
    );
  }

  #isHidden(path: string): boolean {
    return this.access.hidden.some((hidden) => isWithin(hidden, path));
  }

  #resolvePaths(paths: string[]): string[] {
    return paths.flatMap((path) => this.tree.resolvePath(".", path) ?? []);
  }

  /** A file is hidden unless a visible check needs it at least as much. One that merely collects it runs without it. */
  #findHiddenPaths(hidden: CheckDependencies, visible: CheckDependencies): string[] {
    const files = new Set<string>();
    for (const [path, kind] of hidden.files) {
      const visibleKind = visible.files.get(path);
      const isExclusive = kind !== "config" && visibleKind !== "config" && getStrength(kind) > getStrength(visibleKind);
      if (visibleKind !== "named" && !this.isEditable(path) && (isExclusive || hasSecretName(path))) files.add(path);
    }
    const collapsed = collapseDirectories(this.tree, [...files], hasSecretName, 1).map((path) =>
      path.replace(/\/$/, ""),
    );
    return [
      ...new Set(
        collapsed.flatMap((path) =>
          path.endsWith(".py") ? [path, posix.join(posix.dirname(path), "__pycache__")] : path,
        ),
      ),
    ];
  }
}

const listChecks = ({ items, guards, setup }: Plan): Check[] => [
  ...items.flatMap(({ checks }) => checks),
  ...guards,
  ...(setup ? [{ run: setup }] : []),
];

/** Replaces files by their outermost directory that has `minFiles` or more, all in `files`, and satisfies `isAllowed`. */
function collapseDirectories(
  tree: SourceTree,
  files: string[],
  isAllowed = (_: string): boolean => true,
  minFiles = 2,
): string[] {
  const counts = new Map<string, number>();
  for (const directory of files.flatMap(listAncestors)) counts.set(directory, (counts.get(directory) ?? 0) + 1);
  const isComplete = (directory: string): boolean => {
    const count = counts.get(directory) ?? 0;
    return directory !== "." && count >= minFiles && count === tree.listFiles(directory).length && isAllowed(directory);
  };
  return [...new Set(files.map((file) => listAncestors(file).findLast(isComplete)?.concat("/") ?? file))].sort();
}

// Opens the shell in which checks run: it hides what they must not see, removes stale caches, and keeps no writes.
import { readdirSync } from "node:fs";
import { posix } from "node:path";
import { quote } from "shlex";
import { ignoreErrors } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import type { Shell } from "../../sandbox/sandbox.ts";
import type { WorkingCopy } from "../../workspace/working-copy.ts";
import { type CheckDependencies, getStrength } from "../check-files/dependencies.ts";
import { isCode, isExpectedData } from "../conventions.ts";
import { MAX_READ_ONLY_PATHS, type Protection } from "../protection.ts";

/** Caches that can contain compiled code or an earlier result. */
const CACHE_DIRECTORY = /(^|\/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.turbo)$/;
const REMOVAL = { timeoutMs: 120_000, pathsPerCommand: 400 };

export interface CheckShell {
  shell: Shell;
  /** Stale files could not be removed, so no result from this shell is valid. */
  isStale: boolean;
  /** Git's history is readable, and may contain hidden files. */
  exposesHistory: boolean;
}

export interface CheckShellOptions {
  workingCopy: WorkingCopy;
  protection: Protection;
  snapshot: SnapshotId;
  dependencies: CheckDependencies[];
  hiddenPaths: string[];
  /** Further paths that the checks must run without. */
  removedPaths: string[];
  signal: AbortSignal;
}

export async function openCheckShell(options: CheckShellOptions): Promise<CheckShell> {
  const { workingCopy, protection, snapshot, dependencies, hiddenPaths, removedPaths, signal } = options;
  const { sandbox, snapshots } = workingCopy;
  const hasOverlay = sandbox.kind === "bubblewrap";
  // A runner fails on a test that it cannot open, so hidden files are removed instead. Hiding any path hides the history.
  const usesGit = dependencies.some(({ programs }) => programs.has("git"));
  const hidden = hasOverlay ? (hiddenPaths.length > 0 && !usesGit ? [".git"] : []) : hiddenPaths;
  const stale = await listStalePaths(options);
  const absent = [...new Set([...stale, ...(hasOverlay ? [...removedPaths, ...hiddenPaths] : [])])];
  // The code under test must not rewrite a check file while the check runs.
  const readOnly = [...protection.protectedPaths, ...dependencies.flatMap(selectReadOnlyFiles)].filter(
    (path) =>
      snapshots.getFingerprint(snapshot, path) &&
      !protection.isEditable(path) &&
      !dependencies.some(({ writtenPaths }) => [...writtenPaths].some((written) => isWithin(written, path))) &&
      !absent.some((other) => isWithin(other, path) || isWithin(path, other)),
  );
  const shell = sandbox.shell({ readOnly: [...new Set(readOnly)], hidden, discardWrites: true });
  let isStale = false;
  for (let start = 0; start < absent.length && !isStale; start += REMOVAL.pathsPerCommand) {
    const command = createRemovalCommand(absent.slice(start, start + REMOVAL.pathsPerCommand));
    isStale = (await shell.run(command, { timeoutMs: REMOVAL.timeoutMs, signal })).exitCode !== 0;
  }
  return { shell, isStale, exposesHistory: hiddenPaths.length > 0 && hidden.length === 0 };
}

/** Each read-only path is a mount, so only the strongest dependencies get one. Tests may write to other data files. */
const selectReadOnlyFiles = ({ files }: CheckDependencies): string[] =>
  [...files]
    .filter(
      ([path, kind]) => kind === "named" || kind === "config" || isCode(path) || isExpectedData(posix.basename(path)),
    )
    .sort(([, left], [, right]) => getStrength(right) - getStrength(left))
    .slice(0, MAX_READ_ONLY_PATHS)
    .map(([path]) => path);

function createRemovalCommand(paths: string[]): string {
  const operands = paths.map(quote).join(" ");
  const parents = [...new Set(paths.map((path) => quote(posix.dirname(path))))].join(" ");
  const makeWritable = `chmod u+wx -- ${parents}; chmod -R u+rwx -- ${operands}`;
  return `rm -rf -- ${operands} 2>/dev/null || { { ${makeWritable}; } 2>/dev/null; rm -rf -- ${operands}; }`;
}

/** Returns the caches and build products that could be used instead of their sources. */
async function listStalePaths({
  workingCopy,
  protection,
  snapshot,
  dependencies,
}: CheckShellOptions): Promise<string[]> {
  const { tree } = protection;
  const excludedDirectories = workingCopy.snapshots.getExcludedPaths().folders;
  const listDirectory = (directory: string): string[] =>
    [posix.join(tree.workspace, directory), workingCopy.resolveReadPath(directory)]
      .flatMap((location) => ignoreErrors(() => readdirSync(location)) ?? [])
      .map((name) => `${directory}/${name}`);
  const changedPaths = (await tree.snapshots.changes(tree.id, snapshot)).map(({ path }) => path);
  // A target such as `docs` or `test` may share its name with a directory of real work.
  const isProduct = (path: string): boolean =>
    !tree.snapshots.getFingerprint(snapshot, path)?.startsWith("folder") && !excludedDirectories.includes(path);
  const stale = [
    ...excludedDirectories.filter((directory) => CACHE_DIRECTORY.test(directory)),
    ...changedPaths.filter((path) => path.includes("__pycache__/")),
    ...dependencies.flatMap(({ products, reportDirectories }) => [
      ...[...products].filter(isProduct),
      ...reportDirectories,
    ]),
  ];
  if (!dependencies.some(({ programs }) => programs.has("cargo"))) return stale;
  // Without their fingerprints, cargo rebuilds the project's own crates and keeps their dependencies.
  const manifests = [...tree.listFiles("."), ...changedPaths].filter((path) => posix.basename(path) === "Cargo.toml");
  const crates = manifests.flatMap((path) => tree.readText(path, snapshot).match(/(?<=\bname *= *["'])[\w-]+/g) ?? []);
  const profiles = excludedDirectories.filter((path) => posix.basename(path) === "target").flatMap(listDirectory);
  const fingerprints = [...new Set(profiles)].flatMap((profile) => listDirectory(`${profile}/.fingerprint`));
  return [...stale, ...fingerprints.filter((path) => crates.includes(posix.basename(path).replace(/-\w+$/, "")))];
}

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { SnapshotId } from "../../core/snapshot.ts";
import { collectDirectories, listAncestors, toFsPath } from "../names.ts";
import type { Snapshots } from "../snapshots.ts";
import { formatSide, getPaths, isAddition, type RawChange } from "./changes.ts";
import type { ConfiguredGit } from "./config.ts";
import type { RepositoryLocation } from "./git.ts";
import type { RunHistory } from "./history.ts";
import type { IndexCopy } from "./index-copy.ts";
import { findLeakingFiles } from "./leaks.ts";
import { findSourceFiles } from "./sources.ts";
import type { Staged, Staging } from "./staging.ts";

export interface CommitRequest {
  snapshots: Snapshots;
  /** The baseline snapshot: the start of the run, with the user's later edits. */
  originals: SnapshotId;
  snapshot: SnapshotId;
  /** The paths that the run changed. */
  paths: readonly string[];
  /** Paths that the user is known to have changed too. */
  userPaths?: readonly string[];
  /** HEAD at the start of the run, which separates this run's commits from those of earlier runs. */
  baseCommit?: string;
  /** Values that no commit may bring into the repository. */
  secrets?: readonly string[];
  message: string;
}

/** The state of the repository at the start of one commit. */
interface RepositoryState extends ConfiguredGit {
  location: RepositoryLocation;
  staging: Staging;
  history: RunHistory;
  head?: string;
  /** `head`, or the empty tree. */
  base: string;
  userIndex: IndexCopy;
  /** The paths that the user has staged. */
  userStaged: string[];
}

/** More paths than this may not fit on a command line. */
const MAX_ARGUMENTS = 100;

/** Partitions the run's changes into those to commit and those that would include the user's work or secrets. */
export async function selectChanges(
  request: CommitRequest,
  state: RepositoryState,
): Promise<{ staged: Staged; leftOut: string[] }> {
  const { location, staging, userIndex, userStaged } = state;
  const toRepositoryPath = (path: string): string => location.prefix + path;
  const paths = [...new Set(request.paths)].map(toRepositoryPath);
  const { ignored, filtered } = await staging.matchRules(request.snapshot, paths, state.filters);
  const isInNestedRepository = createContainmentTest(findNestedRepositories(location, paths));
  const unignored = await dropUntracked(state, paths, (path) => ignored.has(path));
  const eligiblePaths = await dropUntracked(state, unignored, isInNestedRepository);

  const { folders: directories, tooLarge, unreadable } = request.snapshots.getExcludedPaths();
  const unsafe = [...(request.userPaths ?? []), ...tooLarge, ...unreadable, ...directories].map(toRepositoryPath);
  const isExcluded = createOverlapTest([...filtered, ...unsafe, ...userStaged]);
  const runPaths = new Set(eligiblePaths.filter((path) => !isExcluded(path)));
  const staged = await staging.stage(request.snapshot, [...runPaths], userStaged.length === 0 ? userIndex : undefined);

  // A file that replaced a directory, or the reverse, may remove paths that the run did not change.
  const displaced = getPaths(staged.changes).filter((path) => !runPaths.has(path));
  const readContent = (path: string): Buffer | undefined =>
    request.snapshots.file(request.snapshot, path.slice(location.prefix.length))?.bytes;
  const touchesUserWork = createOverlapTest([
    ...displaced,
    ...(await findUncommittedWork(request, state, [...runPaths], staged.changes)),
    ...(await findRelocatedWork(request, state, staged.changes)),
    ...(await findLeakingFiles(state.git, state.base, request.secrets ?? [], getPaths(staged.changes), readContent)),
  ]);
  const selected = staged.changes.filter(({ path }) => !touchesUserWork(path));
  const leftOut = unignored.filter((path) => !runPaths.has(path) || touchesUserWork(path));
  return {
    staged: selected.length === staged.changes.length ? staged : await staging.restage(staged, selected),
    leftOut: leftOut.map((path) => path.slice(location.prefix.length)),
  };
}

/** Removes each path for which `isForeign` is true, unless `base` tracks it. */
async function dropUntracked(
  { git, base }: RepositoryState,
  paths: string[],
  isForeign: (path: string) => boolean,
): Promise<string[]> {
  const foreign = new Set(paths.filter(isForeign));
  if (foreign.size === 0) return paths;
  const fitsArguments = foreign.size <= MAX_ARGUMENTS && [...foreign].every((path) => toFsPath(path) === path);
  const args = ["ls-tree", "-r", "-z", "--name-only", base, "--", ...(fitsArguments ? foreign : [])];
  const tracked = new Set(await git.with({ env: { GIT_LITERAL_PATHSPECS: "1" } }).readFields(args));
  return paths.filter((path) => !foreign.has(path) || tracked.has(path));
}

/**
 * Returns the `paths` that had uncommitted work: their baseline content is neither HEAD's nor one that the run's
 * commits replaced.
 */
async function findUncommittedWork(
  { snapshots, originals, baseCommit }: CommitRequest,
  { git, location, staging, history, head }: RepositoryState,
  paths: string[],
  changes: RawChange[],
): Promise<string[]> {
  const wasReplaced = await history.load(git, head, baseCommit);
  const undecided = new Set(paths);
  for (const { path, before } of changes.filter(({ path }) => undecided.has(path))) {
    const original = formatSide(snapshots.file(originals, path.slice(location.prefix.length)), before);
    if (original === before || wasReplaced(path, original)) undecided.delete(path);
  }
  // The rest may differ only in what git converts, such as line ends.
  const differing = undecided.size > 0 ? await staging.compare(originals, [...undecided]) : [];
  return getPaths(differing.filter(({ path, after }) => !wasReplaced(path, after)));
}

/**
 * Returns the new files that were moved or copied from uncommitted work, such as an untracked note or an ignored
 * `.env`.
 */
async function findRelocatedWork(
  request: CommitRequest,
  state: RepositoryState,
  changes: RawChange[],
): Promise<string[]> {
  const { prefix } = state.location;
  const added = getPaths(changes.filter(isAddition)).map((path) => path.slice(prefix.length));
  if (added.length === 0) return [];
  const sources = await findSourceFiles(request, added);
  const all = [...new Set([...sources.values()].flat())].map((path) => prefix + path);
  const isInNestedRepository = createContainmentTest(findNestedRepositories(state.location, all));
  const inRepository = all.filter((path) => !isInNestedRepository(path));
  const userWork = new Set(await findUncommittedWork(request, state, inRepository, changes));
  return [...sources].flatMap(([path, from]) =>
    from.every((each) => userWork.has(prefix + each)) ? prefix + path : [],
  );
}

const findNestedRepositories = ({ top }: RepositoryLocation, paths: string[]): string[] =>
  [...collectDirectories(paths)].filter((directory) => existsSync(toFsPath(join(top, directory, ".git"))));

function createContainmentTest(directories: string[]): (path: string) => boolean {
  const outer = new Set(directories);
  return (path) => outer.size > 0 && listAncestors(path).some((directory) => outer.has(directory));
}

/** Returns a test of whether a path equals, contains or is inside one of `paths`. */
function createOverlapTest(paths: string[]): (path: string) => boolean {
  const [exact, parents, isContained] = [new Set(paths), collectDirectories(paths), createContainmentTest(paths)];
  return (path) => exact.has(path) || parents.has(path) || isContained(path);
}

// Operations that involve the state directories of other workspaces. Each records its workspace in `workspace.json`.
import { existsSync, readdirSync, readFileSync, renameSync, statSync, utimesSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { createUsageError, ignoreErrors } from "../core/errors.ts";
import type { Event } from "../core/events.ts";
import { isWithin } from "../core/paths.ts";
import { writeFileAtomically } from "./atomic.ts";
import { acquireLock, getLockOwner } from "./lock.ts";
import type { WorkspacePaths } from "./paths.ts";
import { readVersioned, writeVersioned } from "./versioned.ts";

const RECORD_FILE = "workspace.json";

interface WorkspaceRecord {
  workspace: string;
  /** Survives a rename within one file system. Absent if the file system has no creation times. */
  fileId?: string;
}

/**
 * Acquires the workspace's lock, and returns the function that releases it. Throws if a run is active in the workspace,
 * in a directory that contains it, or in one of its subdirectories.
 */
export function lockWorkspace(paths: WorkspacePaths): () => void {
  const { workspace, directory, home } = paths;
  const release = acquireLock(paths.locks);
  const record = { workspace, fileId: getFileId(workspace) };
  const stored = readRecord(directory);
  // `pawl prune` must be able to take the lock on a full disk.
  if (!stored || stored.fileId !== record.fileId || stored.workspace !== workspace)
    ignoreErrors(() => writeVersioned(join(directory, RECORD_FILE), record));
  // The state directory may be inside a workspace, whose snapshots then exclude the worktrees in it.
  const contains = (outer: string, inner: string): boolean =>
    isWithin(outer, inner) && isWithin(home, outer) === isWithin(home, inner);
  for (const other of listOtherWorkspaces(paths)) {
    if (!contains(workspace, other.workspace) && !contains(other.workspace, workspace)) continue;
    const owner = getLockOwner(join(other.directory, "locks"));
    if (!owner) continue;
    release();
    throw createUsageError(
      `Another Pawl (process ${owner}) is already running in ${other.workspace}, which overlaps this workspace. ` +
        'Wait for it, or end it with "pawl stop" in that directory.',
    );
  }
  return release;
}

/** If the workspace has no state but had some under a previous path, moves that state to `paths.directory`. */
export function adoptRenamedState(paths: WorkspacePaths): void {
  const fileId = existsSync(paths.directory) ? undefined : getFileId(paths.workspace);
  if (!fileId) return;
  // A bind mount shows one directory at two paths, and each path keeps its own state.
  const previous = listOtherWorkspaces(paths).find(
    (other) => other.fileId === fileId && getFileId(other.workspace) !== fileId,
  );
  if (!previous || getLockOwner(join(previous.directory, "locks"))) return;
  // The logs are rewritten first, so that the next command repeats an adoption that a crash interrupted.
  for (const id of listDirectory(join(previous.directory, "runs")))
    relocateLedger(join(previous.directory, "runs", id, "ledger.jsonl"), paths.workspace);
  renameSync(previous.directory, paths.directory);
  writeVersioned(join(paths.directory, RECORD_FILE), { workspace: paths.workspace, fileId });
}

/** Points the ledger's `run.started` event, the only one with the workspace's absolute path, at `workspace`. */
function relocateLedger(ledger: string, workspace: string): void {
  const bytes = ignoreErrors(() => readFileSync(ledger)) ?? Buffer.alloc(0);
  const lineEnd = bytes.indexOf("\n");
  const event = ignoreErrors((): Event => JSON.parse(bytes.toString("utf8", 0, lineEnd)));
  if (event?.type !== "run.started") return;
  const { source } = event;
  if (source.kind === "file" && isWithin(event.workspace, source.path))
    source.path = join(workspace, relative(event.workspace, source.path));
  const { atime, mtime } = statSync(ledger);
  const firstLine = Buffer.from(JSON.stringify({ ...event, workspace }));
  writeFileAtomically(ledger, Buffer.concat([firstLine, bytes.subarray(lineEnd)]));
  utimesSync(ledger, atime, mtime);
}

function listOtherWorkspaces(paths: WorkspacePaths): (WorkspaceRecord & { directory: string })[] {
  const parent = dirname(paths.directory);
  return listDirectory(parent).flatMap((name) => {
    const directory = join(parent, name);
    const record = directory === paths.directory ? undefined : readRecord(directory);
    return record ? { ...record, directory } : [];
  });
}

const listDirectory = (directory: string): string[] => ignoreErrors(() => readdirSync(directory)) ?? [];

const readRecord = (directory: string): WorkspaceRecord | undefined =>
  ignoreErrors(() => readVersioned<WorkspaceRecord>(join(directory, RECORD_FILE)));

/** The creation time distinguishes a directory from a later one that reuses its inode number. */
function getFileId(directory: string): string | undefined {
  const stats = ignoreErrors(() => statSync(directory, { bigint: true }));
  return stats?.birthtimeNs ? `${stats.ino}:${stats.birthtimeNs}` : undefined;
}

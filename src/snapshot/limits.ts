import { homedir } from "node:os";
import { createUsageError } from "../core/errors.ts";
import { isWithin } from "../core/paths.ts";
import { resolveRealPath } from "./disk.ts";

export const MAX_FILE_BYTES = 100e6;
const MAX_TOTAL_BYTES = 5e9;
const MAX_ENTRIES = 250_000;

const SUGGESTED_FIX = "Run Pawl in the directory of one project, or move out what the job does not need.";

export function rejectHomeDirectory(workspace: string): void {
  if (isWithin(workspace, resolveRealPath(homedir())))
    throw createUsageError(
      `The workspace ${workspace} is, or contains, your home directory. Run Pawl in the directory of one project.`,
    );
}

export function rejectOversized(workspace: string, entries: number, bytes: number): void {
  if (entries > MAX_ENTRIES)
    throw createUsageError(
      `${workspace} contains over ${MAX_ENTRIES} files and directories, too many to snapshot. ${SUGGESTED_FIX}`,
    );
  if (bytes > MAX_TOTAL_BYTES)
    throw createUsageError(
      `${workspace} contains over ${MAX_TOTAL_BYTES / 1e9} GB, too much to snapshot. ${SUGGESTED_FIX}`,
    );
}

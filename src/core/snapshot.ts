/** Identifies the content of a workspace. Equal trees have equal ids. */
export type SnapshotId = string;

export interface FileChange {
  path: string;
  kind: "added" | "changed" | "deleted";
}

/** The paths that snapshots exclude, as of the last capture. */
export interface ExcludedPaths {
  /** Dependency and build directories. */
  folders: string[];
  /** Files over the size limit. */
  tooLarge: string[];
  /** Files and directories that Pawl has no permission to read. */
  unreadable: string[];
}

/**
 * Why a checkpoint was saved. Its `label` is for display only.
 * - `start`: the workspace before the run.
 * - `accepted`: the workspace when the event's item was accepted.
 * - `rewind`, `undo`, `discarded`, `backup`: files that were then replaced by `pawl rewind`, by `/undo`, by the
 *   restore that follows a check, or by any other operation.
 * - `progress`: any other state, such as the end of a session.
 */
export type CheckpointKind = "start" | "accepted" | "rewind" | "undo" | "discarded" | "backup" | "progress";

interface StoredCheckpoint {
  kind?: CheckpointKind;
  label: string;
}

/** Pawl 0.1.0 stored no `kind`. These are the labels that it wrote. */
const LEGACY_LABELS: [pattern: RegExp, kind: CheckpointKind][] = [
  [/^start$/, "start"],
  [/^before a rewind$/, "rewind"],
  [/^before \/undo$/, "undo"],
  [/^before changes made during a check/, "discarded"],
  [/before /, "backup"],
  [/^\S+ accepted$/, "accepted"],
];

export const getCheckpointKind = ({ kind, label }: StoredCheckpoint): CheckpointKind =>
  kind ?? LEGACY_LABELS.find(([pattern]) => pattern.test(label))?.[1] ?? "progress";

/** Whether the checkpoint may contain the only copy of files that Pawl replaced. */
export const isBackupCheckpoint = (checkpoint: StoredCheckpoint): boolean =>
  !["start", "accepted", "progress"].includes(getCheckpointKind(checkpoint));

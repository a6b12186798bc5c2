import { createUsageError } from "../../core/errors.ts";
import { truncateToLine } from "../../core/text.ts";
import type { Run } from "../../runner/run.ts";
import type { CommitResult } from "../../snapshot/git/committer.ts";
import type { HistoryEntry } from "./transcript.ts";

const MAX_SUBJECT_LENGTH = 72;

/** Commits the files that the chat changed, except those that also contain the user's edits or a secret. */
export async function commitChanges(
  { context, commitTarget: { repository, getSecrets } }: Run,
  message: string | undefined,
  history: HistoryEntry[],
): Promise<CommitResult> {
  if (!repository)
    throw createUsageError("The workspace is not in a git repository. Run git init, and resume the chat.");
  const { state, store, tree } = context;
  const snapshot = await tree.sync(context);
  const { originals, shared } = state.work;
  const changes = await tree.snapshots.changes(originals, snapshot);
  const lastRequest = history.findLast(({ role }) => role === "user")?.text ?? "Changes from pawl chat";
  const result = await repository.commit({
    snapshots: tree.snapshots,
    originals,
    snapshot,
    paths: changes.map(({ path }) => path),
    userPaths: [...shared],
    baseCommit: state.started?.baseCommit,
    secrets: getSecrets(),
    message: `${store.redactValue(message || truncateToLine(lastRequest, MAX_SUBJECT_LENGTH))}\n`,
  });
  if (result.problem) throw createUsageError(`Nothing was committed: ${store.redactValue(result.problem)}`);
  return store.redactValue(result);
}

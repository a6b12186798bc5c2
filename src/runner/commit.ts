import type { EventOf } from "../core/events.ts";
import { formatChange } from "../core/metric.ts";
import { formatCommitMessage } from "./commit-message.ts";
import type { CommitTarget, RunLog, VerificationContext } from "./run.ts";
import { createServiceDataMatcher } from "./services.ts";

/** Commits each acceptance and metric improvement that has no commit yet, which also covers a crash between the two. */
export async function commitAccepted(
  { state, store, tree, record }: RunLog & Pick<VerificationContext, "tree">,
  { repository, getSecrets }: CommitTarget,
): Promise<void> {
  const { work } = state;
  const isServiceData = createServiceDataMatcher(state);
  // A failed commit is retried at the next start, unless a later commit has succeeded since.
  let lastCommitSeq = 0;
  for (const { committed } of work.records.values())
    if (committed?.commit) lastCommitSeq = Math.max(lastCommitSeq, committed.seq);
  const isDue = (attempt?: EventOf<"item.committed">): boolean =>
    !attempt ||
    (attempt.problem !== undefined && attempt.seq > lastCommitSeq && attempt.seq < (state.opened?.seq ?? 0));
  const pending = work.plan.items.flatMap((item) => {
    const { accepted, metric, verifiedWork, committed } = work.records.get(item.id) ?? {};
    return verifiedWork && (accepted ?? metric?.lastKept) && isDue(committed) ? { item, verifiedWork } : [];
  });
  for (const { item, verifiedWork } of pending.sort((left, right) => left.verifiedWork.seq - right.verifiedWork.seq)) {
    const { changed, accepted, metric } = work.getRecord(item);
    const branch = state.opened?.delivery?.branch;
    if (repository && branch && branch !== (await repository.branch())) {
      const problem = `The checkout is no longer on the branch ${branch}. Run again with --branch ${branch} to commit.`;
      record({ type: "item.committed", item: item.id, leftOut: [], problem });
      continue;
    }
    const { previous, value, snapshot } = metric.lastKept ?? {};
    const isGain = previous !== undefined && value !== undefined && snapshot === verifiedWork.snapshot;
    const gain = isGain ? formatChange(previous, value) : undefined;
    const trailers = {
      "Pawl-State": accepted ? work.getItemState(item) : "verified",
      "Pawl-Evidence": verifiedWork.evidence ?? "",
      ...(gain && { "Pawl-Metric": gain }),
    };
    const itemId = gain ? `${item.id} (${gain})` : item.id;
    const description = { itemId, task: item.do, summary: verifiedWork.summary ?? "", trailers };
    const outcome = await repository?.commit({
      snapshots: tree.snapshots,
      originals: work.originals,
      snapshot: verifiedWork.snapshot,
      paths: [...changed].filter((path) => !isServiceData(path)),
      userPaths: [...work.shared],
      baseCommit: state.started?.baseCommit,
      secrets: getSecrets(),
      message: formatCommitMessage(store.redactValue(description)),
    });
    record({ type: "item.committed", item: item.id, leftOut: [], ...outcome });
  }
}

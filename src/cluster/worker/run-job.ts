import { dirname, join } from "node:path";
import { withCleanup } from "../../api/cleanup.ts";
import { runPlan } from "../../api/run/run-plan.ts";
import { readState } from "../../api/run-log.ts";
import { openWorkspaceSnapshots } from "../../api/snapshots.ts";
import { createUsageError } from "../../core/errors.ts";
import type { Event } from "../../core/events.ts";
import { isWithin } from "../../core/paths.ts";
import { formatList } from "../../core/text.ts";
import { resolveRealPath } from "../../snapshot/disk.ts";
import type { WorkspacePaths } from "../../state/paths.ts";
import type { JobOf } from "../job.ts";
import { pushRun } from "../run-files.ts";
import type { JobContext } from "./context.ts";

/** These events are replicated before the run continues. All others are replicated within `PUSH_INTERVAL_MS`. */
const SYNCHRONOUS_EVENTS = new Set<Event["type"]>(["operation.started", "operation.ended", "item.accepted"]);
const PUSH_INTERVAL_MS = 1000;

/** Resumes the run in the replica, and replicates its state as it changes. */
export function executeRunJob({ run: id, plan, settings }: JobOf<"run">, context: JobContext): Promise<null> {
  return withCleanup(async (defer) => {
    const { paths, log, directory, worker } = context;
    await restoreWorkspace(paths, id);
    if (typeof plan === "string" && !isWithin(paths.workspace, resolveRealPath(join(paths.workspace, plan))))
      throw createUsageError(`The plan ${plan} is a link that leads out of the workspace. Submit the file itself.`);

    const replicationFailure = new AbortController();
    function replicate(): void {
      try {
        pushRun(log, id);
        directory.forwardMessages(paths.run(id).inbox);
      } catch (error) {
        replicationFailure.abort(error);
      }
    }
    const timer = setInterval(replicate, PUSH_INTERVAL_MS);
    defer(() => clearInterval(timer));

    function onEvent({ type }: Event): void {
      if (SYNCHRONOUS_EVENTS.has(type)) replicate();
      // The tool runs right after its intent is recorded, so only an exception can prevent it.
      if (type === "operation.started") replicationFailure.signal.throwIfAborted();
    }
    const options = {
      ...{ workspace: paths.workspace, home: paths.home, run: id, plan, onEvent },
      settings: { ...worker.flags, ...settings, unreadable: worker.unreadable },
      signal: AbortSignal.any([context.signal, replicationFailure.signal]),
    };
    // An MCP server must not start among a submitter's files.
    const mcpDirectory = worker.settings.mcpConfig && dirname(worker.settings.mcpConfig);
    await runPlan(options, { mcpDirectory, withoutRepository: true });
    replicationFailure.signal.throwIfAborted();
    pushRun(log, id);
    return null;
  });
}

/**
 * Restores the last snapshot in the state log, never another worker's directory. That worker's unrecorded changes are
 * discarded, so they cannot be taken for the user's.
 */
async function restoreWorkspace(paths: WorkspacePaths, id: string): Promise<void> {
  const { tree } = readState(paths.run(id)).work;
  const snapshots = await openWorkspaceSnapshots(paths);
  await snapshots.restore(tree);
  const mismatched = (await snapshots.changes(tree, await snapshots.capture())).map(({ path }) => path);
  if (mismatched.length > 0)
    throw createUsageError(
      `The worker's disk cannot store ${formatList(mismatched)} unchanged. Set TMPDIR to another file system.`,
    );
}

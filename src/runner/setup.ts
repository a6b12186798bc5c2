import { createUsageError } from "../core/errors.ts";
import { truncateMiddle } from "../core/text.ts";
import { mergeIntoWorkspace } from "./merge.ts";
import type { VerificationContext } from "./run.ts";
import { listWithheldPaths } from "./working-copies.ts";

const SETUP_TIMEOUT_MS = 3_600_000;

/**
 * Runs the plan's setup. The first run's output belongs to the user's files. A later run may execute the model's code,
 * so it uses the working copy.
 */
export async function runSetup(context: VerificationContext): Promise<void> {
  const { state, tree, workingCopy } = context;
  const { setup } = state.work.plan;
  if (setup && state.work.records.size === 0) {
    await executeSetup({ ...context, sandbox: await context.openUserSandbox() }, setup);
    await tree.sync(context);
    return workingCopy.refreshExcluded();
  }
  if (setup) {
    const base = state.work.tree;
    await workingCopy.resetTo(base);
    await executeSetup(context, setup, tree.protection.access.hidden);
    const built = await workingCopy.captureSnapshot();
    const withheld = await listWithheldPaths(context, undefined, { base, snapshot: built });
    await mergeIntoWorkspace(context, { base, snapshot: await tree.snapshots.replacePaths(built, base, withheld) });
  }
}

export async function executeSetup(
  { sandbox, signal, record }: Pick<VerificationContext, "sandbox" | "signal" | "record">,
  setup: string,
  /** The paths to hide, once a model has worked in the run. */
  hidden?: string[],
): Promise<void> {
  record({ type: "notice", level: "info", text: `Running the setup: ${setup}` });
  const shell = sandbox.shell({ readOnly: [], hidden: hidden ?? [] });
  const result = await shell.run(setup, { timeoutMs: SETUP_TIMEOUT_MS, signal }).finally(() => shell.close());
  signal.throwIfAborted();
  if (result.ending === "exited" && result.exitCode === 0) return;
  const failure = result.ending === "timeout" ? "timed out after an hour" : `failed with exit ${result.exitCode}`;
  const networkHint =
    sandbox.kind !== "none" && !sandbox.options.network ? " If it downloads anything, add --network." : "";
  throw createUsageError(
    `The plan's setup (${setup}) ${failure}:\n${truncateMiddle(sandbox.options.redact(result.output.trim()), 2000)}\nFix it and run again.${networkHint}`,
  );
}

import { lstatSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { requireRun } from "../../api/records/runs.ts";
import type { Place } from "../../api/run-locator.ts";
import { readState } from "../../api/run-log.ts";
import { openWorkspaceSnapshots } from "../../api/snapshots.ts";
import { createUsageError } from "../../core/errors.ts";
import type { Event } from "../../core/events.ts";
import type { Plan } from "../../core/plan.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import { formatSuggestion } from "../../core/text.ts";
import type { ScriptedReply } from "../../model/scripted.ts";
import { createWorkspaceRedactor } from "../../sandbox/secrets.ts";
import { readEvents } from "../../state/log.ts";
import type { RunState } from "../../state/run-state.ts";
import type { WorkState } from "../../state/work-state.ts";
import { convertToPlanInput, getFinalChecks, requireEmptyDirectory, writeTask } from "./task.ts";

const MIN_BUDGET = { tokens: 100_000, minutes: 10 };

/**
 * Writes a recorded run, or one item, as a task with a suite and a script of the model's replies. Returns the paths
 * that were excluded because they contain a secret.
 */
export async function writeRegressionCase(
  directory: string,
  { item, ...locator }: Place & { item?: string },
): Promise<string[]> {
  const { paths, run } = requireRun(locator);
  const state = readState(run);
  const { plan, start } =
    item === undefined ? { plan: state.work.plan, start: state.work.originals } : extractItemPlan(state.work, item);
  if (getFinalChecks(plan).length === 0)
    throw createUsageError("That work has no check, so a case of it could not be graded. Run it with one.");
  requireEmptyDirectory(directory);

  const snapshots = await openWorkspaceSnapshots(paths, true);
  await snapshots.fork(start, join(directory, "start"));
  const redact = createWorkspaceRedactor(paths.workspace);
  const secret = (await snapshots.list(start)).filter((path) => containsSecret(join(directory, "start", path), redact));
  for (const path of secret) rmSync(join(directory, "start", path));

  const replies = JSON.stringify(collectReplies(readEvents(run.journal), item), null, 2);
  writeTask(
    directory,
    { plan: convertToPlanInput(plan), editable: state.opened?.settings.editable },
    {
      "suite.yaml": stringify(createSuite(state)),
      "replies.mjs": `// The model's replies in run ${run.id}, for --script.\nconst replies = ${replies};\n\nexport const script = (_request, turn) => replies[turn] ?? { text: "The recording ends here." };\n`,
    },
  );
  return secret;
}

/** Returns a plan of item `id` alone and its starting snapshot. Earlier accepted items become guards. */
function extractItemPlan(work: WorkState, id: string): { plan: Plan; start: SnapshotId } {
  const { items, guards } = work.plan;
  const item = items.find((each) => each.id === id);
  const ids = items.map((each) => each.id);
  if (!item) throw createUsageError(`The run has no item "${id}".${formatSuggestion(id, ids)}`);
  const { firstTree, startedAt } = work.getRecord(item);
  if (!firstTree)
    throw createUsageError(`The run never worked on "${id}". Name another item, or none for the whole run.`);
  const earlier = items.filter(
    (each) => !each.milestone && (work.records.get(each.id)?.accepted?.seq ?? Infinity) < startedAt,
  );
  const plan = {
    ...work.plan,
    items: [{ ...item, needs: [] }],
    guards: [...guards, ...earlier.flatMap(({ checks }) => checks)],
  };
  return { plan, start: firstTree };
}

/** Cases get shared, and a snapshot also contains ignored files such as `.env`. */
function containsSecret(file: string, redact: (text: string) => string): boolean {
  const text = lstatSync(file).isFile() ? readFileSync(file, "utf8") : "";
  return redact(text) !== text;
}

function collectReplies(events: Iterable<Event>, item?: string): ScriptedReply[] {
  const replies: ScriptedReply[] = [];
  for (const event of events) {
    if (event.type !== "message.added" || event.message.role !== "assistant" || (item && event.item !== item)) continue;
    replies.push({ text: event.message.text, calls: event.message.calls.map(({ name, args }) => [name, args]) });
  }
  return replies;
}

/** Creates a suite with the run's context window and twice its usage as the budget. */
function createSuite({ opened, spending }: RunState): object {
  const { tokens, ms } = spending.getTotal();
  const minutes = Math.max(MIN_BUDGET.minutes, Math.ceil((2 * ms) / 60_000));
  return {
    version: 1,
    model: { contextWindow: opened?.settings.model?.window },
    repeats: 1,
    budget: { tokens: Math.max(MIN_BUDGET.tokens, 2 * tokens), time: `${minutes}m` },
    tasks: ["."],
    arms: [{ name: "pawl" }],
  };
}

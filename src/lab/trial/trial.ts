import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { type Defer, withCleanup } from "../../api/cleanup.ts";
import { createScratchDirectory } from "../../api/scratch-directory.ts";
import { getErrorMessage, PawlError } from "../../core/errors.ts";
import type { Event } from "../../core/events.ts";
import type { Tool } from "../../core/tool.ts";
import { HOSTED_PROVIDERS, isHosted, parseEndpoint, resolveApiKey } from "../../model/address.ts";
import { getDefaultHome } from "../../state/home.ts";
import { runBare } from "../arms/bare.ts";
import { runBareAgent } from "../arms/bare-agent.ts";
import { runBareLoop } from "../arms/bare-loop.ts";
import type { ArmContext, Claim } from "../arms/context.ts";
import { runUnderPawl } from "../arms/under-pawl.ts";
import { copyDirectoryOver, removePath } from "../directories.ts";
import { type Meter, openMeter } from "../meter/meter.ts";
import { openGrader } from "./grader.ts";
import {
  createTrialResult,
  getTrialFiles,
  LAB_VERSION,
  type TrialInput,
  type TrialOutcome,
  type TrialResult,
} from "./record.ts";

/** The inputs that cannot be serialized. */
export interface TrialContext {
  signal?: AbortSignal;
  /** Additional tools for the arms that use Pawl's loop. */
  tools?: Tool[];
}

/**
 * Runs and grades one arm on one task, and writes the journal, usage and final files to `directory`. A failure of the
 * arm is a result; throws only if the task or the arm cannot start.
 */
export function runTrial(input: TrialInput, directory: string, context: TrialContext = {}): Promise<TrialResult> {
  return withCleanup(async (defer) => {
    const files = getTrialFiles(directory);
    mkdirSync(directory, { recursive: true });
    await Promise.all([files.journal, files.readings, files.workspace].map(removePath));

    // Outside the results directory, where an enclosing repository or AGENTS.md would become part of the task.
    const scratch = createScratchDirectory("trial", defer);
    const workspace = join(scratch, "work");
    mkdirSync(workspace);
    if (input.task.start) await copyDirectoryOver(input.task.start, workspace);

    const { signal = new AbortController().signal } = context;
    const [home, graderHome] = [join(scratch, "state"), join(scratch, "grader")];
    const unreadable = [
      ...(input.grants.unreadable ?? []),
      directory,
      graderHome,
      join(getDefaultHome(), "workspaces"),
    ];
    const armSetup = { ...input, workspace, home, signal, grants: { ...input.grants, unreadable } };
    const grader = await openGrader({ ...armSetup, home: graderHome }, defer);

    const setup = { ...armSetup, hidden: grader.hidden, tools: context.tools ?? [] };
    const outcome = await withCleanup((deferToEnd) => runWithinBudget(setup, directory, deferToEnd));
    try {
      await copyDirectoryOver(workspace, files.workspace);
      signal.throwIfAborted();
      return createTrialResult(input, directory, {
        ...outcome,
        grade: await grader.grade(outcome.ending === "claimed"),
      });
    } catch (error) {
      const ungraded = signal.aborted
        ? { ending: "interrupted" as const, reason: "The lab was interrupted." }
        : { reason: `${outcome.reason} It could not be graded: ${getErrorMessage(error)}` };
      return createTrialResult(input, directory, { ...outcome, ...ungraded });
    }
  });
}

type ArmSetup = TrialInput & Omit<ArmContext, "model" | "onEvent">;
type ArmOutcome = Pick<TrialOutcome, "ending" | "reason">;

async function runWithinBudget(armSetup: ArmSetup, directory: string, defer: Defer): Promise<TrialOutcome> {
  const files = getTrialFiles(directory);
  const overBudget = new AbortController();
  const abortTrial = (): void => overBudget.abort();
  const meter = await openTrialMeter(armSetup, files.readings, abortTrial);
  defer(meter.close);
  const timer = setTimeout(abortTrial, armSetup.budget.time);
  defer(() => clearTimeout(timer));

  const signal = AbortSignal.any([overBudget.signal, armSetup.signal]);
  const model = createMeteredProfile(armSetup, meter);
  const startTime = performance.now();
  const ended = await runArm({ ...armSetup, model, signal, onEvent: createJournalWriter(files.journal) }).then(
    ({ success, reason }): ArmOutcome => ({ ending: success ? "claimed" : "stopped", reason }),
    (error: unknown): ArmOutcome => {
      // A setup error before the first model request is not a result of the arm.
      const neverStarted = error instanceof PawlError && !signal.aborted && !existsSync(files.readings);
      if (!neverStarted) return { ending: "error", reason: getErrorMessage(error) };
      const message = `The arm "${armSetup.arm.name}" cannot start on "${armSetup.task.id}". ${error.message}`;
      throw new PawlError(error.outcome, message);
    },
  );
  const ms = Math.round(performance.now() - startTime);

  if (meter.outage()) return { ms, ending: "outage", reason: `The model's server did not answer (${meter.outage()}).` };
  const isOverBudget = overBudget.signal.aborted || (ended.ending !== "claimed" && meter.getExhaustedLimit());
  if (isOverBudget)
    return { ms, ending: "budget", reason: `The budget of ${meter.getExhaustedLimit() ?? "time"} was used up.` };
  return { ms, ...ended };
}

function runArm(context: ArmContext): Promise<Claim> {
  const { bare, agent } = context.arm;
  if (!bare) return runUnderPawl(context);
  return runBare(context, agent === undefined ? runBareLoop : (bareContext) => runBareAgent(agent, bareContext));
}

function openTrialMeter(
  { arm, budget, namedUrl }: TrialInput,
  file: string,
  onBudgetExhausted: () => void,
): Promise<Meter> {
  const endpoint = parseEndpoint(arm.model.baseUrl);
  return openMeter({
    server: { ...endpoint, key: resolveApiKey(endpoint.baseUrl, {}, namedUrl) },
    model: arm.model,
    budget,
    onUsage: (record) => appendFileSync(file, `${JSON.stringify({ v: LAB_VERSION, ...record })}\n`),
    onBudgetExhausted,
  });
}

function createMeteredProfile({ arm: { model } }: TrialInput, { baseUrl }: Meter): ArmContext["model"] {
  // A hosted provider's client requires a key, although the meter replaces it.
  const keyEnv = isHosted(model.provider) ? HOSTED_PROVIDERS[model.provider].keyEnv : undefined;
  return { ...model, baseUrl, apiKeyEnv: keyEnv && process.env[keyEnv] ? keyEnv : undefined };
}

/** Appends each event at once, so that it survives a crash. Live-only events repeat the last `seq` and are skipped. */
function createJournalWriter(file: string): (event: Event) => void {
  let latest = 0;
  return (event) => {
    if (event.seq > latest) appendFileSync(file, `${JSON.stringify(event)}\n`);
    latest = event.seq;
  };
}

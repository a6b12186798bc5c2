import { loadInstructions } from "../../agent/context/instructions.ts";
import { createUnattendedContext } from "../../agent/start.ts";
import { PawlError } from "../../core/errors.ts";
import { isRejectedRequest, type Model, ModelFailure } from "../../core/model.ts";
import type { Stop } from "../../core/stop.ts";
import type { Tool } from "../../core/tool.ts";
import { getRunBudgetStop } from "../../runner/budget.ts";
import type { RunLog } from "../../runner/run.ts";
import { planDirectly } from "../../workers/planner/direct-planner.ts";
import type { PlanningRequest } from "../../workers/planner/request.ts";
import { summarizeTasks } from "../../workers/planner/task-list.ts";
import { planWithTools } from "../../workers/planner/tool-planner.ts";
import { getShortPlanWarning } from "../../workers/planner/validation.ts";
import { getPreferredWorker } from "../../workers/selection.ts";
import { createBudget } from "../options.ts";
import { createCommandRules } from "../tools.ts";
import { DryRun, type PlanningContext, type ValidPlan } from "./dry-run.ts";

const USER_FILE_REASON =
  "planning changes none of the user's files. Create new ones only, such as checkers in checks/.";

/** Runs the planners, each as the fallback for the other, until a plan is valid. Throws `PawlError` if none is. */
export async function generatePlan(
  model: Model,
  { mapTool, hidden }: { mapTool: Tool | undefined; hidden: string[] },
  { record, state }: RunLog,
  context: PlanningContext,
): Promise<ValidPlan> {
  const { planning, goal, draft, sandbox, settings, signal, person } = context;
  const notify = (level: "info" | "warning", text: string): void => void record({ type: "notice", level, text });
  const { summary, warnings } = summarizeTasks(goal.tasks);
  if (goal.tasks.length > 0) notify("info", summary);
  for (const warning of [...goal.warnings, ...warnings]) notify("warning", warning);
  const dryRun = new DryRun(context);
  await dryRun.detectSuites();

  let lastValidPlan: ValidPlan | undefined;
  let isAccepted = false;
  const access = { readOnly: [], hidden };
  const request: PlanningRequest = {
    ...{ goal, draft, model, mapTool, project: context.project, workerWindow: context.workerWindow },
    workspace: {
      sandbox,
      access,
      shell: sandbox.shell(access),
      getWriteDenial: (path) =>
        planning.inputPaths.has(path) ? `Cannot write ${path}: ${USER_FILE_REASON}` : undefined,
      beforeWrite: (path) => planning.authoredPaths.add(path),
      commandPermission: await createCommandRules(context, settings),
    },
    instructions: loadInstructions(sandbox.options, hidden, model.info.window / 2, record),
    guards: dryRun.suites,
    canAskUser: Boolean(person),
    budget: { beforeTurn: () => getRunBudgetStop(state, createBudget(settings)) },
    context: { ...createUnattendedContext(record, signal), ...(person && { person }) },
    async submit() {
      const result = await dryRun.validate();
      if ("errors" in result) {
        return { text: `Not accepted. Fix these, then call finish.\n${formatBullets(result.errors)}`, failed: true };
      }
      const warning = lastValidPlan ? undefined : getShortPlanWarning(result.plan, goal);
      lastValidPlan = result;
      isAccepted = !warning;
      return warning ? { text: warning } : { text: "Accepted.", stop: { reason: "done" } };
    },
    async validateItem(item) {
      draft.update((content) => ({ ...content, items: [item] }));
      const result = await dryRun.validate(true);
      return "errors" in result ? result.errors : [];
    },
  };

  const planners = [planWithTools, planDirectly];
  let failure: string | undefined;
  for (const planner of getPreferredWorker(model.info) === "direct" ? planners.toReversed() : planners) {
    const stop = await planner(request).catch(convertModelError);
    signal.throwIfAborted();
    // A model may write a valid plan and never submit it.
    const result = isAccepted ? lastValidPlan : await dryRun.validate();
    const errors = result && "errors" in result ? result.errors : [];
    const validPlan = result && "plan" in result ? result : lastValidPlan;
    if (validPlan) {
      for (const command of dryRun.suites) notify("info", `\`${command}\` passes now, so the plan has it as a guard.`);
      for (const command of dryRun.failingSuites) {
        notify("warning", `\`${command}\` does not pass now, so it is not a guard. The work may break those tests.`);
      }
      return validPlan;
    }
    failure ??= `(${stop.detail ?? "the model ran out of turns"}), and nothing was written.\n${formatBullets(errors)}`;
    if (stop.reason === "budget") break;
    draft.remove();
  }
  const fix = "Try a more specific goal, or a stronger model with --planner-model.";
  throw new PawlError("unfinished", sandbox.options.redact(`No valid plan was produced ${failure}\n${fix}`));
}

const formatBullets = (lines: string[]): string => lines.map((line) => `- ${line}`).join("\n");

function convertModelError(error: unknown): Stop {
  if (isRejectedRequest(error)) return { reason: "context", detail: error.message };
  if (!(error instanceof ModelFailure)) throw error;
  const outcome = error.kind === "policy" ? "needsPerson" : "machineFailed";
  throw new PawlError(outcome, `${error.message} No plan was written.`);
}

import { createUsageError } from "../../core/errors.ts";
import { computeHash } from "../../core/hash.ts";
import type { Model } from "../../core/model.ts";
import { isWithin } from "../../core/paths.ts";
import type { Item, Plan } from "../../core/plan.ts";
import { truncateToLine } from "../../core/text.ts";
import { createBudgetHook } from "../../runner/budget.ts";
import { createAgentContext } from "../../runner/external-effects.ts";
import { convertErrorToStop } from "../../runner/outcome.ts";
import type { Evaluation, Evaluator, Run, VerificationContext } from "../../runner/run.ts";
import type { Work } from "../../verify/evaluator/prompt.ts";
import type { Worker } from "../../workers/worker.ts";
import type { Defer } from "../cleanup.ts";
import { type ModelConnectOptions, openModel } from "../models.ts";
import type { RunOptions } from "../options.ts";
import type { Settings } from "../settings.ts";

type AgentLimits = Pick<Run, "budget" | "toolPolicy">;

/** An evaluator that gives no verdict is restarted once. */
const MAX_ATTEMPTS = 2;

const NO_MODEL =
  "An item has a rubric, and an outside agent cannot review its own work. Name a model to evaluate it with " +
  "--evaluator-model (and --base-url), or remove the rubric.";

/**
 * Creates the evaluator, on its own model or the worker's. If the plan has a rubric, it connects now in order to fail
 * early.
 */
export async function createEvaluator(
  plan: Plan,
  agentOrModel: Model | Worker,
  options: RunOptions & ModelConnectOptions,
  settings: Settings,
  defer: Defer,
): Promise<Evaluator | undefined> {
  if (options.without?.includes("evaluator")) return undefined;
  const main = "work" in agentOrModel ? options.model : agentOrModel;
  const given = options.evaluatorModel ?? (settings.evaluatorModel ? undefined : main);
  const isNamed = Boolean(given ?? settings.evaluatorModel ?? settings.model ?? settings.baseUrl);
  let model: Promise<Model> | undefined;
  const connect = (): Promise<Model> => {
    model ??= isNamed
      ? openModel(given, settings, options, defer, settings.evaluatorModel)
      : Promise.reject(createUsageError(NO_MODEL));
    return model;
  };
  if (plan.items.some(({ rubric }) => rubric)) await connect();

  return (item, context, run) =>
    connect()
      .then((connected) => evaluateOnce(connected, item, context, run))
      .catch(convertErrorToEvaluation);
}

/** A rejection is reused until the files change, or the same work could be resubmitted until it passes by chance. */
async function evaluateOnce(
  model: Model,
  item: Item,
  context: VerificationContext,
  limits: AgentLimits,
): Promise<Evaluation> {
  const work = computeHash([item.id, item.do, item.rubric, getCandidate(context), model.info.name]);
  const veto = context.state.vetoes.get(work);
  if (veto !== undefined) return { veto };
  const evaluation = await evaluate(model, item, context, limits);
  if (evaluation.veto !== undefined)
    context.record({ type: "item.vetoed", item: item.id, work, reasons: evaluation.veto });
  return evaluation;
}

const getCandidate = ({ state, item }: VerificationContext): string =>
  item === undefined ? state.work.tree : state.work.getItemTree({ id: item });

function convertErrorToEvaluation(error: unknown): Evaluation {
  return { stop: convertErrorToStop(error) ?? { reason: "blocked", detail: `The evaluator failed: ${String(error)}` } };
}

async function evaluate(
  model: Model,
  item: Item,
  context: VerificationContext,
  limits: AgentLimits,
): Promise<Evaluation> {
  const { reviewWork: review } = await import("../../verify/evaluator/review.ts");
  const work = await collectWork(item, context);
  const reviewer = {
    model,
    sandbox: context.sandbox,
    hidden: context.tree.protection.access.hidden,
    hooks: [{ beforeTurn: createBudgetHook(context.state, limits.budget, context.item ?? item.id).beforeTurn }],
    agentContext: createAgentContext(context, limits.toolPolicy),
  };
  for (let attempt = 1; ; attempt += 1) {
    const result = await review(work, reviewer);
    if (result.verdict) {
      const text = `The evaluator's verdict is ${result.verdict}: ${truncateToLine(result.reasons, 300)}`;
      context.record({ type: "notice", level: "info", text });
      return result.verdict === "pass" ? {} : { veto: result.reasons };
    }
    if (result.stop.reason === "budget") return { stop: result.stop };
    if (attempt < MAX_ATTEMPTS) continue;
    // The worker cannot fix this, so it does not count as a failed attempt.
    const cause = result.stop.detail ?? "it ran out of turns";
    const detail = `The checks pass, but the evaluator gave no verdict (${cause}). Name a stronger one with --evaluator-model.`;
    return { stop: { reason: "blocked", detail } };
  }
}

async function collectWork(item: Item, context: VerificationContext): Promise<Work> {
  const { state, tree } = context;
  const { firstTree: from = state.work.tree, changed, acceptedPaths: made } = state.work.getRecord(item);
  const { snapshots, protection } = tree;
  const to = getCandidate(context);
  const isHidden = (path: string): boolean => protection.access.hidden.some((hidden) => isWithin(hidden, path));
  const changes = (await snapshots.changes(from, to)).filter(
    ({ path }) => (made.has(path) || changed.has(path)) && !isHidden(path),
  );
  return { task: item.do, rubric: item.rubric ?? "", snapshots, from, to, changes };
}

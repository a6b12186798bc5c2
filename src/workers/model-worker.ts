import { limitRetriesToBudget } from "../agent/within-budget.ts";
import type { Model } from "../core/model.ts";
import type { Scheduler } from "./direct/scheduler.ts";
import type { WorkerHistory, WorkerKind } from "./selection.ts";
import { runToolLoop, type ToolLoopOptions } from "./tool-loop.ts";
import type { SessionRequest, SessionResult, Worker } from "./worker.ts";

export interface ModelWorkerOptions extends ToolLoopOptions {
  model: Model;
  /** False disables direct generation. */
  direct: boolean;
  history: WorkerHistory;
}

/** Works on an item by direct generation or with the tool loop. Each is the fallback of the other. */
export function createModelWorker(options: ModelWorkerOptions): Worker {
  const schedulers = new Map<string, Scheduler>();
  return {
    name: options.model.info.name,
    model: options.model,
    work: (request) => runWorkers(options, request, schedulers),
  };
}

async function runWorkers(
  options: ModelWorkerOptions,
  request: SessionRequest,
  schedulers: Map<string, Scheduler>,
): Promise<SessionResult> {
  const { history } = options;
  const { item } = request.describeItem();
  // Without a check, nothing tells a usable candidate from a useless one.
  const direct = options.direct && item.checks.length > 0;
  const model = limitRetriesToBudget(options.model, request.budget.beforeTurn);

  async function runTimed<Result extends SessionResult | undefined>(
    kind: WorkerKind,
    run: () => Promise<Result>,
  ): Promise<Result> {
    const startTime = performance.now();
    const result = await run();
    history.recordAttempt(model.info, kind, result?.stop.reason === "accepted", performance.now() - startTime);
    return result;
  }
  const runTools = (): Promise<SessionResult> => runTimed("tools", () => runToolLoop(model, request, options));
  const runDirect = (isFallback: boolean): Promise<SessionResult | undefined> =>
    runTimed("direct", async () => {
      const { generateDirectly } = await import("./direct/search.ts");
      const { Scheduler } = await import("./direct/scheduler.ts");
      const scheduler = schedulers.get(item.id) ?? new Scheduler();
      schedulers.set(item.id, scheduler);
      const stop = await generateDirectly(model, request, { scheduler, isFallback });
      if (stop?.reason === "accepted") schedulers.delete(item.id);
      return stop && { stop };
    });

  if (direct && history.selectWorker(model.info) === "direct") return (await runDirect(false)) ?? runTools();
  const result = await runTools();
  const hasFailed = result.stop.reason === "stalled" || result.stop.reason === "rejected";
  if (!direct || !hasFailed) return result;
  return { ...result, ...(await runDirect(true)) };
}

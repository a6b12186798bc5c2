import { createUsageError } from "../../core/errors.ts";
import type { Model } from "../../core/model.ts";
import type { VerificationContext, Workers } from "../../runner/run.ts";
import { type Agent, reportsUsage } from "../../workers/external/agent.ts";
import { createModelWorker } from "../../workers/model-worker.ts";
import { WorkerHistory } from "../../workers/selection.ts";
import type { Worker } from "../../workers/worker.ts";
import type { Defer } from "../cleanup.ts";
import { type ModelConnectOptions, openModel } from "../models.ts";
import type { RunOptions, WorkOptions } from "../options.ts";
import { resolveWorkspacePaths } from "../run-locator.ts";
import type { Settings } from "../settings.ts";
import { createCommandRules, createMapTools } from "../tools.ts";
import { shareModel } from "./model-share.ts";

/** Opens the external agent or the model, and returns it with the number of items that it can work on concurrently. */
export async function obtainAgentOrModel(
  options: RunOptions & ModelConnectOptions,
  settings: Settings,
  defer: Defer,
): Promise<{ agentOrModel: Model | Worker; parallel: number }> {
  const requestedParallel = settings.parallel ?? 1;
  const agent = await createConfiguredAgent(options, settings);
  if (agent) return { agentOrModel: agent, parallel: requestedParallel };
  const { model, parallel } = shareModel(await openModel(options.model, settings, options, defer), requestedParallel);
  return { agentOrModel: model, parallel };
}

/** Creates the primary worker and, if configured, a factory for the escalation worker. */
export async function assembleWorkers(
  context: VerificationContext,
  agentOrModel: Model | Worker,
  options: RunOptions,
  settings: Settings,
  defer: Defer,
): Promise<Workers> {
  const { without = [], tools: externalTools = [] } = options;
  const commandPermission = await createCommandRules(context, settings);
  const createWorker = (model: Model): Worker =>
    createModelWorker({
      model,
      extraTools: ({ hidden }) =>
        without.includes("map") ? externalTools : [...createMapTools(context, options, hidden), ...externalTools],
      whenFull: without.includes("reset") ? "compact" : "reset",
      explore: !without.includes("explore"),
      direct: !without.includes("rewrite"),
      history: new WorkerHistory(resolveWorkspacePaths(options).home),
      commandPermission,
    });

  let escalationWorker: Promise<Worker> | undefined;
  const escalation = (): Promise<Worker> => {
    const connecting = { signal: context.signal, learntWindowsFile: context.store.paths.learntWindows };
    escalationWorker ??= openModel(options.strongerModel, settings, connecting, defer, settings.escalateTo).then(
      createWorker,
    );
    return escalationWorker;
  };
  return {
    primary: "work" in agentOrModel ? agentOrModel : createWorker(agentOrModel),
    getEscalation: options.strongerModel || settings.escalateTo ? escalation : undefined,
  };
}

/** Returns the configured external agent, if any. The run's own settings take precedence over the settings file. */
async function createConfiguredAgent(
  { settings: runSettings }: WorkOptions,
  settings: Settings,
): Promise<Worker | undefined> {
  const choice = [runSettings, settings].find(
    (layer) => (layer?.agent ?? layer?.agentCommand ?? layer?.agentAcp) !== undefined,
  );
  if (!choice) return undefined;
  const { selectAgent } = await import("../../workers/external/select-agent.ts");
  const { createExternalWorker } = await import("../../workers/external/external-worker.ts");
  const agent = selectAgent({ ...choice, agents: settings.agents });
  if (runSettings?.maxCost ?? runSettings?.maxItemCost) assertReportsUsage(agent, "cost");
  if (runSettings?.maxTokens ?? runSettings?.maxItemTokens) assertReportsUsage(agent, "input");
  return createExternalWorker(agent);
}

function assertReportsUsage(agent: Agent, measure: "input" | "cost"): void {
  if (reportsUsage(agent, measure)) return;
  const measureName = measure === "cost" ? "cost" : "tokens";
  throw createUsageError(
    `This agent does not report its ${measureName}, so Pawl cannot limit that. Use --max-time or --max-turns.`,
  );
}

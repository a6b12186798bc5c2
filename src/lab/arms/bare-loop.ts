import * as z from "zod";
import { runLoop } from "../../agent/loop.ts";
import { prepareLoop } from "../../agent/start.ts";
import { endOnAnswer } from "../../agent/turn-hooks.ts";
import { connectConfiguredModel } from "../../api/models.ts";
import { type Model, ModelFailure } from "../../core/model.ts";
import { RunAbortedError } from "../../core/stop.ts";
import { defineTool } from "../../core/tool.ts";
import { convertErrorToStop } from "../../runner/outcome.ts";
import { createWorkspaceTools } from "../../tools/workspace-tools.ts";
import { blockedTool } from "../../workers/control-tools.ts";
import type { BareContext } from "./bare.ts";
import type { Claim } from "./context.ts";

const SYSTEM = `You work unattended on a job, in the current directory, using tools.
Look before you change things. When the whole job is done, call finish. If it cannot be done, call blocked.`;

const finishTool = defineTool({
  name: "finish",
  description: "Say that the whole job is done.",
  schema: z.object({ summary: z.string() }),
  effect: "control",
  run: ({ summary }) => ({ text: "Finished.", stop: { reason: "done", detail: summary } }),
});

/** One conversation in Pawl's loop, with its tools, and with no checks, retries, sessions or compaction. */
export async function runBareLoop({
  sandbox,
  access,
  record,
  signal,
  prompt,
  ...context
}: BareContext): Promise<Claim> {
  const model = disableContextFitting(
    await connectConfiguredModel({ model: "arm", models: { arm: context.model } }, { signal }),
  );
  const reach = { sandbox, shell: sandbox.shell(access), access };
  const { read, write, edit, glob, grep, bash, service } = createWorkspaceTools(reach);
  const tools = [read, write, edit, glob, grep, bash, service, ...context.tools, blockedTool, finishTool];
  const loop = prepareLoop(
    { id: "bare", model, system: SYSTEM, messages: [{ role: "user", text: prompt }], tools, hooks: [endOnAnswer()] },
    {
      record,
      signal,
      person: async () => undefined,
      allow: context.grants.allow ?? [],
      operations: () => [],
      retry: false,
    },
  );
  const stop = await runLoop(loop).catch((error: unknown) => convertErrorToStop(error) ?? Promise.reject(error));
  return { success: stop.reason === "done", reason: `${stop.reason}: ${stop.detail}` };
}

/** Disables the loop's truncation of long requests, and ends the trial on a context overflow. */
function disableContextFitting(model: Model): Model {
  return {
    info: model.info,
    countTokens: async () => 0,
    complete: (request, signal, onProgress) =>
      model.complete(request, signal, onProgress).catch((error: unknown) => {
        if (!(error instanceof ModelFailure) || error.kind !== "overflow") throw error;
        throw new RunAbortedError({ reason: "context", detail: error.message });
      }),
  };
}

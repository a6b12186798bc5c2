import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { withCleanup } from "../api/cleanup.ts";
import { createUsageError, getErrorMessage } from "../core/errors.ts";
import { importModule } from "../core/import-module.ts";
import { type Script, scriptedModel } from "../model/scripted.ts";
import type { TrialRunner } from "./run-suite.ts";
import { serveScript } from "./scripted-server.ts";
import { runTrial } from "./trial/trial.ts";

export async function loadScript(file: string): Promise<Script> {
  const { script } = await importModule<{ script?: Script }>(pathToFileURL(resolve(file)).href).catch(
    (error: unknown) => {
      throw createUsageError(`${file} cannot be loaded: ${getErrorMessage(error)}. Pass a JavaScript module.`);
    },
  );
  if (typeof script !== "function") throw createUsageError(`${file} must export a function named "script". Add one.`);
  return script;
}

/** Replaces every arm's model with `script`. Each trial gets a new server, so it starts at turn 0. */
export function createScriptedRunner(script: Script): TrialRunner {
  return {
    async pin({ contextWindow }) {
      const { name, window } = scriptedModel(script, { window: contextWindow }).info;
      return { provider: "openai-compatible", model: name, baseUrl: "", contextWindow: window };
    },
    dispatch: ({ arm, ...input }, directory, context) =>
      withCleanup(async (defer) => {
        const server = await serveScript(script, arm.model.contextWindow);
        defer(server.close);
        const model = { ...arm.model, baseUrl: server.origin };
        return runTrial({ ...input, arm: { ...arm, model } }, directory, context);
      }),
  };
}

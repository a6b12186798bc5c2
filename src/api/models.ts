import { homedir } from "node:os";
import { join } from "node:path";
import type { Model, ModelProgress } from "../core/model.ts";
import { isYes, type Person } from "../core/question.ts";
import { inferProvider } from "../model/address.ts";
import { connectModel } from "../model/connect.ts";
import type { ModelProfile } from "../model/profile.ts";
import type { Defer } from "./cleanup.ts";
import type { Settings } from "./settings.ts";

export interface ModelConnectOptions {
  person?: Person;
  signal?: AbortSignal;
  onProgress?(progress: ModelProgress): void;
  learntWindowsFile?: string;
}

/** Profile names match in any letter case. An exact match takes precedence. */
function findProfile({ models = {} }: Settings, name = ""): ModelProfile | undefined {
  const key = Object.hasOwn(models, name)
    ? name
    : Object.keys(models).find((candidate) => candidate.toLowerCase() === name.toLowerCase());
  return key === undefined ? undefined : models[key];
}

/** Returns the main model's profile, or that of `name`: a profile's name, or another model on the main model's server. */
export function resolveProfile(settings: Settings, name?: string): ModelProfile {
  const { model, baseUrl, contextWindow } = settings;
  const configured = findProfile(settings, model) ?? { model };
  // A profile's provider, key and window describe its own server. Its prices and generation settings apply on any.
  const serverOverride = { baseUrl, provider: undefined, apiKeyEnv: undefined, contextWindow: undefined };
  const main = baseUrl && baseUrl !== configured.baseUrl ? { ...configured, ...serverOverride } : configured;
  if (name === undefined) return { ...main, contextWindow: contextWindow ?? main.contextWindow };
  const { provider, apiKeyEnv } = inferProvider(main);
  const onMainServer = { provider, baseUrl: main.baseUrl, apiKeyEnv, contextWindow, model: name };
  const namesItsProvider = inferProvider({ model: name }).provider && !(main.baseUrl && name.endsWith(".gguf"));
  return findProfile(settings, name) ?? (namesItsProvider ? { model: name } : onMainServer);
}

/** Connects to the model that the settings name, or to `name`. */
export function connectConfiguredModel(
  settings: Settings,
  options: ModelConnectOptions,
  name?: string,
): Promise<Model> {
  const { person, signal, onProgress, learntWindowsFile } = options;
  const consent =
    person && (async (text: string) => isYes((await person({ kind: "approval", text, choices: ["yes", "no"] })) ?? ""));
  return connectModel(resolveProfile(settings, name), {
    fallbacks:
      name === undefined ? settings.fallback?.map((fallback) => resolveProfile(settings, fallback)) : undefined,
    main: resolveProfile(settings),
    cacheDirectory: join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "pawl"),
    learntWindowsFile,
    hasCostLimit: (settings.maxCost ?? settings.maxItemCost) !== undefined,
    consent,
    onProgress,
    signal,
  });
}

/** Settles with `promise`, or rejects as soon as `signal` is aborted. */
function raceSignal<Value>(promise: Promise<Value>, signal: AbortSignal | undefined): Promise<Value> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal?.reason);
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort, { once: true });
    Promise.resolve(promise)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", onAbort));
  });
}

/** Wraps a caller's model, whose methods may ignore the abort signal, and drops its progress after an abort. */
const makeAbortable = (model: Model, runSignal: AbortSignal | undefined): Model => ({
  get info() {
    return model.info;
  },
  complete: (request, signal, onProgress) =>
    raceSignal(
      model.complete(request, signal, (progress) => signal.aborted || onProgress?.(progress)),
      signal,
    ),
  countTokens: (request) => raceSignal(model.countTokens(request), runSignal),
});

/** Returns `providedModel`, which the caller closes, or connects to the configured model and defers its closing. */
export async function openModel(
  providedModel: Model | undefined,
  settings: Settings,
  options: ModelConnectOptions,
  defer: Defer,
  name?: string,
): Promise<Model> {
  if (providedModel) return makeAbortable(providedModel, options.signal);
  const model = await connectConfiguredModel(settings, options, name);
  defer(() => model.close?.());
  return model;
}

import { createSystemError, PawlError } from "../core/errors.ts";
import { type Model, ModelFailure, type ModelInfo } from "../core/model.ts";
import { inferProvider, isHosted, parseEndpoint, resolveApiKey } from "./address.ts";
import { ModelClient } from "./client.ts";
import { FallbackChain } from "./fallback.ts";
import { withPersistedWindow } from "./persisted-window.ts";
import { type CostFunction, loadListPrices } from "./prices.ts";
import type { ConnectOptions, ModelProfile, Provider } from "./profile.ts";
import { Retrier } from "./retry.ts";
import { createAdapter } from "./servers/create-adapter.ts";
import type { Endpoint } from "./servers/http.ts";
import { probeServer } from "./servers/probe.ts";

const START_SERVER_HINT =
  'Start one, for example with "ollama serve" or "llama-server -m MODEL.gguf", or name another with --base-url.';

/** No model is configured, no local server responded, and the user did not agree to download the embedded model. */
export class NoModelFound extends PawlError {
  constructor() {
    super(
      "machineFailed",
      `No model server was found on this machine. ${START_SERVER_HINT} To run a model inside Pawl, pass --model embedded.`,
    );
  }
}

const DEFAULT_PORTS: [Provider, number][] = [
  ["llama-server", 8080],
  ["ollama", 11434],
  ["lm-studio", 1234],
  ["vllm", 8000],
];
/** The default `waitSeconds` for a model that has a fallback. */
const WAIT_SECONDS_BEFORE_FALLBACK = 180;

export async function connectModel(profile: ModelProfile, options: ConnectOptions): Promise<Model> {
  const chain = [profile, ...(options.fallbacks ?? [])];
  const connectors = chain.map((candidate, index) => async (): Promise<Model> => {
    const waitSeconds = candidate.waitSeconds ?? (index < chain.length - 1 ? WAIT_SECONDS_BEFORE_FALLBACK : undefined);
    const model = await connectProfile(
      inferProvider({ ...candidate, waitSeconds }),
      (options.main ?? profile).baseUrl,
      options,
    );
    return withPersistedWindow(model, options);
  });
  let firstFailure: PawlError | undefined;
  for (const [index, connect] of connectors.entries()) {
    try {
      const model = await connect();
      if (firstFailure)
        options.onProgress?.({ kind: "notice", text: `${firstFailure.message} Continuing with ${model.info.name}.` });
      return connectors.length === 1 ? model : new FallbackChain(connectors, index, model);
    } catch (error) {
      if (!(error instanceof PawlError) || error.outcome !== "machineFailed") throw error;
      firstFailure ??= error;
    }
  }
  throw firstFailure;
}

/** PAWL_API_KEY is sent only to `mainBaseUrl`, the server that the user specified. */
async function connectProfile(
  profile: ModelProfile,
  mainBaseUrl: string | undefined,
  options: ConnectOptions,
): Promise<Model> {
  const { provider, baseUrl } = profile;
  if (provider === "embedded") return connectEmbedded(profile, options);
  if (isHosted(provider)) {
    const { connectHosted } = await import("./hosted/connect.ts");
    return connectHosted(provider, profile, mainBaseUrl, options);
  }
  const endpoint = baseUrl ? parseEndpoint(baseUrl) : await discoverServer(profile);
  if (endpoint) {
    return connectServer({ ...endpoint, key: resolveApiKey(endpoint.baseUrl, profile, mainBaseUrl) }, profile, options);
  }
  if (!provider && !profile.model) return connectEmbedded(profile, options);
  const hint = provider ? "" : " For a hosted model, write anthropic:NAME or openai:NAME.";
  throw createSystemError(
    `No local server was found for ${provider ?? `"${profile.model}"`}. ${START_SERVER_HINT}${hint}`,
  );
}

async function connectEmbedded(profile: ModelProfile, options: ConnectOptions): Promise<Model> {
  const { startEmbedded } = await import("./embedded/connect.ts");
  const model = await startEmbedded(profile, options);
  if (model) return model;
  throw profile.provider
    ? createSystemError("The embedded model needs a download. Run Pawl once on a terminal, and agree to it.")
    : new NoModelFound();
}

/** Returns the first local server that lists `model`, or else any model. Discovery sends no API key. */
async function discoverServer({ provider, model }: ModelProfile): Promise<Endpoint | undefined> {
  const ports = DEFAULT_PORTS.filter(
    ([candidate]) => !provider || provider === candidate || provider === "openai-compatible",
  );
  const servers = await Promise.all(ports.map(([, port]) => probeServer(parseEndpoint(`127.0.0.1:${port}`))));
  const usable = servers.filter((server) => server.models.length > 0 || server.loadingError);
  const serverWithModel = usable.find(({ models }) =>
    models.some(({ id }) => id === model || id === `${model}:latest`),
  );
  const ollama = provider || model ? servers.find((server) => server.provider === "ollama") : undefined;
  return (serverWithModel ?? usable[0] ?? ollama)?.endpoint;
}

/** Looks up list prices for a remote gateway, and for any gateway under a cost limit. Local servers cost nothing. */
async function resolveCostFunction(
  { name, provider, baseUrl }: ModelInfo,
  { prices }: ModelProfile,
  { hasCostLimit, onProgress }: ConnectOptions,
): Promise<CostFunction | undefined> {
  if (prices) return undefined;
  const mayBeBilled = provider === "openai-compatible" && (hasCostLimit || baseUrl?.startsWith("https:"));
  const getCost = mayBeBilled ? await loadListPrices(name, { baseUrl }) : undefined;
  if (hasCostLimit && !getCost) {
    const text = `The price of ${name} is not known, so the cost limit counts only what the server reports. Set "prices" in its profile.`;
    onProgress?.({ kind: "notice", text });
  }
  return getCost;
}

async function connectServer(endpoint: Endpoint, profile: ModelProfile, options: ConnectOptions): Promise<Model> {
  const { baseUrl } = endpoint;
  const connectOnce = async (): Promise<Model> => {
    const server = await probeServer(endpoint);
    if (!server.isReachable)
      throw createSystemError(
        `No model server answers at ${baseUrl} (${server.listError?.message}). ${START_SERVER_HINT}`,
      );
    if (server.loadingError) throw server.loadingError;
    if (server.listError?.details.status === 401 && !endpoint.key) {
      throw createSystemError(
        `The server at ${baseUrl} requires an API key. Put it in PAWL_API_KEY, or name its variable in apiKeyEnv.`,
      );
    }
    const adapter = await createAdapter(server, profile);
    return new ModelClient(adapter, profile, await resolveCostFunction(adapter.info, profile, options));
  };
  const context = { signal: options.signal ?? new AbortController().signal, onProgress: options.onProgress };
  try {
    return await new Retrier({ name: "the server", baseUrl }, profile.waitSeconds).run(connectOnce, context);
  } catch (error) {
    throw error instanceof ModelFailure ? createSystemError(error.message) : error;
  }
}

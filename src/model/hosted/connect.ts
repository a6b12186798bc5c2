import { EnvHttpProxyAgent, fetch as undiciFetch } from "undici";
import { createUsageError } from "../../core/errors.ts";
import type { Model } from "../../core/model.ts";
import { HOSTED_PROVIDERS, type HostedProvider, parseEndpoint, resolveApiKey } from "../address.ts";
import { ModelClient } from "../client.ts";
import { ASSUMED_PRICES, loadListPrices } from "../prices.ts";
import type { ConnectOptions, ModelProfile } from "../profile.ts";
import type { ProviderAdapter } from "../provider.ts";
import { type AiSdkOptions, createAiSdkAdapter } from "./ai-sdk.ts";

/** The minimum for current models of both providers. An overflow error lowers it, and `contextWindow` raises it. */
const DEFAULT_WINDOW = 200_000;

export async function connectHosted(
  provider: HostedProvider,
  profile: ModelProfile,
  mainBaseUrl: string | undefined,
  { onProgress }: ConnectOptions,
): Promise<Model> {
  const host = HOSTED_PROVIDERS[provider];
  const { model } = profile;
  if (!model) throw createUsageError(`Name the model to use at ${provider}, as in --model ${provider}:NAME.`);
  const { baseUrl } = parseEndpoint(profile.baseUrl ?? (process.env[host.urlEnv] || host.baseUrl));
  const apiKey = resolveApiKey(baseUrl, profile, mainBaseUrl);
  if (!apiKey)
    throw createUsageError(`${model} needs a key. Put it in ${profile.baseUrl ? "PAWL_API_KEY" : host.keyEnv}.`);

  const getListCost = profile.prices ? undefined : await loadListPrices(model, { provider });
  const prices = getListCost ? undefined : (profile.prices ?? ASSUMED_PRICES);
  if (prices === ASSUMED_PRICES) {
    const text = `The price of ${model} is not known, so its cost is counted at $${prices.input} and $${prices.output} per million input and output tokens. Set "prices" in its profile.`;
    onProgress?.({ kind: "notice", text });
  }
  const options = { vision: true, ...profile, prices, baseUrl, window: profile.contextWindow ?? DEFAULT_WINDOW };
  const adapter = await createHostedAdapter(provider, model, apiKey, options);
  if (!profile.contextWindow) adapter.info.windowIsGuessed = true;
  return new ModelClient(adapter, options, getListCost);
}

async function createHostedAdapter(
  provider: HostedProvider,
  model: string,
  apiKey: string,
  options: AiSdkOptions,
): Promise<ProviderAdapter> {
  const client = { apiKey, baseURL: options.baseUrl, fetch: createFetch() };
  if (provider === "anthropic") {
    const { createAnthropic } = await import("@ai-sdk/anthropic");
    return createAiSdkAdapter(createAnthropic(client)(model), options);
  }
  const { createOpenAI } = await import("@ai-sdk/openai");
  return createAiSdkAdapter(createOpenAI(client).responses(model), {
    ...options,
    providerOptions: { openai: { store: false } },
  });
}

/** Returns a `fetch` without timeouts. It follows no redirects, so that the key cannot reach another host. */
function createFetch(): typeof fetch {
  const dispatcher = new EnvHttpProxyAgent({ headersTimeout: 0, bodyTimeout: 0 });
  const fetchWithoutTimeout: typeof undiciFetch = (url, init) =>
    undiciFetch(url, { ...init, dispatcher, redirect: "manual" });
  return fetchWithoutTimeout as unknown as typeof fetch;
}

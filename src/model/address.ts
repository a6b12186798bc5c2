import { createUsageError } from "../core/errors.ts";
import type { ModelProfile } from "./profile.ts";
import type { Endpoint } from "./servers/http.ts";

export const HOSTED_PROVIDERS = {
  anthropic: { baseUrl: "https://api.anthropic.com/v1", keyEnv: "ANTHROPIC_API_KEY", urlEnv: "ANTHROPIC_BASE_URL" },
  openai: { baseUrl: "https://api.openai.com/v1", keyEnv: "OPENAI_API_KEY", urlEnv: "OPENAI_BASE_URL" },
} as const;

export type HostedProvider = keyof typeof HOSTED_PROVIDERS;

export const isHosted = (provider: string | undefined): provider is HostedProvider =>
  provider === "anthropic" || provider === "openai";

/**
 * Sets `provider` from the model name (`anthropic:NAME`, `openai:NAME`, `embedded`, `hf:...`, a GGUF file) or the base
 * URL.
 */
export function inferProvider(profile: ModelProfile): ModelProfile {
  if (profile.provider) return profile;
  const { model = "", baseUrl } = profile;
  const [, prefix, name] = /^(anthropic|openai):(.+)/.exec(model) ?? [];
  if (isHosted(prefix)) return { ...profile, provider: prefix, model: name };
  if (baseUrl) {
    const hosted = Object.entries(HOSTED_PROVIDERS).find(([, host]) => isSameOrigin(host.baseUrl, baseUrl))?.[0];
    return isHosted(hosted) ? { ...profile, provider: hosted } : profile;
  }
  if (model === "embedded") return { ...profile, provider: "embedded", model: undefined };
  return /^hf:|\.gguf$/i.test(model) ? { ...profile, provider: "embedded" } : profile;
}

/** Parses `baseUrl` with or without the scheme, `/v1` or `/chat/completions`. */
export function parseEndpoint(baseUrl: string): Endpoint {
  const urlText = baseUrl.includes("://") ? baseUrl.trim() : `http://${baseUrl.trim()}`;
  const url = URL.canParse(urlText) ? new URL(urlText) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw createUsageError(`"${baseUrl}" is not a valid base URL. Use one such as http://127.0.0.1:8080/v1.`);
  }
  if (url.username || url.password || url.search) {
    throw createUsageError(
      `The base URL for ${url.host} must not contain credentials or a query. Put the key in PAWL_API_KEY.`,
    );
  }
  const path = url.pathname.replace(/\/+$/, "").replace(/\/chat\/completions$|^\/api(\/chat)?$/, "") || "/v1";
  return { root: url.origin + path.replace(/\/v1$/, ""), baseUrl: url.origin + path };
}

export const isSameOrigin = (left: string | undefined, right: string | undefined): boolean =>
  Boolean(left && right && new URL(parseEndpoint(left).root).origin === new URL(parseEndpoint(right).root).origin);

/**
 * Returns the API key for `baseUrl`. A provider's variable is sent only to that provider, and PAWL_API_KEY only to
 * `mainBaseUrl`.
 */
export function resolveApiKey(
  baseUrl: string,
  { apiKeyEnv }: ModelProfile,
  mainBaseUrl: string | undefined,
): string | undefined {
  const readKey = (name: string): string | undefined => {
    const key = process.env[name]?.trim() || undefined;
    if (key && /[^ -~]/.test(key))
      throw createUsageError(
        `${name} contains a line break or another character that is not valid in an API key. Set it again.`,
      );
    return key;
  };
  if (apiKeyEnv) {
    if (readKey(apiKeyEnv)) return readKey(apiKeyEnv);
    throw createUsageError(`The model's key should be in the environment variable ${apiKeyEnv}, which is not set.`);
  }
  const owner = Object.values(HOSTED_PROVIDERS).find((host) =>
    isSameOrigin(process.env[host.urlEnv] || host.baseUrl, baseUrl),
  );
  return (owner && readKey(owner.keyEnv)) ?? (isSameOrigin(mainBaseUrl, baseUrl) ? readKey("PAWL_API_KEY") : undefined);
}

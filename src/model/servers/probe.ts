import type { ProviderError } from "../errors.ts";
import type { Provider } from "../profile.ts";
import { type Endpoint, fetchJson } from "./http.ts";

export interface ListedModel {
  id: string;
  owned_by?: string;
  max_model_len?: number;
  context_length?: number;
  context_window?: number;
  meta?: { n_params?: number };
  /** Set by llama-server in router mode. */
  status?: { value?: string; args?: string[] };
}

export interface LlamaProps {
  role?: string;
  default_generation_settings?: { n_ctx?: number };
  total_slots?: number;
  chat_template?: string;
  chat_template_caps?: { supports_tools?: boolean; supports_tool_calls?: boolean };
  modalities?: { vision?: boolean };
}

export interface StudioModel {
  key: string;
  type?: string;
  loaded_instances?: { id: string; config?: { context_length?: number } }[];
  capabilities?: { vision?: boolean };
}

/** A server's responses to the metadata requests. */
export interface ServerInfo {
  endpoint: Endpoint;
  provider: Provider;
  models: ListedModel[];
  llama?: LlamaProps;
  studio?: StudioModel[];
  /** Set if the request for the model list failed. */
  listError?: ProviderError;
  isReachable: boolean;
  /** Set while the server is loading its model, when its other responses are incomplete. */
  loadingError?: ProviderError;
}

/** Identifies the server at `endpoint` with concurrent GET requests, none of which runs the model. */
export async function probeServer(endpoint: Endpoint): Promise<ServerInfo> {
  const { root, baseUrl, key } = endpoint;
  const errors = new Map<string, ProviderError>();
  const probe = <Body>(url: string): Promise<Body | undefined> =>
    fetchJson<Body>(url, key).catch((error) => void errors.set(url, error));
  const [list, props, ollama, studioList] = await Promise.all([
    probe<{ data?: ListedModel[] }>(`${baseUrl}/models`),
    probe<LlamaProps>(`${root}/props`),
    probe<{ models?: unknown }>(`${root}/api/ps`),
    probe<{ models?: StudioModel[] }>(`${root}/api/v1/models`),
  ]);
  const models = Array.isArray(list?.data) ? list.data.filter((model) => typeof model?.id === "string") : [];
  const llama = props?.default_generation_settings || props?.role === "router" ? props : undefined;
  const studio = Array.isArray(studioList?.models) && studioList.models[0]?.key ? studioList.models : undefined;
  const signatures: [Provider, unknown][] = [
    ["llama-server", llama],
    ["lm-studio", studio],
    ["ollama", Array.isArray(ollama?.models)],
    ["vllm", models[0]?.owned_by === "vllm"],
  ];
  const provider = signatures.find(([, signature]) => signature)?.[0] ?? "openai-compatible";
  const isReachable = errors.size < 4 || [...errors.values()].some((error) => error.details.status);
  const loadingError = [...errors.values()].find((error) => /loading model/i.test(error.message));
  return {
    endpoint,
    provider,
    loadingError,
    models,
    llama,
    studio,
    isReachable,
    listError: errors.get(`${baseUrl}/models`),
  };
}

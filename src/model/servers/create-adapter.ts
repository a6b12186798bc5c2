import { createSystemError } from "../../core/errors.ts";
import type { ModelInfo } from "../../core/model.ts";
import { ProviderError } from "../errors.ts";
import type { ModelProfile } from "../profile.ts";
import type { ProviderAdapter, ProviderCapabilities } from "../provider.ts";
import { ChatCompletionsAdapter } from "./chat-completions.ts";
import { type Endpoint, fetchJson } from "./http.ts";
import { connectOllama } from "./ollama.ts";
import type { ListedModel, LlamaProps, ServerInfo, StudioModel } from "./probe.ts";

/** For a server that reports no window. If it is too large, the first overflow error corrects it. */
const ASSUMED_WINDOW = 32_768;
/** Without `--parallel`, llama-server starts this many slots, which all report the one window that they share. */
const DEFAULT_SLOT_COUNT = 4;

/** Selects the model and its context window from the server's metadata, and creates the matching adapter. */
export async function createAdapter(server: ServerInfo, profile: ModelProfile): Promise<ProviderAdapter> {
  const { endpoint } = server;
  const provider = profile.provider ?? server.provider;
  if (provider === "ollama") return connectOllama(endpoint, profile);
  const listed = findListedModel(server.models, profile.model);
  const llama = server.llama?.role === "router" ? await fetchRoutedProps(endpoint, listed) : server.llama;
  const selected = server.studio
    ? selectStudioModel(server.studio, profile)
    : describeListedModel(listed, llama, profile);
  const { name, vision } = selected;
  const reportedWindows = [selected.window, profile.contextWindow].filter((size): size is number => Boolean(size));
  const window = reportedWindows.length > 0 ? Math.min(...reportedWindows) : ASSUMED_WINDOW;
  const info: ModelInfo = { name, provider, baseUrl: endpoint.baseUrl, window, vision };
  if (selected.parameterCount) info.parameterCount = selected.parameterCount;
  if (provider === "llama-server" || provider === "vllm") info.supportsPrefill = true;
  if (provider === "llama-server") info.supportsScoring = true;
  if (reportedWindows.length === 0) info.windowIsGuessed = true;
  if (llama?.total_slots) {
    const hasExplicitSlots = listed?.status?.args?.some((argument) => /^(-np|--parallel)$/.test(argument));
    info.slots = { count: llama.total_slots, shared: llama.total_slots === DEFAULT_SLOT_COUNT && !hasExplicitSlots };
  }
  const capabilities: ProviderCapabilities = {
    // A template without `supports_tool_calls` drops the model's own calls from the history.
    supportsToolCalls:
      llama?.chat_template_caps?.supports_tools !== false && llama?.chat_template_caps?.supports_tool_calls !== false,
    enforcesSchema: provider !== "openai-compatible",
    strictRoles: /must alternate/.test(llama?.chat_template ?? ""),
    rejectsOverflow: provider === "llama-server" || provider === "vllm",
  };
  return new ChatCompletionsAdapter(info, capabilities, endpoint, profile);
}

type SelectedModel = { name: string; window?: number; vision?: boolean; parameterCount?: number };

/** Without `name`, prefers a chat model that is already loaded. */
function findListedModel(models: ListedModel[], name: string | undefined): ListedModel | undefined {
  const candidates = models.filter(({ id }) => (name ? id === name : !/embed/i.test(id)));
  const loaded = candidates.find(({ status }) => status?.value === "loaded");
  return loaded ?? candidates[0] ?? (models.length === 1 ? models[0] : undefined);
}

/** In router mode, `/props` describes a model only if the query names it. The request makes the router load it. */
async function fetchRoutedProps({ root, key }: Endpoint, model?: ListedModel): Promise<LlamaProps | undefined> {
  if (!model) return undefined;
  return fetchJson<LlamaProps>(`${root}/props?model=${encodeURIComponent(model.id)}`, key).catch((error) => {
    if (error instanceof ProviderError && error.kind === "busy") throw error;
    return undefined;
  });
}

function describeListedModel(
  entry: ListedModel | undefined,
  llama: LlamaProps | undefined,
  { model }: ModelProfile,
): SelectedModel {
  return {
    name: model ?? entry?.id ?? "default",
    window:
      llama?.default_generation_settings?.n_ctx ||
      (entry?.max_model_len ?? entry?.context_length ?? entry?.context_window),
    vision: llama?.modalities?.vision,
    parameterCount: entry?.meta?.n_params,
  };
}

function selectStudioModel(models: StudioModel[], { model }: ModelProfile): SelectedModel {
  const chat = models.filter(({ type }) => type !== "embedding");
  const entry = model
    ? chat.find(({ key, loaded_instances }) => key === model || loaded_instances?.some(({ id }) => id === model))
    : (chat.find(({ loaded_instances }) => loaded_instances?.length) ?? chat[0]);
  const instance = entry?.loaded_instances?.find(({ id }) => id === model) ?? entry?.loaded_instances?.[0];
  const name = model ?? instance?.id ?? entry?.key;
  if (!name) throw createSystemError("LM Studio has no chat model. Download one in it, and load it.");
  return { name, window: instance?.config?.context_length, vision: entry?.capabilities?.vision };
}

// Uses Ollama's native API, because its OpenAI-compatible API ignores `num_ctx` and silently truncates long prompts.
import { createSystemError, createUsageError } from "../../core/errors.ts";
import type { Message, ModelInfo } from "../../core/model.ts";
import { formatList } from "../../core/text.ts";
import { isObject, parseJson } from "../calls/json.ts";
import { classifyError, ProviderError } from "../errors.ts";
import type { PartialResponse } from "../partial-response.ts";
import type { ModelProfile } from "../profile.ts";
import type { ProviderAdapter, ProviderRequest } from "../provider.ts";
import { createBodyWriter } from "./body.ts";
import { type Endpoint, encodeJsonBody, fetchJson, openResponse, readLines } from "./http.ts";
import { parseUsage } from "./usage.ts";

/** For a model that is not loaded yet. It is large enough for most items, and fits in the memory of most machines. */
const DEFAULT_WINDOW = 16_384;
/** Ollama's default of 5 minutes can expire during a check, which unloads the model and its prompt cache. */
const KEEP_ALIVE_MINUTES = 30;
const RUNNER_FAILURE = /runner|memory|cuda|metal|load/i;

interface ModelList {
  models?: { name: string; context_length?: number; remote_host?: string; expires_at?: string }[];
}

interface ModelDetails {
  capabilities?: string[];
  parameters?: string;
  model_info?: Record<string, unknown>;
}

interface ResponseLine {
  error?: string;
  message?: {
    content?: string;
    thinking?: string;
    tool_calls?: { id?: string; function: { name: string; arguments?: unknown } }[];
  };
  done?: boolean;
  done_reason?: string;
}

export async function connectOllama(endpoint: Endpoint, profile: ModelProfile): Promise<ProviderAdapter> {
  const { root, key } = endpoint;
  const [loaded, pulled] = await Promise.all(
    ["ps", "tags"].map((route) => fetchJson<ModelList>(`${root}/api/${route}`, key)),
  );
  const name = selectModel([...(loaded?.models ?? []), ...(pulled?.models ?? [])], profile.model, root);
  const details = (await fetchJson<ModelDetails>(`${root}/api/show`, key, encodeJsonBody({ model: name }))) ?? {};
  const trained = Object.entries(details.model_info ?? {}).find(([field]) => /^[^.]+\.context_length$/.test(field));
  const loadedModel = loaded?.models?.find((model) => model.name === name);
  const window =
    profile.contextWindow ??
    loadedModel?.context_length ??
    Number(/^num_ctx\s+(\d+)/m.exec(details.parameters ?? "")?.[1] ?? DEFAULT_WINDOW);
  const info: ModelInfo = {
    name,
    provider: "ollama",
    baseUrl: root,
    window: Math.min(window, Number(trained?.[1] ?? window)),
    vision: details.capabilities?.includes("vision"),
    parameterCount: Number(details.model_info?.["general.parameter_count"]) || undefined,
    supportsPrefill: true,
  };
  // Changing num_ctx reloads the model, so it stays fixed when info.window is lowered.
  const options = { num_ctx: info.window };
  const writeBody = createBodyWriter(serializeMessage);
  const hasCapability = (capability: string): boolean => details.capabilities?.includes(capability) ?? true;
  const reasoningEffort = hasCapability("thinking") ? profile.reasoningEffort : undefined;
  const staysLoaded = Date.parse(loadedModel?.expires_at ?? "") > Date.now() + KEEP_ALIVE_MINUTES * 60_000;
  return {
    info,
    capabilities: {
      supportsToolCalls: hasCapability("tools"),
      enforcesSchema: true,
      buffersToolCalls: true,
      rejectsOverflow: true,
      controlsWindow: true,
    },
    async send(request: ProviderRequest, partial: PartialResponse, signal: AbortSignal): Promise<void> {
      const body = writeBody(request, {
        model: name,
        truncate: false,
        shift: false,
        think: request.skipThinking ? false : reasoningEffort,
        keep_alive: staysLoaded ? undefined : `${KEEP_ALIVE_MINUTES}m`,
        format: request.schema,
        options: {
          ...options,
          temperature: profile.temperature ?? request.temperature,
          stop: request.stopSequences,
          num_predict: request.maxOutputTokens,
          ...(request.schema && { repeat_penalty: 1 }),
        },
      });
      try {
        await readLines(await openResponse(`${root}/api/chat`, { key, body, signal }), (line) =>
          readLine(line, partial),
        );
      } catch (error) {
        // Each model family's tool-call parser returns its own raw error text, so there is no wording to match.
        if (
          error instanceof ProviderError &&
          error.kind === "failed" &&
          error.details.isUntyped &&
          request.tools.length > 0
        ) {
          error.details.isUnparsedCall ||= !RUNNER_FAILURE.test(error.message);
        }
        throw error;
      }
    },
  };
}

function selectModel(
  models: NonNullable<ModelList["models"]>,
  requestedName: string | undefined,
  root: string,
): string {
  const match = requestedName
    ? models.find(({ name }) =>
        [requestedName, `${requestedName}:latest`].some((candidate) => candidate.toLowerCase() === name.toLowerCase()),
      )
    : models.find(({ name, remote_host }) => !remote_host && !/embed|minilm|bge-/i.test(name));
  if (match) return match.name;
  if (!requestedName)
    throw createSystemError(`Ollama at ${root} has no local chat model. Fetch one: ollama pull qwen3:4b`);
  const names = formatList([...new Set(models.map(({ name }) => name))]) || "none";
  throw createUsageError(
    `Ollama at ${root} has no model "${requestedName}" (it has: ${names}). Fetch it: ollama pull ${requestedName}`,
  );
}

function serializeMessage(message: Message): unknown {
  const { role, text: content } = message;
  if (message.role === "tool") return { role, content, tool_name: message.name, tool_call_id: message.callId };
  if (message.role === "user") return { role, content, images: message.images?.map((image) => image.base64) };
  const calls = message.calls.map(({ id, name, args }) => ({ id, function: { name, arguments: args } }));
  return { role, content, ...(calls.length > 0 && { thinking: message.reasoning, tool_calls: calls }) };
}

function readLine(json: string, partial: PartialResponse): void {
  if (!json.trim()) return;
  const parsed = parseJson(json);
  if (!isObject(parsed)) throw new ProviderError("failed", "the reply contained a line that is not JSON");
  const { error, message, done, done_reason }: ResponseLine = parsed;
  if (error) throw classifyError(undefined, json);
  partial.addReasoning(message?.thinking);
  partial.addText(message?.content);
  for (const { id, function: call } of message?.tool_calls ?? []) {
    const args = JSON.stringify(call.arguments ?? {});
    partial.calls.push({ id, name: call.name, args });
    partial.addToolCallChars(call.name.length + args.length);
  }
  if (!done) return;
  partial.ending = done_reason === "length" ? "length" : "complete";
  partial.usage = parseUsage(parsed);
}

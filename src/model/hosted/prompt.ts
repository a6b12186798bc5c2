import type { LanguageModelV4Message, LanguageModelV4Prompt, SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { AssistantMessage, Message, ModelRequest } from "../../core/model.ts";

/** The parts of a reply in order, with their signatures and encrypted reasoning. */
export interface SdkReplay {
  model: string;
  parts: {
    type: "text" | "reasoning" | "tool-call";
    id: string;
    text: string;
    providerOptions?: SharedV4ProviderOptions;
  }[];
}

type AssistantContent = Extract<LanguageModelV4Message, { role: "assistant" }>["content"];

/** Anthropic caches the prefix up to each mark. Other providers ignore it and cache automatically. */
const CACHE_MARK = { providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } } };

export function toPrompt({ system, messages }: ModelRequest, model: string): LanguageModelV4Prompt {
  const prompt = messages.map((message, index) => ({
    ...toSdkMessage(message, model),
    ...(index === messages.length - 1 && CACHE_MARK),
  }));
  return system ? [{ role: "system", content: system, ...CACHE_MARK }, ...prompt] : prompt;
}

function toSdkMessage(message: Message, model: string): LanguageModelV4Message {
  if (message.role === "assistant") return { role: "assistant", content: toAssistantContent(message, model) };
  if (message.role === "tool") {
    const output = { type: "text", value: message.text } as const;
    return {
      role: "tool",
      content: [{ type: "tool-result", toolCallId: message.callId, toolName: message.name, output }],
    };
  }
  const images = (message.images ?? []).map(
    ({ mediaType, base64 }) => ({ type: "file", mediaType, data: { type: "data", data: base64 } }) as const,
  );
  return { role: "user", content: [{ type: "text", text: message.text }, ...images] };
}

function toAssistantContent({ text, calls, replay }: AssistantMessage, model: string): AssistantContent {
  const sdkReplay = replay as SdkReplay | undefined;
  const parts = sdkReplay?.model === model ? sdkReplay.parts : [];
  const callParts = calls.map(({ id, name, args }) => ({
    type: "tool-call" as const,
    toolCallId: id,
    toolName: name,
    input: args,
    providerOptions: parts.find((part) => part.type === "tool-call" && part.id === id)?.providerOptions,
  }));
  const texts = parts.filter((part) => part.type === "text");
  const isTextUnchanged = texts.map((part) => part.text).join("") === text;
  const content: AssistantContent = [];
  for (const { type, id, text: partText, providerOptions } of parts) {
    if (type === "tool-call") content.push(...callParts.filter((call) => call.toolCallId === id));
    else if (type === "reasoning" || (isTextUnchanged && partText.trim()))
      content.push({ type, text: partText, providerOptions });
  }
  if (!isTextUnchanged && text.trim()) content.push({ type: "text", text });
  return [...content, ...callParts.filter((call) => !content.includes(call))];
}

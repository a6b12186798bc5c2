import { type Model, ModelFailure, type ModelRequest, type Reply } from "../core/model.ts";
import { estimateRequestTokens, estimateTextTokens } from "./tokens.ts";

export interface ScriptedReply {
  text?: string;
  calls?: [name: string, args: Record<string, unknown>][];
}

export type Script = (request: ModelRequest, turn: number) => ScriptedReply | Promise<ScriptedReply>;

/**
 * Creates an in-process model that runs `script`. Like a server, it reports usage and rejects a prompt that is too
 * long.
 */
export function scriptedModel(script: Script, options: { window?: number; name?: string } = {}): Model {
  const { window = 32_768, name = "scripted" } = options;
  let turns = 0;
  let last: ModelRequest | undefined;
  return {
    info: { name, provider: "scripted", window },
    countTokens: async (request) => estimateRequestTokens(request),
    async complete(request, signal, onProgress): Promise<Reply> {
      signal.throwIfAborted();
      const input = estimateRequestTokens(request);
      if (input > window) throw new ModelFailure("overflow", `The prompt's ${input} tokens do not fit in ${window}.`);
      const cached = last ? countSharedTokens(last, request) : 0;
      last = { ...request, messages: [...request.messages] };
      const turn = turns++;
      const { text = "", calls = [] } = await script(request, turn);
      signal.throwIfAborted();
      if (text) onProgress?.({ kind: "text", text });
      const toolCalls = request.toolChoice === "none" ? [] : calls;
      return {
        message: {
          role: "assistant",
          text,
          calls: toolCalls.map(([tool, args], index) => ({ id: `call_${turn}_${index}`, name: tool, args })),
        },
        ending: "complete",
        usage: { input, cached, output: estimateTextTokens(text + JSON.stringify(toolCalls)), cost: 0 },
      };
    },
  };
}

const isEqual = (left: unknown, right: unknown): boolean =>
  left === right || JSON.stringify(left) === JSON.stringify(right);

function countSharedTokens(last: ModelRequest, next: ModelRequest): number {
  if (last.system !== next.system || !isEqual(last.tools, next.tools)) return 0;
  const firstChange = next.messages.findIndex((message, index) => !isEqual(message, last.messages[index]));
  return estimateRequestTokens(firstChange < 0 ? next : { ...next, messages: next.messages.slice(0, firstChange) });
}

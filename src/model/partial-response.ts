import type { ModelProgress, ScoredToken } from "../core/model.ts";

/** A tool call as the server sent it. `args` is JSON text, which may be truncated or malformed. */
export interface RawCall {
  id?: string;
  name: string;
  args: string;
}

/** Token counts and cost as the server reported them. */
export interface RawUsage {
  /** All prompt tokens, including the cached ones. */
  input?: number;
  cached?: number;
  cacheWritten?: number;
  output?: number;
  cost?: number;
}

/** Accumulates a streamed response. */
export class PartialResponse {
  text = "";
  reasoning = "";
  calls: RawCall[] = [];
  /** Undefined until the server sends a finish reason. */
  ending?: "complete" | "length" | "thinking";
  usage: RawUsage = {};
  replay?: unknown;
  scoredTokens?: ScoredToken[];
  /** See `AssistantMessage.keepsReplay`. */
  keepsReplay = false;
  /** The total length of the streamed tool calls. */
  toolCallChars = 0;
  /** Whether the text is inside a `<think>` element, on servers that do not separate reasoning. */
  private inThinkTag = false;
  private tail = "";

  /** `onAdvance` is called for generated output and prefill progress, never for keep-alive pings. */
  constructor(private readonly onAdvance: (progress?: ModelProgress) => void) {}

  get thinkingChars(): number {
    return this.reasoning.length + (this.inThinkTag ? this.text.length : 0);
  }

  addText(text: string | null | undefined): void {
    if (!text) return;
    const recent = this.tail + text;
    if (this.text.length < 16 && /^\s*<think>/.test(this.text + text)) this.inThinkTag = true;
    if (recent.includes("</think>")) this.inThinkTag = false;
    this.tail = recent.slice(-16);
    this.text += text;
    this.onAdvance({ kind: this.inThinkTag ? "reasoning" : "text", text });
  }

  addReasoning(text: string | null | undefined): void {
    if (!text) return;
    this.reasoning += text;
    this.onAdvance({ kind: "reasoning", text });
  }

  addToolCallChars(count: number): void {
    this.toolCallChars += count;
    if (count > 0) this.onAdvance();
  }

  reportProgress(progress: ModelProgress): void {
    this.onAdvance(progress);
  }
}

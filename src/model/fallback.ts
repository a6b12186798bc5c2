import { getErrorMessage } from "../core/errors.ts";
import {
  type Model,
  ModelFailure,
  type ModelInfo,
  type ModelProgress,
  type ModelRequest,
  type Reply,
} from "../core/model.ts";

const PRIMARY_RETRY_DELAY_MS = 10 * 60_000;

/** Switches to the next model when one is unavailable. A fallback is connected on first use. */
export class FallbackChain implements Model {
  private readonly connected = new Map<number, Model>();
  private switchedAt = Date.now();

  constructor(
    private readonly connectors: readonly (() => Promise<Model>)[],
    private index: number,
    private current: Model,
  ) {
    this.connected.set(index, current);
  }

  get info(): ModelInfo {
    return this.current.info;
  }

  countTokens(request: ModelRequest): Promise<number> {
    return this.current.countTokens(request);
  }

  async complete(
    request: ModelRequest,
    signal: AbortSignal,
    onProgress?: (progress: ModelProgress) => void,
  ): Promise<Reply> {
    // The primary model is retried at the start of a conversation, when switching loses no prompt cache.
    const isNewConversation = request.messages.every((message) => message.role === "user");
    const start = isNewConversation && Date.now() - this.switchedAt > PRIMARY_RETRY_DELAY_MS ? 0 : this.index;
    const causes: string[] = [];
    for (let step = 0; step < this.connectors.length; step++) {
      try {
        if (await this.switchTo((start + step) % this.connectors.length)) {
          onProgress?.({ kind: "notice", text: `${causes.at(-1) ?? ""} Continuing with ${this.info.name}.`.trim() });
        }
        return await this.current.complete(request, signal, onProgress);
      } catch (error) {
        if (!(error instanceof ModelFailure) || error.kind !== "unavailable") throw error;
        causes.push(error.message);
        this.switchedAt = Date.now();
      }
    }
    throw new ModelFailure("unavailable", causes.join("\n"));
  }

  async close(): Promise<void> {
    await Promise.all([...this.connected.values()].map((model) => model.close?.()));
  }

  private async switchTo(index: number): Promise<boolean> {
    if (index === this.index) return false;
    try {
      this.current = this.connected.get(index) ?? (await (this.connectors[index] as () => Promise<Model>)());
    } catch (error) {
      throw new ModelFailure("unavailable", getErrorMessage(error));
    }
    this.connected.set(index, this.current);
    this.index = index;
    return true;
  }
}

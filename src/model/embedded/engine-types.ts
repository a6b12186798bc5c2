// The subset of node-llama-cpp's API that Pawl uses. The package is not installed at build time.

export type ChatItem = { type: "system" | "user"; text: string } | { type: "model"; response: string[] };

export interface Engine {
  getLlama(options: { build: "never"; logLevel: "error"; progressLogs: false }): Promise<Llama>;
  LlamaChat: new (options: { contextSequence: Sequence }) => Chat;
  createModelDownloader(options: {
    modelUri: string;
    dirPath: string;
    fileName: string;
    onProgress(status: { totalSize: number; downloadedSize: number }): void;
  }): Promise<{ download(options: { signal?: AbortSignal }): Promise<string> }>;
}

export interface Llama {
  cpuMathCores: number;
  loadModel(options: { modelPath: string }): Promise<LoadedModel>;
  createGrammarForJsonSchema(schema: unknown): Promise<unknown>;
  dispose(): Promise<void>;
}

export interface LoadedModel {
  trainContextSize: number;
  tokenizer: unknown;
  fileInsights?: { totalParameters?: number };
  createContext(options: {
    contextSize: { max: number };
    threads: number;
  }): Promise<{ contextSize: number; getSequence(): Sequence }>;
}

export interface Sequence {
  tokenMeter: { usedInputTokens: number; usedOutputTokens: number };
}

export interface Chat {
  chatWrapper: {
    generateContextState(options: { chatHistory: ChatItem[] }): {
      contextText: { tokenize(tokenizer: unknown): unknown[] };
    };
  };
  generateResponse(
    history: ChatItem[],
    options: {
      signal: AbortSignal;
      grammar?: unknown;
      maxTokens: number;
      temperature?: number;
      customStopTriggers?: string[];
      repeatPenalty: false;
      onResponseChunk(chunk: { type?: "segment"; text: string }): void;
    },
  ): Promise<{ metadata: { stopReason: string } }>;
}

import * as z from "zod";
import type { ModelProgress } from "../core/model.ts";

const seconds = z.number().positive().max(604_800);
const price = z.number().nonnegative();

/** US dollars per million tokens. */
const pricesSchema = z.strictObject({
  input: price,
  output: price,
  cacheRead: price.optional(),
  cacheWrite: price.optional(),
});

export const modelProfileSchema = z
  .strictObject({
    provider: z.enum([
      "llama-server",
      "ollama",
      "vllm",
      "lm-studio",
      "openai-compatible",
      "anthropic",
      "openai",
      "embedded",
    ]),
    baseUrl: z.string().min(1),
    model: z.string().min(1),
    contextWindow: z.number().int().positive(),
    apiKeyEnv: z.string().regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, not the key"),
    protocol: z.enum(["auto", "native", "constrained"]),
    prices: pricesSchema,
    temperature: z.number().min(0).max(2),
    reasoningEffort: z.enum(["none", "low", "medium", "high"]),
    maxThinkingTokens: z.number().int().positive(),
    vision: z.boolean(),
    firstByteSeconds: seconds,
    idleSeconds: seconds,
    /** How long to wait for a server that is down or busy. */
    waitSeconds: z.number().nonnegative().max(604_800),
  })
  .partial();

export type ModelProfile = z.infer<typeof modelProfileSchema>;
export type Provider = NonNullable<ModelProfile["provider"]>;
export type Prices = z.infer<typeof pricesSchema>;

export interface ConnectOptions {
  fallbacks?: ModelProfile[];
  /** The run's main model, if this is a secondary one. PAWL_API_KEY is sent only to its server. */
  main?: ModelProfile;
  /** Contains the embedded engine and its models. */
  cacheDirectory: string;
  /** The file that stores the context windows detected from overflow errors. */
  learntWindowsFile?: string;
  /** Whether the run has a cost budget, which needs a price for the model. */
  hasCostLimit?: boolean;
  /** Called before any download. If it is undefined, nothing is downloaded. */
  consent?: (question: string) => Promise<boolean>;
  onProgress?: (progress: ModelProgress) => void;
  signal?: AbortSignal;
}

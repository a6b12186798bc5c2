import { estimateTokens, type Target } from "./targets.ts";

/** In prefilled tokens. Measured on a CPU; the ratio is higher on a GPU. */
const OUTPUT_TOKEN_COST = 3;
/** The overhead of any candidate: the request and the check. */
const REQUEST_COST = 20;
/** A new prompt is prefilled once and then serves about this many samples. */
const SAMPLES_PER_PROMPT = 4;
const MAX_OUTPUT_TOKENS_PER_TARGET = 1500;
const IMPROVEMENT_FACTOR = 4;
const TEMPERATURE = { initial: 0.3, resample: 0.8, perUnusableSample: 0.25, max: 1.5 };

interface TargetHistory {
  sampleCount: number;
  /** Of `sampleCount`, how many belong to the current session. */
  sessionSampleCount: number;
  sessionOutputTokens: number;
  /** Duplicates and syntax errors. */
  unusableCount: number;
  hasImproved: boolean;
}

/** Decides which target to sample next: the one with the highest probability of success per unit of model time. */
export class Scheduler {
  /** Keyed by content, so that a history outlives changes to other parts of the file. */
  readonly #histories = new Map<string, TargetHistory>();
  #cachedPrompt = "";

  /** Allows each target its samples again. Targets that failed in earlier sessions keep their lower priority. */
  startSession(): void {
    for (const history of this.#histories.values())
      Object.assign(history, { sessionSampleCount: 0, sessionOutputTokens: 0 });
  }

  get hasSampled(): boolean {
    return this.#cachedPrompt !== "";
  }

  selectTarget(targets: Target[]): Target | undefined {
    let best: { target: Target; priority: number } | undefined;
    for (const target of targets) {
      const priority = this.#computePriority(target);
      if (priority > (best?.priority ?? 0)) best = { target, priority };
    }
    return best?.target;
  }

  getSampleCount(target: Target): number {
    return this.#getHistory(target).sampleCount;
  }

  /** Returns the temperature for the sample, which rises when the model repeats itself. */
  recordSample(target: Target): number {
    const history = this.#getHistory(target);
    if (target.code === undefined) this.#cachedPrompt = target.prompt;
    history.sessionSampleCount += 1;
    if (history.sampleCount++ === 0) return TEMPERATURE.initial;
    return Math.min(TEMPERATURE.max, TEMPERATURE.resample + history.unusableCount * TEMPERATURE.perUnusableSample);
  }

  recordOutput(target: Target, tokenCount: number): void {
    this.#getHistory(target).sessionOutputTokens += tokenCount;
  }

  recordUnusableSample(target: Target): void {
    this.#getHistory(target).unusableCount += 1;
  }

  recordImprovement(target: Target): void {
    this.#getHistory(target).hasImproved = true;
  }

  #computePriority(target: Target): number {
    const { sampleCount, sessionSampleCount, sessionOutputTokens, unusableCount, hasImproved } =
      this.#getHistory(target);
    if (sessionSampleCount >= target.maxSamples || sessionOutputTokens >= MAX_OUTPUT_TOKENS_PER_TARGET) return 0;
    const probability = (target.weight * (hasImproved ? IMPROVEMENT_FACTOR : 1)) / (1 + sampleCount + unusableCount);
    if (target.code !== undefined) return probability / REQUEST_COST;
    const uncachedTokens = estimateTokens(
      target.prompt.slice(getSharedPrefixLength(target.prompt, this.#cachedPrompt)),
    );
    const prefillCost = estimateTokens(target.replyPrefix) + uncachedTokens / SAMPLES_PER_PROMPT;
    return probability / (REQUEST_COST + prefillCost + target.expectedTokens * OUTPUT_TOKEN_COST);
  }

  #getHistory({ prompt, replyPrefix, scoredLine, code }: Target): TargetHistory {
    const key = [prompt, replyPrefix, scoredLine, code].join("\0");
    const history = this.#histories.get(key) ?? {
      sampleCount: 0,
      sessionSampleCount: 0,
      sessionOutputTokens: 0,
      unusableCount: 0,
      hasImproved: false,
    };
    this.#histories.set(key, history);
    return history;
  }
}

function getSharedPrefixLength(left: string, right: string): number {
  let length = 0;
  while (length < left.length && left[length] === right[length]) length++;
  return length;
}

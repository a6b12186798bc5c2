// Direct generation: the model writes plain code, and Pawl applies and tests each candidate.
import { Conversation } from "../../agent/context/conversation.ts";
import { getMaxInitialTokens, getMaxInstructionBytes } from "../../agent/context/sizes.ts";
import { requestReply } from "../../agent/request.ts";
import type { CheckResult } from "../../core/evidence.ts";
import { computeHash } from "../../core/hash.ts";
import { getMetricCheck } from "../../core/metric.ts";
import { isRejectedRequest, type Message, type Model, type ScoredToken } from "../../core/model.ts";
import type { Stop } from "../../core/stop.ts";
import { containsRedaction } from "../../sandbox/secrets.ts";
import { computeScore } from "../../state/score.ts";
import { loadNestedInstructions } from "../../tools/instruction-files.ts";
import { isCode } from "../../verify/conventions.ts";
import { formatCodeBlock } from "../localization/excerpts.ts";
import { parseFirstFailure } from "../localization/failure-output.ts";
import { formatFailure, type Localization, localizeFault } from "../localization/localize.ts";
import { parseDocument, WorkingFiles } from "../localization/working-files.ts";
import type { SessionRequest } from "../worker.ts";
import { createFailingTestProbe } from "./failing-test.ts";
import type { Scheduler } from "./scheduler.ts";
import { extractCodeBlocks } from "./splice.ts";
import { estimateTokens, listTargets, type Target } from "./targets.ts";
import { listTokenEdits } from "./token-edits.ts";

const DATA_SYSTEM_PROMPT = "You follow instructions exactly.";
const CODE_SYSTEM_PROMPT = "You are an expert programmer. You write no comments.";
/** Without an improvement in this many samples, the search gives way to the tool loop. */
const MAX_SAMPLES_WITHOUT_IMPROVEMENT = { withPrefill: 200, withoutPrefill: 6 };
const MAX_FEEDBACK_ROUNDS = 2;
const MAX_CONCURRENT_SAMPLES = 4;
/** A candidate that fixes only some tests is often a workaround, so it is kept only if these bring no complete fix. */
const SAMPLES_AFTER_PARTIAL_FIX = 20;
/** An unlikely edit can pass a few assertions by chance, but rarely a test suite. */
const MIN_EDIT_PROBABILITY = { withTestSuite: 0.0002, withoutTestSuite: 0.03 };
const MIN_TEST_SUITE_SIZE = 10;
const MAX_FEEDBACK_BYTES = 1200;

interface Sample {
  target: Target;
  /** Absent if the reply was truncated or had no code. */
  code?: string;
  scoredTokens?: ScoredToken[];
}

interface Candidate {
  target: Target;
  text: string;
  results: CheckResult[];
}

const findFailure = (results: CheckResult[]): CheckResult | undefined =>
  results.find(({ outcome }) => outcome !== "passed");

const summarizeFailure = (failure: CheckResult): string =>
  formatFailure(failure, "", parseFirstFailure(failure.output).message);

export interface DirectOptions {
  /** The item's scheduler, which outlives the session. */
  scheduler: Scheduler;
  /** The tool loop has already failed in this session, so locations from text search are worth trying too. */
  isFallback: boolean;
}

/**
 * Samples candidates until one is accepted. Returns undefined if the item has no target or the targets are exhausted;
 * the files are then as they were, or in the best state found.
 */
export function generateDirectly(
  model: Model,
  request: SessionRequest,
  options: DirectOptions,
): Promise<Stop | undefined> {
  return new CandidateSearch(model, request, options.scheduler).run(options.isFallback);
}

class CandidateSearch {
  readonly #files: WorkingFiles;
  readonly #scheduler: Scheduler;
  readonly #seenCandidates = new Set<string>();
  readonly #announcedPrompts = new Set<string>();
  #baseResults: CheckResult[] = [];
  /** By path, the text from which the current targets derive their candidates. Undefined for a missing file. */
  #baseTexts = new Map<string, string | undefined>();
  #best?: Candidate;
  #failsKnownTest?: () => Promise<boolean>;
  #remainingSamples = 0;
  #conversationCount = 0;

  constructor(
    private readonly model: Model,
    private readonly request: SessionRequest,
    scheduler: Scheduler,
  ) {
    this.#scheduler = scheduler;
    this.#files = new WorkingFiles(request);
  }

  async run(isFallback: boolean): Promise<Stop | undefined> {
    const { request } = this;
    const { item, lastFailure } = request.describeItem();
    const isFailureCurrent =
      !isFallback && !this.#scheduler.hasSampled && item.checks.length === 1 && lastFailure?.item === item.id;
    this.#baseResults = isFailureCurrent ? [lastFailure] : await request.screen();
    this.#scheduler.startSession();
    for (;;) {
      const failure = findFailure(this.#baseResults);
      // Checks that already pass cannot tell one candidate from another.
      if (!failure) return undefined;
      this.#failsKnownTest = createFailingTestProbe(request, failure);
      const localization = await localizeFault(request, this.#files, { failure, isThorough: true });
      if (localization.isSpeculative && !isFallback) return undefined;
      const stop = await this.#searchTargets(localization);
      const best = this.#best;
      // Samples are short and many, so they must not use up the tool loop's allowance of turns without progress.
      if (this.model.info.supportsPrefill && this.#conversationCount > 0)
        request.agentContext.record({ type: "progress.made", hash: computeHash([...this.#seenCandidates]) });
      if (stop?.reason === "accepted" || !best || this.#areTargetsOutdated()) return stop;

      this.#files.write(best.target.path, best.text);
      this.#baseResults = best.results;
      this.#best = undefined;
      const isIncomplete = localization.missing.length > 1;
      const submission = isIncomplete ? undefined : await request.submit(describeCandidate(best), MAX_FEEDBACK_BYTES);
      if (stop ?? submission?.stop) return stop ?? submission?.stop;
    }
  }

  /** Samples from the current files until a stop, an improvement or exhaustion. */
  async #searchTargets(localization: Localization): Promise<Stop | undefined> {
    const { model, request } = this;
    const { instruction, item } = request.describeItem();
    const { redact } = request.sandbox.options;
    const targets = await listTargets({
      instruction,
      value: item.value,
      localization,
      files: this.#files,
      model: model.info,
    });
    const paths = new Set(targets.map(({ path }) => path));
    this.#baseTexts = new Map([...paths].map((path) => [path, this.#files.readText(path)]));
    // The model would copy the placeholder of a redacted secret into the file, and a reply prefix is sent unredacted.
    const usable = targets.filter(
      ({ prompt, replyPrefix, maxTokens }) =>
        [prompt, replyPrefix].every((text) => redact(text) === text) &&
        estimateTokens(prompt) + maxTokens / 2 < getMaxInitialTokens(model.info.window),
    );
    const limits = MAX_SAMPLES_WITHOUT_IMPROVEMENT;
    this.#remainingSamples = model.info.supportsPrefill ? limits.withPrefill : limits.withoutPrefill;
    while (this.#remainingSamples > 0) {
      const stop = request.budget.beforeTurn();
      if (stop) return stop;
      const target = this.#scheduler.selectTarget(usable);
      if (!target) break;
      this.#announce(target);
      const samples = Array.from({ length: this.#getConcurrency(target) }, () => this.#sample(target));
      for (const sample of await Promise.all(samples)) {
        if (target.scoredLine) {
          usable.push(...this.#createTokenEditTargets(sample));
          continue;
        }
        const sampleStop = await this.#evaluate(sample, localization);
        if (sampleStop) return sampleStop;
      }
      if (request.describeItem().instruction !== instruction) return { reason: "done" };
    }
    return undefined;
  }

  /** A submission brings the user's edits into the files. A candidate derived from the older text would revert them. */
  #areTargetsOutdated(): boolean {
    return [...this.#baseTexts].some(([path, text]) => this.#files.readText(path) !== text);
  }

  #createTokenEditTargets({ target, scoredTokens = [] }: Sample): Target[] {
    const { scoredLine, ...lineTarget } = target;
    if (
      scoredTokens
        .map(({ text }) => text)
        .join("")
        .trimEnd() !== scoredLine?.trimEnd()
    )
      return [];
    const hasTestSuite = (findFailure(this.#baseResults)?.tests?.passed ?? 0) >= MIN_TEST_SUITE_SIZE;
    const minProbability = hasTestSuite ? MIN_EDIT_PROBABILITY.withTestSuite : MIN_EDIT_PROBABILITY.withoutTestSuite;
    const edits = listTokenEdits(scoredTokens, this.#files.readText(target.path) ?? "", minProbability);
    // The model underrates every change, as it tends to copy, so the square root evens out its probabilities.
    return edits.map(({ line, probability }) => ({
      ...lineTarget,
      code: line,
      weight: target.weight * Math.sqrt(probability),
    }));
  }

  /** The first sample of a prompt is sent alone, because it often suffices. */
  #getConcurrency(target: Target): number {
    const { slots, window } = this.model.info;
    if (!slots || target.maxSamples === 1 || this.#scheduler.getSampleCount(target) === 0) return 1;
    const fittingCount = slots.shared
      ? Math.floor(window / (estimateTokens(target.prompt) + target.maxTokens))
      : Infinity;
    return Math.max(1, Math.min(slots.count, fittingCount, MAX_CONCURRENT_SAMPLES, this.#remainingSamples));
  }

  #announce({ label, prompt }: Target): void {
    if (this.#announcedPrompts.has(prompt)) return;
    this.#announcedPrompts.add(prompt);
    this.request.agentContext.record({ type: "notice", level: "info", text: `Generating ${label}.` });
  }

  async #sample(target: Target, feedback = ""): Promise<Sample> {
    const temperature = this.#scheduler.recordSample(target);
    if (target.code !== undefined) return { target, code: target.code };
    const { model, request } = this;
    const { record, signal } = request.agentContext;
    const { supportsPrefill, window } = model.info;
    const { replyPrefix, stopSequences, maxTokens } = target;
    const nestedInstructions = loadNestedInstructions(request, target.path, getMaxInstructionBytes(window));
    const standing = `${request.buildPrompt(window / 4).systemPrompt}\n\n${nestedInstructions}`.trim();
    const isCodeTarget = isCode(target.path);
    // For prose and data, a small model follows the rules only if they are next to the task.
    const system = isCodeTarget ? `${CODE_SYSTEM_PROMPT}\n\n${standing}`.trim() : DATA_SYSTEM_PROMPT;
    const prompt = [isCodeTarget ? "" : standing, target.prompt, feedback].filter(Boolean).join("\n\n");
    const id = `session-${request.session}-candidate-${++this.#conversationCount}`;
    const messages: Message[] = [{ role: "user", text: prompt }];
    const conversation = new Conversation({ id, system, tools: [], messages }, record);
    this.#remainingSamples -= 1;
    const forcedReply = target.scoredLine && `${target.scoredLine}\n`;
    const prefill = supportsPrefill ? { replyPrefix, stopSequences, temperature, forcedReply } : {};
    try {
      const options = { toolChoice: "none", maxOutputTokens: maxTokens, ...prefill } as const;
      const { message, ending, scoredTokens, usage } = await requestReply(model, conversation, signal, options);
      this.#scheduler.recordOutput(target, usage.output);
      const prefilledCode =
        ending === "complete" ? message.text.replace(/\n```\s*$/, keepPairedFence(message.text)) : undefined;
      const code = supportsPrefill ? prefilledCode : extractCodeBlocks(message.text).at(-1);
      // A model that ignores the request for a code block will ignore the next one too.
      if (!supportsPrefill && code === undefined) this.#remainingSamples = 0;
      return { target, code, scoredTokens };
    } catch (error) {
      if (!isRejectedRequest(error)) throw error;
      this.#remainingSamples = 0;
      return { target };
    }
  }

  /** Tests a sample. If it fails in a new way, shows the model that failure, up to `MAX_FEEDBACK_ROUNDS` times. */
  async #evaluate(first: Sample, localization: Localization): Promise<Stop | undefined> {
    const { request } = this;
    const baseFailure = findFailure(this.#baseResults);
    const knownFailures = new Set([baseFailure && summarizeFailure(baseFailure)]);
    for (let sample = first, round = 0; ; round++) {
      const { target, code } = sample;
      const text = code === undefined ? undefined : await target.apply(code);
      if (text === undefined || !(await this.#isNewAndValid(target.path, text))) {
        this.#scheduler.recordUnusableSample(target);
        return undefined;
      }
      if (localization.missing.length > 1) {
        this.#best = { target, text, results: this.#baseResults };
        this.#remainingSamples = 0;
        return undefined;
      }
      const { stop, feedback } = await this.#test(target, text);
      if (!stop && this.#areTargetsOutdated()) return { reason: "done" };
      const isLineEdit = target.kind === "line" || target.kind === "insertion";
      if (stop || !feedback || isLineEdit || round === MAX_FEEDBACK_ROUNDS || knownFailures.has(feedback)) return stop;
      if (this.#remainingSamples <= 0 || request.budget.beforeTurn()) return undefined;
      knownFailures.add(feedback);
      // As an assistant message, the failed code would be an example to repeat.
      const attempt = formatCodeBlock(target.path, code ?? "", "This attempt is wrong");
      sample = await this.#sample(target, `${attempt}\n${feedback}\nWrite a different, correct one.`);
    }
  }

  async #isNewAndValid(path: string, text: string): Promise<boolean> {
    const original = await this.#files.readDocument(path);
    if (containsRedaction(text) && !original?.lines.some(containsRedaction)) return false;
    const computeKey = (content: string): string =>
      computeHash([path, content.replace(/(?<=\S)[ \t]+|\n+(?=\n)/g, "")]);
    if (original) this.#seenCandidates.add(computeKey(original.lines.join("\n")));
    const hash = computeKey(text);
    if (this.#seenCandidates.has(hash)) return false;
    this.#seenCandidates.add(hash);
    const { outline } = await parseDocument(path, text);
    if (!outline) return true;
    const { syntaxErrorCount = 0, statements = [], definitions = [] } = original?.outline ?? {};
    // A narrow check would not notice that the change removed another definition.
    const losesDefinition = statements.some(
      ({ name }) =>
        definitions.some((definition) => definition.name === name) &&
        !outline.statements.some((statement) => statement.name === name),
    );
    return outline.syntaxErrorCount <= syntaxErrorCount && !losesDefinition;
  }

  /** Screens a candidate and submits it if it passes. Unless it is accepted, the file is restored. */
  async #test(target: Target, text: string): Promise<{ stop?: Stop; feedback?: string }> {
    const { request } = this;
    const restore = this.#files.write(target.path, text);
    let stop: Stop | undefined;
    try {
      if (await this.#failsKnownTest?.()) return {};
      const results = await request.screen();
      const failure = findFailure(results);
      if (failure) {
        this.#keepIfBest({ target, text, results });
        return { feedback: summarizeFailure(failure) };
      }
      const submission = await request.submit(describeCandidate({ target }), MAX_FEEDBACK_BYTES);
      stop = submission.stop;
      return { stop, feedback: submission.text };
    } finally {
      if (!stop || stop.reason === "rejected") restore();
    }
  }

  #keepIfBest(candidate: Candidate): void {
    // A metric's check fails only if the value is no better.
    if (getMetricCheck(this.request.describeItem().item)) return;
    if (computeScore(candidate.results) <= computeScore(this.#best?.results ?? this.#baseResults)) return;
    const samplesLeft = findFailure(candidate.results)?.tests ? SAMPLES_AFTER_PARTIAL_FIX : 0;
    this.#remainingSamples = Math.min(this.#remainingSamples, samplesLeft);
    this.#scheduler.recordImprovement(candidate.target);
    this.#best = candidate;
  }
}

const describeCandidate = ({ target }: Pick<Candidate, "target">): string => `Generated ${target.label}.`;

/** The replacement for a fence at the end of `text`: the fence itself if it closes a block within `text`. */
const keepPairedFence = (text: string): string => ((text.match(/^```/gm)?.length ?? 0) % 2 === 0 ? "$&" : "");

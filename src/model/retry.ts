import { setTimeout as sleep } from "node:timers/promises";
import { ModelFailure, type ModelInfo } from "../core/model.ts";
import { ProviderError } from "./errors.ts";
import type { RequestContext } from "./send-request.ts";

const DEFAULT_WAIT_SECONDS = 1800;
/** Usage limits reset within hours. The user decides on any longer wait. */
const MAX_RETRY_AFTER_MS = 12 * 3600_000;
const MAX_FAILED_ATTEMPTS = 3;
/** After this many consecutive rejected requests, the cause is taken to be the server and not the requests. */
const MAX_CONSECUTIVE_REJECTIONS = 3;
/** An untyped rejection that lasts this long is attributed to the request. */
const UNTYPED_REJECTION_WAIT_MS = 15_000;
const ATTEMPTS_PER_NOTICE = 30;

const getBackoffMs = (failureCount: number): number => Math.min(125 * 2 ** failureCount, 10_000);
const formatDelay = (ms: number): string =>
  ms < 120_000 ? `${Math.ceil(ms / 1000)} s` : `${Math.round(ms / 60_000)} min`;

/** Retries transient errors with backoff, and converts permanent ones to a `ModelFailure`. */
export class Retrier {
  private rejectionCount = 0;
  private hasSucceeded = false;
  /** The messages of untyped rejections that outlasted their wait. */
  private readonly permanentErrors = new Set<string>();

  constructor(
    private readonly info: Pick<ModelInfo, "name" | "baseUrl">,
    private readonly waitSeconds: number | undefined,
  ) {}

  async run<Result>(sendRequest: () => Promise<Result>, context: RequestContext): Promise<Result> {
    const errors: ProviderError[] = [];
    let failingSince: number | undefined;
    for (;;) {
      try {
        const result = await sendRequest();
        this.rejectionCount = 0;
        this.hasSucceeded = true;
        return result;
      } catch (error) {
        if (!(error instanceof ProviderError)) throw error;
        failingSince ??= Date.now();
        const shouldNotify = error.message !== errors.at(-1)?.message || errors.length % ATTEMPTS_PER_NOTICE === 0;
        errors.push(error);
        const waitedMs = Date.now() - failingSince;
        this.throwIfPermanent(error, errors, waitedMs);
        const delayMs = this.getRetryDelayMs(error, errors.length, waitedMs);
        const text = `Waiting for ${this.label} (${error.message}); next try in ${formatDelay(delayMs)}.`;
        if (shouldNotify) context.onProgress?.({ kind: "notice", text, outage: error.message });
        await sleep(delayMs, undefined, { signal: context.signal }).catch(() => context.signal.throwIfAborted());
        // A long delay that the server requested does not count against the default wait.
        if (delayMs > 60_000 && this.waitSeconds === undefined) failingSince += delayMs;
      }
    }
  }

  /** Whether `error` is an untyped rejection from a server that worked before. LM Studio reports outages this way. */
  isPossiblyTransient({ kind, message, details }: ProviderError): boolean {
    return kind === "rejected" && details.isUntyped === true && this.hasSucceeded && !this.permanentErrors.has(message);
  }

  private get label(): string {
    return this.info.baseUrl ? `${this.info.name} at ${this.info.baseUrl}` : this.info.name;
  }

  private throwIfPermanent(error: ProviderError, errors: ProviderError[], waitedMs: number): void {
    if (error.kind === "busy") return;
    if (error.kind === "policy") throw new ModelFailure("policy", `${this.label} stopped the work: ${error.message}`);
    if (error.kind === "denied") {
      throw this.createUnavailableError(error, "Check the URL, the model name, the API key and its credit.");
    }
    if (error.kind === "failed" && errors.filter(({ kind }) => kind === "failed").length < MAX_FAILED_ATTEMPTS) return;
    if (this.isPossiblyTransient(error)) {
      if (waitedMs < UNTYPED_REJECTION_WAIT_MS) return;
      this.permanentErrors.add(error.message);
    }
    this.rejectionCount += 1;
    if (this.rejectionCount < MAX_CONSECUTIVE_REJECTIONS) {
      throw new ModelFailure("rejected", `${this.label} rejected the request: ${error.message}`);
    }
    const mayRecover = this.hasSucceeded && (error.kind === "failed" || error.details.isUntyped);
    if (!mayRecover) throw this.createUnavailableError(error, "It fails on every request; see the server's log.");
  }

  /** Throws if the wait limit is exhausted, or if the server requests a delay beyond it. */
  private getRetryDelayMs(error: ProviderError, failureCount: number, waitedMs: number): number {
    const remainingMs = (this.waitSeconds ?? DEFAULT_WAIT_SECONDS) * 1000 - waitedMs;
    const { retryAfterMs } = error.details;
    if (remainingMs <= 0) {
      throw this.createUnavailableError(error, `Waited ${formatDelay(waitedMs)}. Run again when it is back.`);
    }
    if (retryAfterMs === undefined) return Math.min(getBackoffMs(failureCount), remainingMs);
    // A server that keeps sending `Retry-After: 0` must not be flooded.
    if (retryAfterMs === 0) return Math.min(getBackoffMs(failureCount), 1000);
    if (retryAfterMs <= (this.waitSeconds === undefined ? MAX_RETRY_AFTER_MS : remainingMs)) return retryAfterMs;
    throw this.createUnavailableError(
      error,
      `It asks for a wait of ${formatDelay(retryAfterMs)}. Run again after that.`,
    );
  }

  private createUnavailableError(error: ProviderError, advice: string): ModelFailure {
    return new ModelFailure("unavailable", `${this.label} is unavailable (${error.message}). ${advice}`);
  }
}

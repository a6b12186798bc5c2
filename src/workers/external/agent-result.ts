import type { Stop } from "../../core/stop.ts";
import { classifyError } from "../../model/errors.ts";
import type { Transcript } from "./transcript.ts";

/** A transient error, which is waited out without spending an attempt. */
export interface AgentOutage {
  outage: string;
  maxWaitMs: number;
  retryAfterMs?: number;
}

export type AgentResult = { summary: string } | { stop: Stop } | AgentOutage;

const MAX_LIMIT_WAIT_MS = 12 * 3_600_000;
const MAX_OUTAGE_WAIT_MS = 30 * 60_000;
/** The shell's exit codes for a program that is not executable or not found. */
export const NOT_RUNNABLE = [126, 127];

const USAGE_LIMIT =
  /\b(usage|rate|session|weekly|hour)[ _-]limit(ed|_error|[ _](reached|exceeded))\b|hit your [\w -]{0,20}limit|too many requests|\b(status|error|http):? 429\b|^429\b|overloaded|at capacity|high (demand|load)/im;
/** Some agents print this instead of a reply, and exit with code 0. */
const USAGE_LIMIT_REPLY = /^(Claude AI usage limit reached|You['’]ve hit your [\w -]{0,20}limit).*$/;
const CONNECTION_ERROR =
  /(connection|network|server) (error|refused|failed|reset|closed|lost)|(unable to|could not|cannot) connect|ECONNRE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|socket|stream disconnected|error (sending request|while reading the server)|fetch failed|timed out|temporarily (unavailable|limiting)|\b5(0[0234]|2\d)\b/i;
/** Needs the user: a missing or expired sign-in, or an exhausted quota that has no reset time. */
const ACCOUNT_ERROR =
  /not logged in|run \/login|(sign|log) in again|invalid (x-)?api[ -]key|no api key|authentication[ _](required|error|failed)|401 unauthorized|(access|refresh|oauth) token.{0,40}(expired|revoked|refreshed)|quota exceeded\. check|exceeded your current quota|out of credits|payment required/i;

/** Classifies how one invocation of the agent ended. Only its final output counts, as the task may mention any error. */
export function classifyAgentResult({ reply, logged, error, isRefusal }: Transcript, exitCode: number): AgentResult {
  const hasSucceeded = exitCode === 0 && !error && !USAGE_LIMIT_REPLY.test(reply.trim());
  const blocker = !error && findMarkedLines(hasSucceeded ? reply : getLastLines(reply), "BLOCKED").at(-1);
  if (blocker) return { stop: { reason: "blocked", detail: blocker } };
  if (hasSucceeded) return { summary: reply.trim() };

  const message = error ?? [getLastLines(reply), getLastLines(logged)].filter(Boolean).join("\n");
  const { kind, details } = classifyError(undefined, message);
  if (error && (kind === "policy" || isRefusal)) return { stop: { reason: "policy", detail: message } };
  if (NOT_RUNNABLE.includes(exitCode) || kind === "denied" || ACCOUNT_ERROR.test(message)) {
    const detail = `The agent cannot work (${message}). Check that it is installed, on PATH, signed in and within its quota.`;
    return { stop: { reason: "unavailable", detail } };
  }
  if (USAGE_LIMIT.test(message))
    return { outage: message, maxWaitMs: MAX_LIMIT_WAIT_MS, retryAfterMs: details.retryAfterMs };
  // Plain output may quote a connection error from the project's own tests, so only the agent's own errors count.
  const agentError = error ?? message.match(/^(API Error|ERROR): .*/m)?.[0] ?? "";
  if (CONNECTION_ERROR.test(agentError)) return { outage: message, maxWaitMs: MAX_OUTAGE_WAIT_MS };
  return {
    stop: { reason: "stalled", detail: `the agent failed${exitCode ? ` with exit ${exitCode}` : ""}: ${message}` },
  };
}

export const getLastLines = (text: string): string => text.trim().split("\n").slice(-3).join("\n");

/** Returns the text after `MARKER:` on each line that starts with it, ignoring Markdown emphasis and values like "none". */
export function findMarkedLines(text: string, marker: string): string[] {
  const matches = text.matchAll(new RegExp(`^[*_\`# ]*${marker}[*_]*:[*_ ]*(\\S.*)$`, "gm"));
  return Array.from(matches, ([, value = ""]) => value).filter((value) => !/^(none|no|nothing|n\/a)\W*$/i.test(value));
}

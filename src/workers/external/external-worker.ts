import { setTimeout as sleep } from "node:timers/promises";
import { redactToLine } from "../../agent/dispatch/truncate.ts";
import type { Stop } from "../../core/stop.ts";
import { formatList } from "../../core/text.ts";
import type { PipedProcess } from "../../sandbox/sandbox.ts";
import { saveNote } from "../control-tools.ts";
import type { SessionRequest, SessionResult, Worker } from "../worker.ts";
import type { Agent } from "./agent.ts";
import { type AgentOutage, type AgentResult, classifyAgentResult, findMarkedLines } from "./agent-result.ts";
import { launchAgent } from "./launch.ts";
import { runStdinSession } from "./stdin.ts";
import { readLines, Transcript } from "./transcript.ts";

/** The context window that the task prompt is sized for. These agents use large models. */
const PROMPT_WINDOW_TOKENS = 128_000;
const MAX_FEEDBACK_CHARS = 1_500;
const DEFAULT_TIMEOUT_MS = 3_600_000;
const POLL_INTERVAL_MS = 500;
const FIRST_WAIT_MS = 2_000;
const MAX_WAIT_MS = 600_000;

const INSTRUCTIONS = `You work unattended on one item of a job, in the current directory. When you end your turn, Pawl runs the item's checks, and only they decide. Pawl makes the commits.
Never weaken or game a check. If the item cannot honestly be done, end your reply with a line that starts with "BLOCKED:" and says why.
To leave a fact for later sessions, add a line that starts with "LESSON:".`;

/** Creates a worker that runs an external agent. Each invocation counts as one turn, and its exit submits the work. */
export const createExternalWorker = (agent: Agent): Worker => ({
  name: agent.command,
  work: async (request): Promise<SessionResult> => ({ stop: await runSession(agent, request) }),
});

async function runSession(agent: Agent, request: SessionRequest): Promise<Stop> {
  for (let feedback = ""; ; ) {
    const result = await invokeWithRetries(agent, request, feedback);
    if ("stop" in result) return result.stop;
    const { stop, text } = await request.submit(result.summary, MAX_FEEDBACK_CHARS);
    if (stop) return stop;
    feedback = `The files contain an earlier attempt at this item. Its verification result:\n${text}`;
  }
}

/**
 * Retries during usage limits and outages. A rejected invocation is free, so polling is more reliable than parsing a
 * reset time.
 */
async function invokeWithRetries(
  agent: Agent,
  request: SessionRequest,
  feedback: string,
): Promise<Exclude<AgentResult, AgentOutage>> {
  const { record } = request.agentContext;
  for (let retryCount = 0, waitedMs = 0; ; retryCount += 1) {
    const budgetStop = request.budget.beforeTurn();
    if (budgetStop) return { stop: budgetStop };
    const result = await invokeAgent(agent, request, createPrompt(request, feedback));
    if (!("outage" in result)) return result;

    const cause = redactToLine(record, result.outage, 300);
    if (waitedMs >= result.maxWaitMs) {
      return { stop: { reason: "unavailable", detail: `The agent is still unavailable (${cause}). Run again later.` } };
    }
    const delayMs = Math.min(Math.max(result.retryAfterMs ?? 0, FIRST_WAIT_MS * 3 ** retryCount), MAX_WAIT_MS);
    record({
      type: "notice",
      level: "info",
      layer: "model",
      text: `Waiting ${delayMs / 1000} s for the agent: ${cause}`,
    });
    const stop = await waitWithinBudget(request, delayMs, new AbortController().signal);
    if (stop) return { stop };
    waitedMs += delayMs;
  }
}

function createPrompt({ buildPrompt: brief, access }: SessionRequest, feedback: string): string {
  const { systemPrompt: standing, task } = brief(PROMPT_WINDOW_TOKENS);
  const protectedPaths =
    access.readOnly.length > 0 ? `Protected, and not yours to change: ${formatList(access.readOnly, 20)}` : "";
  return [INSTRUCTIONS, standing, task, protectedPaths, feedback].filter(Boolean).join("\n\n");
}

async function invokeAgent(agent: Agent, request: SessionRequest, prompt: string): Promise<AgentResult> {
  const { record, signal } = request.agentContext;
  const transcript = new Transcript(record, `session-${request.session}`, prompt);
  const startedAt = Date.now();

  signal.throwIfAborted();
  const child = await launchAgent(agent, request.sandbox, request.access);
  const outcome = await superviseAgent(agent, request, { child, prompt, transcript });
  const result = typeof outcome === "number" ? classifyAgentResult(transcript, outcome) : { stop: outcome };
  const { usage, reply } = transcript;
  if (!("outage" in result) || usage.output > 0) record({ type: "turn.ended", usage, ms: Date.now() - startedAt });
  for (const lesson of findMarkedLines(reply, "LESSON")) saveNote(record, redactToLine(record, lesson, 1_000));
  if ("summary" in result) return { summary: redactToLine(record, result.summary, 500) };
  return "stop" in result
    ? { stop: { ...result.stop, detail: redactToLine(record, result.stop.detail ?? "", 600) } }
    : result;
}

interface Invocation {
  child: PipedProcess;
  prompt: string;
  transcript: Transcript;
}

/**
 * Returns the agent's exit code, or the stop that interrupted it. All of the agent's processes are killed in both
 * cases.
 */
async function superviseAgent(agent: Agent, request: SessionRequest, invocation: Invocation): Promise<number | Stop> {
  const { child, transcript } = invocation;
  const finished = new AbortController();
  const timeoutMs = agent.timeout ?? DEFAULT_TIMEOUT_MS;
  const timeoutStop: Stop = { reason: "stalled", detail: `the agent had not finished after ${timeoutMs / 1000} s` };
  const session = runProtocol(agent, invocation, request.sandbox.cwd);
  const streams = Promise.allSettled([session, readLines(child.stderr, (line) => transcript.addLog(line))]);
  try {
    const deadline = waitWithinBudget(request, timeoutMs, finished.signal, () => transcript.flush());
    return await Promise.race([session, deadline.then((stop) => stop ?? timeoutStop)]);
  } finally {
    finished.abort();
    await child.kill();
    await streams;
    transcript.flush();
  }
}

async function runProtocol(
  agent: Agent,
  { child, prompt, transcript }: Invocation,
  workspace: string,
): Promise<number> {
  if (agent.protocol !== "acp") return runStdinSession(child, prompt, transcript, agent.events);
  const { runAcpSession } = await import("./acp.ts");
  return runAcpSession(child, prompt, transcript, workspace);
}

/**
 * Waits for `ms`, until `finished` aborts, or until a budget is exhausted, whose stop it returns. Throws if the run is
 * interrupted.
 */
async function waitWithinBudget(
  request: SessionRequest,
  ms: number,
  finished: AbortSignal,
  onTick?: () => void,
): Promise<Stop | undefined> {
  const { signal } = request.agentContext;
  const combinedSignal = AbortSignal.any([signal, finished]);
  for (const end = Date.now() + ms; Date.now() < end; ) {
    await sleep(Math.min(POLL_INTERVAL_MS, end - Date.now()), undefined, { signal: combinedSignal }).catch(() => {});
    if (finished.aborted) return undefined;
    signal.throwIfAborted();
    onTick?.();
    const stop = request.budget.beforeTurn();
    if (stop) return stop;
  }
  return undefined;
}

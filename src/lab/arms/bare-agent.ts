import { createSystemError } from "../../core/errors.ts";
import { truncateToLine } from "../../core/text.ts";
import { getLastLines, NOT_RUNNABLE } from "../../workers/external/agent-result.ts";
import { launchAgent } from "../../workers/external/launch.ts";
import { runStdinSession } from "../../workers/external/stdin.ts";
import { readLines, Transcript } from "../../workers/external/transcript.ts";
import type { BareContext } from "./bare.ts";
import { type Claim, getAgentVariables } from "./context.ts";

/** Runs an external agent once on the complete plan. Exit 0 is its claim of success. */
export async function runBareAgent(command: string, context: BareContext): Promise<Claim> {
  const { sandbox, access, record, signal, prompt } = context;
  const transcript = new Transcript(record, "bare", prompt);

  const child = await launchAgent({ command, set: getAgentVariables(context) }, sandbox, access);
  const kill = (): void => void child.kill();
  if (signal.aborted) kill();
  signal.addEventListener("abort", kill);
  try {
    const [exitCode] = await Promise.all([
      runStdinSession(child, prompt, transcript),
      readLines(child.stderr, (line) => transcript.addLog(line)),
    ]);
    const output = exitCode === 0 ? transcript.reply : transcript.logged || transcript.reply;
    const lastOutput = getLastLines(sandbox.options.redact(output));
    const reason = `exit ${exitCode}: ${truncateToLine(lastOutput, 300) || "it printed nothing"}`;
    if (NOT_RUNNABLE.includes(exitCode))
      throw createSystemError(`Its agent cannot run (${reason}). Install it, and put it on PATH.`);
    return { success: exitCode === 0, reason };
  } finally {
    signal.removeEventListener("abort", kill);
    transcript.flush();
  }
}

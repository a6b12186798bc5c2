import { stripVTControlCharacters } from "node:util";
import type { CommandResult } from "../../sandbox/sandbox.ts";
import type { SessionRequest } from "../worker.ts";

const MIN_TIMEOUT_MS = 5000;
const TIMEOUT_FACTOR = 10;
const MAX_OUTPUT_CHARS = 8_000_000;

/** Runs a variant of a check that took `checkMs`, with its writes discarded. The result is never evidence. */
export async function runProbe(
  { sandbox, access, withDiscardedWrites, agentContext: { signal } }: SessionRequest,
  command: string,
  checkMs: number,
  minTimeoutMs: number = MIN_TIMEOUT_MS,
): Promise<CommandResult> {
  const shell = sandbox.shell({ ...access, discardWrites: true });
  const timeoutMs = Math.max(minTimeoutMs, checkMs * TIMEOUT_FACTOR);
  const result = await withDiscardedWrites(() =>
    shell.run(command, { timeoutMs, signal, maxChars: MAX_OUTPUT_CHARS }).finally(() => shell.close()),
  );
  signal.throwIfAborted();
  return { ...result, output: stripVTControlCharacters(result.output) };
}

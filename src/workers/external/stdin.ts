import { parseJson } from "../../model/calls/json.ts";
import type { PipedProcess } from "../../sandbox/sandbox.ts";
import type { EventRule } from "./agent.ts";
import { readLines, type Transcript } from "./transcript.ts";

/** Writes `prompt` to the agent's standard input, records its output, and returns its exit code. */
export async function runStdinSession(
  child: PipedProcess,
  prompt: string,
  transcript: Transcript,
  rules?: EventRule[],
): Promise<number> {
  // An agent need not read its input.
  child.stdin.on("error", () => {}).end(`${prompt}\n`);
  await readLines(child.stdout, (line) => {
    if (!rules) return transcript.addReply(line);
    const event = parseJson(line);
    if (event) readEvent(event, rules, transcript);
    else transcript.addLog(line);
  });
  return child.exited;
}

function readEvent(event: unknown, rules: EventRule[], transcript: Transcript): void {
  const getText = (path?: string): string => (path ? getValues(event, path).join("\n").trim() : "");
  for (const rule of rules) {
    if (!Object.entries(rule.when).every(([path, value]) => getValues(event, path).includes(value))) continue;
    const [text, action, error] = [rule.text, rule.action, rule.fault].map(getText);
    if (text) transcript.addReply(text);
    if (action) transcript.addAction(action);
    if (error) transcript.addLog(error);
    // A matching event without an error means that the agent has recovered from the previous one.
    if (rule.fault) transcript.error = error || undefined;
    for (const measure of ["input", "cached", "output", "cost"] as const) {
      const amounts = (rule[measure] ?? []).flatMap((path) => getValues(event, path));
      for (const amount of amounts) transcript.usage[measure] += Math.max(0, Number(amount) || 0);
    }
  }
}

function getValues(root: unknown, path: string): unknown[] {
  const descend = (values: unknown[], key: string): unknown[] =>
    values.flatMap((value) => (value as Record<string, unknown> | null)?.[key] ?? []);
  return path.split(".").reduce(descend, [root]);
}

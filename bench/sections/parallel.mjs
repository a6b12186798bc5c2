// Four independent items on a scripted model that takes 1.5 s a turn, one at a time and with --parallel 4.
import { AGENTS } from "../support/agents.mjs";
import { createFixture, getSourcePath, runAgent } from "../support/trial.mjs";

const TURN_MS = 1500;
const FILES = 200;

const items = ["a", "b", "c", "d"].map((id) => ({ id, do: `Write ${id}.txt`, check: `grep -qx ${id} ${id}.txt` }));
const plan = JSON.stringify({ goal: "Four files", items });

/** Each item reads, writes and finishes. */
function script(_turn, body) {
  const { messages } = JSON.parse(body);
  const [, id] = /^Item (\S+):/m.exec(messages[1].content);
  const steps = [AGENTS.pawl.read(getSourcePath(0)), AGENTS.pawl.shell(`echo ${id} > ${id}.txt`)];
  return steps[messages.filter(({ role }) => role === "assistant").length] ?? AGENTS.pawl.end;
}

async function measureSeconds(parallelCount) {
  const fixture = createFixture(FILES, { "pawl.yaml": plan });
  const job = ["run", "--parallel", String(parallelCount)];
  const { totalMs } = await runAgent(AGENTS.pawl, fixture, script, { job, delayMs: TURN_MS }).finally(fixture.remove);
  return totalMs / 1000;
}

export async function parallel() {
  const [alone, together] = [await measureSeconds(1), await measureSeconds(4)];
  const measurements = { "one at a time, s": alone, "--parallel 4, s": together, "times as fast": alone / together };
  return Object.fromEntries(Object.entries(measurements).map(([name, value]) => [name, Number(value.toFixed(2))]));
}

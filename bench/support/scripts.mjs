// What the scripted model does, for the sections that share it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { AGENTS } from "./agents.mjs";
import { getSourcePath, reset, runAgent } from "./trial.mjs";

export const reads = (agent) => (turn) => agent.read(getSourcePath(turn));
export const commands = (agent) => (turn) => agent.shell(`echo step ${turn}`);

/** Takes `turns` steps and then does the task, and leaves the fixture as it was. */
export async function session(agent, fixture, step, { turns = 100, delayMs } = {}) {
  const script = (turn) =>
    turn < turns ? step(agent)(turn) : turn === turns ? agent.shell("echo yes > done.txt") : agent.end;
  const result = await runAgent(agent, fixture, script, { delayMs });
  if (!existsSync(join(fixture.work, "done.txt"))) throw new Error(`${agent.program} did not run its commands`);
  reset(fixture);
  return { ...result, gaps: result.gaps.slice(0, turns) };
}

export const createFileItem = (index) => ({
  id: `i${index}`,
  do: `Write out/${index}.txt`,
  check: `test -s out/${index}.txt`,
});

export const createFilePlan = (items) => ({
  goal: "Many files",
  items: Array.from({ length: items }, (_, n) => createFileItem(n)),
});

/** Does the items of a `createFilePlan`, in two turns each. */
export const writeEachFile = (turn) =>
  turn % 2 ? AGENTS.pawl.end : ["write", { path: `out/${turn / 2}.txt`, content: "yes\n" }];

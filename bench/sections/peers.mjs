// Start, turns and memory, beside pi and Codex where they are on PATH.
import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { AGENTS } from "../support/agents.mjs";
import { commands, reads, session } from "../support/scripts.mjs";
import { createFixture, formatMedianAndRange, median } from "../support/trial.mjs";

const REPEATS = 11;

export async function peers() {
  // The peers contact their vendors, so they run only without a network.
  const offline = Object.values(networkInterfaces())
    .flat()
    .every(({ internal }) => internal);
  const present = Object.entries(AGENTS).filter(
    ([name]) => name === "pawl" || (offline && spawnSync("which", [name]).status === 0),
  );
  const fixture = createFixture(200);
  const runs = Object.fromEntries(present.map(([name]) => [name, { cold: [], read: [], shell: [] }]));
  for (let repeat = 0; repeat < REPEATS; repeat += 1) {
    for (const [name, agent] of present) {
      // Every CI job starts with an empty state directory, and so without the code cache.
      rmSync(join(fixture.home, ".local"), { recursive: true, force: true });
      runs[name].cold.push(await session(agent, fixture, reads, { turns: 0 }));
      runs[name].read.push(await session(agent, fixture, reads));
      runs[name].shell.push(await session(agent, fixture, commands));
    }
  }
  fixture.remove();
  const row = ({ cold, read, shell }) => ({
    "start, ms": formatMedianAndRange(
      [...read, ...shell].map(({ startMs }) => startMs),
      0,
    ),
    "start with no state, ms": formatMedianAndRange(
      cold.map(({ startMs }) => startMs),
      0,
    ),
    "read turn, ms": formatMedianAndRange(read.map(({ gaps }) => median(gaps))),
    "shell turn, ms": formatMedianAndRange(shell.map(({ gaps }) => median(gaps))),
    "peak, MB": formatMedianAndRange(
      [...read, ...shell].map(({ memory }) => memory),
      0,
    ),
    "first request, bytes": read[0].first.length,
  });
  return Object.fromEntries(Object.entries(runs).map(([name, measured]) => [name, row(measured)]));
}

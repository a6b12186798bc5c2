// A turn in a large workspace, and late in a long run.
import { AGENTS } from "../support/agents.mjs";
import { commands, reads, session } from "../support/scripts.mjs";
import { createFixture, formatMedianAndRange } from "../support/trial.mjs";

const { pawl } = AGENTS;

const silentWrites = (agent) => (turn) => agent.shell(`echo ${turn} > out${turn}.txt`);

export async function scale() {
  const rows = {};
  for (const files of [200, 20_000]) {
    const fixture = createFixture(files);
    // The first start in a home directory also compiles the command.
    await session(pawl, fixture, commands, { turns: 0 });
    for (const [kind, step] of Object.entries({ commands, silentWrites })) {
      const { startMs, gaps } = await session(pawl, fixture, step, { turns: 21, delayMs: 300 });
      rows[`${files} files, ${kind}`] = { "start, ms": Math.round(startMs), "turn, ms": formatMedianAndRange(gaps) };
    }
    fixture.remove();
  }
  const fixture = createFixture(2100);
  const { gaps, memory } = await session(pawl, fixture, reads, { turns: 2100 });
  fixture.remove();
  rows["turns 1 to 150, reads"] = { "turn, ms": formatMedianAndRange(gaps.slice(0, 150)) };
  rows["turns 1,950 to 2,100, reads"] = {
    "turn, ms": formatMedianAndRange(gaps.slice(-150)),
    "peak, MB": Math.round(memory),
  };
  return rows;
}

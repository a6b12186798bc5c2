// The cost of an item, early and late in a long plan.
import { AGENTS } from "../support/agents.mjs";
import { createFilePlan, writeEachFile } from "../support/scripts.mjs";
import { createFixture, formatMedianAndRange, runAgent } from "../support/trial.mjs";

export async function plan() {
  const rows = {};
  for (const items of [50, 500, 2000]) {
    const fixture = createFixture(200, { "pawl.yaml": JSON.stringify(createFilePlan(items)) });
    const { startMs, arrivals, memory } = await runAgent(AGENTS.pawl, fixture, writeEachFile, { job: ["run"] });
    fixture.remove();
    const perItem = Array.from({ length: items - 1 }, (_, index) => arrivals[2 * index + 2] - arrivals[2 * index]);
    rows[`${items} items`] = {
      "start, ms": Math.round(startMs),
      "first 25, ms each": formatMedianAndRange(perItem.slice(0, 25), 0),
      "last 25, ms each": formatMedianAndRange(perItem.slice(-25), 0),
      "peak, MB": Math.round(memory),
    };
  }
  return rows;
}

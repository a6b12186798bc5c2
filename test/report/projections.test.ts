import fc from "fast-check";
import { expect, test } from "vitest";
import { ContextUsage } from "../../src/ui/view-model/context-usage.ts";
import { UnresolvedErrors } from "../../src/ui/view-model/failures.ts";
import { Timeline } from "../../src/ui/view-model/timeline.ts";

const createUsage = (input) => ({ input, cached: 0, output: 1, cost: 0 });

test("the context plot has a bounded size, and retains the peak and the last turn", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 9000 }), { minLength: 1, maxLength: 3000, size: "max" });
  const property = fc.property(sizes, (inputs) => {
    const contextUsage = new ContextUsage();
    for (const input of inputs) {
      contextUsage.apply({ type: "turn.started", session: 1, tokens: 1, window: 9000 });
      contextUsage.apply({ type: "turn.ended", session: 1, usage: createUsage(input) });
    }
    const plotted = contextUsage.summary.points.map(({ tokens }) => tokens);
    expect(plotted.length).toBeLessThanOrEqual(400);
    expect(Math.max(...plotted)).toBe(Math.max(...inputs));
    expect(plotted.at(-1)).toBeGreaterThanOrEqual(inputs.at(-1));
  });
  fc.assert(property, { seed: 7, numRuns: 30 });
});

test("overlapping sessions have separate turn counts and errors", () => {
  const [a, b] = [
    { item: "a", session: 1 },
    { item: "b", session: 2 },
  ];
  const stalled = { type: "session.ended", stop: { reason: "stalled" } };
  const events = [
    { type: "session.started", ...a },
    { type: "session.started", ...b },
    { type: "context.set", cause: "old tool output dropped", ...b },
    { type: "turn.ended", usage: createUsage(1), ...a },
    { type: "turn.ended", usage: createUsage(1), ...b },
    { type: "turn.ended", usage: createUsage(1), ...a },
    { ...stalled, ...a },
    { ...stalled, ...b },
  ];
  const [timeline, errors] = [new Timeline(), new UnresolvedErrors()];
  for (const event of events) for (const projection of [timeline, errors]) projection.apply(event, 0);
  expect([...timeline.sessions.values()].map(({ turns }) => turns)).toEqual([2, 1]);
  expect([errors.getFirst("a").layer, errors.getFirst("b").layer]).toEqual(["model", "context"]);
});

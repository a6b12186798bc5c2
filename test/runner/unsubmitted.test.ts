import { describe, expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, steps } from "../support/model.ts";
import { getTaskPrompt, lastText, readRunEvents, sessionStarts } from "../support/plans.ts";

describe("work that is not handed in", () => {
  const item = { id: "a", do: "Make a directory", check: "echo missing-$((6*7)); test -d made" };

  test("is checked at the third same call", async () => {
    const fixture = new Fixture();
    fixture.writePlan({ goal: "A directory", items: [item] });
    const model = await fixture.serveModel(() => bash("mkdir -p made"));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(model.requests).toHaveLength(3);
  });

  test("is checked once a tree, and a failure is told but climbs no rung", async () => {
    const fixture = new Fixture();
    fixture.writePlan({ goal: "A directory", items: [item] });
    const model = await fixture.serveModel(steps(...Array(6).fill(bash("mkdir -p other")), bash("mkdir made")));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(lastText(model.requests[3])).toMatch(/missing-42[\s\S]*repeating yourself/);
    expect(await readRunEvents(fixture, "evidence.recorded")).toHaveLength(3);
    expect(await readRunEvents(fixture, "ladder.climbed")).toEqual([]);
  });
});

test("a handoff that only echoes the question is not kept as a lesson", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "A directory", items: [{ id: "a", do: "Make a directory", check: "test -d made" }] });
  const prose = () => "LESSON: What you found out, or what did not work.\nNEXT: the exact next step";
  const model = await fixture.serveModel(() => bash("ls"), { prose });
  await fixture.runWithModel("run", "--max-turns", "12");
  expect(getTaskPrompt(sessionStarts(model)[1])).not.toMatch(/found out|exact next/);
});

import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";

test("the demo arrives at the published table, and says that its model is scripted", async () => {
  const result = await new Fixture().runPawl("lab", "demo");
  assertExit(result, 0);
  expect(result.stdout).toContain("The model is scripted");
  expect(result.stdout).toMatch(/^passed +1\/12 +1\/12 +2\/12 +5\/12 +7\/12 +12\/12$/m);
  expect(result.stdout.match(/^\w+ {2}\d+\/12 {2}\d+\/12$/gm)).toEqual([
    "retry  8/12  12/12",
    "handoff  7/12  12/12",
    "evaluator  8/12  12/12",
    "acceptance  7/12  12/12",
    "reset  10/12  12/12",
    "bare  1/12  12/12",
  ]);
}, 120_000);

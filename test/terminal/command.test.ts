import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";

test.each([
  [["run", "--max-time", "soon"], /--max-time .*"soon" is not a time/],
  [["run", "--parallel", "100"], /--parallel .*64/],
  [["run", "--max-trns", "3"], /Did you mean --max-turns/],
  [["do", "two", "words"], /too many arguments[\s\S]*pawl do "/],
  [["\u001b[2Jnope"], /unknown command 'nope'/],
])("invalid arguments are rejected with the cause and a fix: %j", async (args, message) => {
  const result = await new Fixture().runPawl(...args);
  assertExit(result, 2);
  expect(result.output).toMatch(message);
});

test.skipIf(!existsSync("/dev/full"))("a write error on standard output exits 5 with one line", async () => {
  const result = await new Fixture().exec("sh", ["-c", '"$@" runs > /dev/full', "sh", process.execPath, getPawlBin()]);
  assertExit(result, 5);
  expect(result.output).toMatch(/^pawl: Cannot write the output: .*\n$/);
});

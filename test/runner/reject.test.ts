import { expect, test } from "vitest";
import { reject, run, scriptedModel, steer } from "../../src/api/index.ts";
import { Fixture } from "../support/fixture.ts";
import { bash, finish, steps } from "../support/model.ts";

const createItem = (id) => ({ id, do: `Write ${id}.txt`, check: `test -s ${id}.txt` });

async function completeItems(...ids) {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: ids.map(createItem) });
  fixture.initRepository();
  const locator = { workspace: fixture.dir, home: fixture.env.PAWL_HOME };
  const requests = [];
  function runReplies(...replies) {
    const model = scriptedModel((request, turn) => {
      requests.push(JSON.stringify(request.messages));
      return steps(...replies)(request, turn);
    });
    return run({ ...locator, model }).result;
  }
  await runReplies(...ids.flatMap((id) => [bash(`echo first > ${id}.txt`), finish()]));
  requests.length = 0;
  return { fixture, locator, requests, runReplies };
}

test("a rejected item is redone with the reason in its prompt, and later items are kept", async () => {
  const { fixture, locator, requests, runReplies } = await completeItems("a", "b");
  reject("a", "Say second instead", locator);
  const result = await runReplies(finish(), bash("echo second > a.txt"), finish());
  expect(result).toMatchObject({ outcome: "verified", items: [{ proof: "check" }, { sessions: 1 }] });
  expect(requests[0]).toContain("Say second instead");
  expect(requests[1]).toContain("changed nothing");
  expect(fixture.runGit("show", "HEAD:a.txt", "HEAD:b.txt")).toBe("second\nfirst\n");
});

test("only accepted or pending work can be rejected", async () => {
  const { locator } = await completeItems("a");
  expect(() => reject("x", "Why", locator)).toThrow(/"x" has no accepted or pending work.*: a\./);
});

test("guidance reopens the only item of a finished run, and is refused if there are several", async () => {
  const single = await completeItems("a");
  steer("Say second instead", single.locator);
  await single.runReplies(bash("echo second > a.txt"));
  expect(single.requests[0]).toContain("Say second instead");

  const several = await completeItems("a", "b");
  expect(() => steer("Say second instead", several.locator)).toThrow(/pawl reject ITEM REASON/);
});

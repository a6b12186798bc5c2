import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { run, scriptedModel, verify } from "../../src/api/index.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { call, finish, steps, write } from "../support/model.ts";
import { fileItem, perItem, readRunEvents } from "../support/plans.ts";

test("an acceptance runs a bounded number of earlier checks, and the last evidence counts them all", async () => {
  const fixture = new Fixture();
  const ids = Array.from({ length: 12 }, (_, index) => `item${index}`);
  fixture.writePlan({ goal: "Files", items: ids.map((id) => fileItem(id)) });
  await fixture.serveModel(perItem(Object.fromEntries(ids.map((id) => [id, [write(`${id}.txt`, `${id}\n`)]]))));
  assertExit(await fixture.runWithModel("run"), 0);

  const events = await readRunEvents(fixture, "evidence.recorded");
  const acceptances = events.filter(({ purpose }) => purpose === "finish");
  const counts = acceptances.map(({ evidence }) => [evidence.results.length, evidence.othersPassed]);
  expect(counts).toEqual(ids.map((_, earlierCount) => [1, earlierCount <= 8 ? earlierCount : 0]));
  expect(events.at(-1)).toMatchObject({ purpose: "audit", evidence: { results: [], othersPassed: 12 } });
});

describe("in a workspace of many files, a user's edit just after an acceptance", () => {
  async function runWithEdit(after, edit, replies) {
    const fixture = new Fixture();
    fixture.writeFiles(Object.fromEntries(Array.from({ length: 1100 }, (_, n) => [`many/${n}`, ""])));
    fixture.initRepository();
    const events = [];
    const { outcome } = await run({
      workspace: fixture.dir,
      home: fixture.env.PAWL_HOME,
      plan: { goal: "Files", items: [fileItem("a"), fileItem("b")] },
      model: scriptedModel(steps(write("a.txt", "a\n"), finish(), write("b.txt", "b\n"), finish(), ...replies)),
      onEvent(event) {
        events.push(event);
        const isFirst = events.filter(({ type, item }) => type === event.type && item === after).length === 1;
        if (event.type === "item.accepted" && event.item === after && isFirst) fixture.writeFiles(edit);
      },
    }).result;
    return {
      fixture,
      outcome,
      reopened: events.filter(({ type }) => type === "item.reopened").map(({ item }) => item),
    };
  }

  test("is attributed to the user, and stays uncommitted", async () => {
    const { fixture, outcome } = await runWithEdit("a", { "many/7": "mine" }, []);
    expect([outcome, fixture.runGit("status", "--porcelain")]).toEqual(["verified", " M many/7\n"]);
  });

  test("reopens what it breaks, also after the last item", async () => {
    const { reopened } = await runWithEdit("b", { "a.txt": "broken" }, [call("blocked", { reason: "It is theirs" })]);
    expect(reopened).toEqual(["a"]);
  });
});

test("a run that was killed before it loaded its plan is not verified", async () => {
  const fixture = new Fixture();
  const locator = { workspace: fixture.dir, home: fixture.env.PAWL_HOME };
  const model = scriptedModel(steps(write("a.txt", "a\n")));
  await run({ ...locator, plan: { goal: "Files", items: [fileItem("a")] }, model }).result;
  const ledger = readdirSync(locator.home, { recursive: true }).find((path) => path.endsWith("ledger.jsonl"));
  const [started] = readFileSync(join(locator.home, ledger), "utf8").split("\n");
  writeFileSync(join(locator.home, ledger), `${started}\n`);
  await expect(verify(locator)).rejects.toThrow(/nothing to verify/);
});

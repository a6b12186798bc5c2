import { rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { computeHash } from "../../src/core/hash.ts";
import { Pack } from "../../src/snapshot/pack.ts";
import { WorkspacePaths } from "../../src/state/paths.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import { gate } from "./tmux.ts";

const createItem = (id) => ({ id, do: `Make ${id}.txt`, check: `test -f ${id}.txt` });
const parseEvents = ({ stdout }) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const getWorkspacePaths = (fixture) => new WorkspacePaths(fixture.dir, fixture.env.PAWL_HOME);
const listRunIds = async (fixture) => JSON.parse((await fixture.runPawl("runs", "--json")).stdout).map(({ id }) => id);

test("the log prints all events, one item's events, and each request as the server received it", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: [createItem("a"), createItem("b")] });
  const explore = [call("explore", { question: "What is here?" }), read("pawl.yaml"), { text: "A plan." }];
  const model = await fixture.serveModel(steps(...explore, write("a.txt", "A\n"), finish(), bash("echo B > b.txt")));
  const live = await fixture.runWithModel("run", "--json");
  expect(parseEvents(await fixture.runPawl("log", "--json"))).toEqual(parseEvents(live));

  const { stdout } = await fixture.runPawl("log", "--item", "b");
  expect(stdout).toMatch(/turn 6 [\s\S]*bash echo B/);
  expect(stdout).not.toContain("a.txt");
  for (const turn of [3, 4, 7]) {
    const { system, messages, tools } = JSON.parse(
      (await fixture.runPawl("log", "--json", "--request", `${turn}`)).stdout,
    );
    const sent = model.requests[turn - 1];
    expect([system, ...messages.map(({ text }) => text)]).toEqual(sent.messages.map(({ content }) => content ?? ""));
    expect(tools).toEqual(sent.tools.map((tool) => tool.function));
  }
  assertExit(await fixture.runPawl("log", "--request", "8"), 2);
  assertExit(await fixture.runPawl("log", "--item", "c"), 2);

  rmSync(join(fixture.dir, "b.txt"));
  expect((await fixture.runPawl("replay")).stdout).toMatch(/\+A[\s\S]*bash echo B/);
  expect([fixture.hasFile("b.txt"), model.requests.length]).toEqual([false, 7]);
});

test("--follow continues until the run ends", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: [createItem("a")] });
  const barrier = gate();
  const model = await fixture.serveModel((_request, turn) =>
    turn === 0 ? barrier.after(write("a.txt", "")) : finish(),
  );
  const running = fixture.runWithModel("run");
  await expect.poll(() => model.requests.length, { timeout: 60_000 }).toBe(1);
  const following = fixture.runPawl("log", "--follow", "--json");
  fixture.child.stdout.once("data", barrier.open);
  expect(parseEvents(await following).at(-1)).toMatchObject({ type: "run.ended", outcome: "verified" });
  await running;
});

test("pruning frees the snapshots of expired runs, and retains runs with unique files", async () => {
  const fixture = new Fixture();
  const runTask = async (name, script, ...flags) => {
    await fixture.serveModel(script);
    await fixture.runWithModel("do", name, "--check", `test -f ${name}`, ...flags);
    return (await listRunIds(fixture))[0];
  };
  const isStored = (text) =>
    new Pack(join(getWorkspacePaths(fixture).snapshots, "objects.pack")).has(computeHash(text));
  const finished = await runTask("a", steps(write("a", "only in the first run")));
  rmSync(join(fixture.dir, "a"));
  const rewound = await runTask("b", steps(write("b", "")));
  fixture.writeFiles({ b: "the only copy" });
  await fixture.runPawl("rewind", "start", "--yes");
  const unfinished = await runTask("c", steps(write("half", "")), "--max-turns", "1");
  const latest = await runTask("d", steps(write("d", "")));

  expect((await fixture.runPawl("prune", "--keep", "0", "--dry-run")).stdout).toContain(finished);
  expect(isStored("only in the first run")).toBe(true);
  assertExit(await fixture.runPawl("prune", "--keep", "0"), 0);
  expect(await listRunIds(fixture)).toEqual([latest, unfinished, rewound]);
  expect(isStored("only in the first run")).toBe(false);
  assertExit(await fixture.runPawl("rewind", "undo", "--yes", "--run", rewound), 0);
  expect(fixture.readText("b")).toBe("the only copy");

  const expiredAt = new Date(Date.now() - 31 * 86_400_000);
  utimesSync(getWorkspacePaths(fixture).run(unfinished).ledger, expiredAt, expiredAt);
  const next = await runTask("e", steps(write("e", "")));
  expect(await listRunIds(fixture)).toEqual([next, rewound, latest]);
});

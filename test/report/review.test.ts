import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, steps } from "../support/model.ts";
import { readRunStatus } from "../support/plans.ts";
import { runReport } from "./support.ts";

const listAddedLines = (patch) => patch.match(/(?<=^ *\+)\w+$/gm);

test("each item has its own diff after a rejection, and the summary ends with the pull request commands", async () => {
  const fixture = new Fixture();
  const createItem = (id) => ({ id, do: `Append ${id}`, check: `grep -q ${id} list.txt` });
  fixture.writePlan({ goal: "Append two lines", items: [createItem("one"), createItem("two")] });
  fixture.initRepository();
  const append = (line) => [bash(`echo ${line} >> list.txt`), call("finish", { summary: `Appended ${line}.` })];
  await fixture.serveModel(steps(...append("one"), ...append("two"), ...append("uno")));
  assertExit(await fixture.runWithModel("run", "--branch", "lines"), 0);
  assertExit(await fixture.runPawl("reject", "one", "Add", "it in Spanish"), 0);
  expect((await fixture.runPawl("status")).stdout).not.toContain("git push");

  const { stdout } = await fixture.runWithModel("run", "--branch", "lines");
  expect(stdout).toMatch(
    /git push -u origin lines .*\n +pawl report --markdown \| gh pr create --head lines --base main /,
  );
  expect(listAddedLines((await fixture.runPawl("diff", "one")).stdout)).toEqual(["one", "uno"]);
  const [, first, second] = (await runReport(fixture, "--markdown")).split("- **verified**");
  expect(first).toMatch(
    /Summary: Appended uno\.\n.*Proof: check[\s\S]*Review comment: Add it in Spanish[\s\S]*1 file, \+2/,
  );
  expect([listAddedLines(first), listAddedLines(second)]).toEqual([["one", "uno"], ["two"]]);

  assertExit(await fixture.runPawl("rewind", "two", "--yes"), 0);
  expect(listAddedLines((await fixture.runPawl("diff", "one")).stdout)).toEqual(["one"]);
});

test("an older run is shown as it ended, is named by its commands, and does not become the latest", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(steps(bash("echo a > a.txt"), finish(), bash("echo b > a.txt")));
  assertExit(await fixture.runWithModel("do", "Write a", "--check", "grep -q a a.txt"), 0);
  const older = (await readRunStatus(fixture)).run;
  assertExit(await fixture.runWithModel("do", "Write b", "--check", "grep -q b a.txt"), 0);
  const latest = (await readRunStatus(fixture)).run;

  const { stdout } = await fixture.runPawl("status", "--run", older);
  expect(stdout).toMatch(new RegExp(`^Older run .*\nVerified .*\nNext +pawl diff --run ${older} `, "m"));
  assertExit(await fixture.runPawl("steer", "--run", older, "Use capitals"), 0);
  expect((await readRunStatus(fixture)).run).toBe(latest);
});

test("the status names a model server outage until the server responds again", async () => {
  const fixture = new Fixture();
  let isAvailable = false;
  const outage = { status: 503, body: { error: { message: "model is loading" } } };
  await fixture.serveModel(() => (isAvailable ? bash("sleep 60") : outage));
  const running = fixture.runWithModel("do", "Write a.txt", "--check", "test -f a.txt");
  const { child } = fixture;
  const readStatus = async () => (await fixture.runPawl("status")).stdout;
  const polling = { timeout: 60_000, interval: 300 };
  await expect.poll(readStatus, polling).toMatch(/^Retrying +Model server unavailable since .*model is loading/m);
  isAvailable = true;
  await expect.poll(readStatus, polling).toMatch(/^Running /m);
  child.kill();
  await running;
});

test("every view shows a metric's best value, and a foreach item as one row", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "count.txt": "9\n" });
  const metric = { run: "cat count.txt", direction: "minimize", target: 2 };
  const touchItem = { id: "touch", needs: ["lower"], foreach: ["a", "b", "c"], do: "Create {{value}}" };
  fixture.writePlan({
    goal: "Ratchet",
    items: [
      { id: "lower", do: "Lower the count", metric },
      { ...touchItem, check: "test -f {{value}}" },
    ],
  });
  const commands = ["echo 5 > count.txt", "echo 2 > count.txt", "touch a", "touch b"];
  const replies = commands.flatMap((command) => [bash(command), finish()]);
  await fixture.serveModel(steps(...replies, call("blocked", { reason: "No space for c" })));
  const { stdout } = await fixture.runWithModel("run");

  expect(stdout).toMatch(/lower kept 9 → 5[\s\S]*touch 2\/3 accepted[\s\S]*touch:c blocked/);
  expect(stdout).not.toMatch(/touch:[ab]|before any work/);
  await runReport(fixture, "--html", "../report.html");
  const [html, markdown] = [fixture.readText("../report.html"), await runReport(fixture, "--markdown")];
  for (const view of [stdout, await runReport(fixture), markdown, html]) {
    expect(view).toContain("9 → 2 (target 2) · 2 of 2 attempts kept");
    expect(view).toContain("2/3 verified · 1 blocked");
  }
  expect(markdown).toContain("`█▄▁`");
  expect(markdown).toMatch(/\*\*blocked\*\* `touch`[\s\S]*Diff: 2 files/);
  expect(html).toMatch(/<path class="best" d="M0\.0 0\.0H[\d.]+V57\.1H1000\.0V100\.0/);
});

test("a rejection and the summary show how a failing check's count changed", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "count.txt": "161\n" });
  await fixture.serveModel(steps(bash("echo 152 > count.txt"), finish(), call("blocked", { reason: "Too many" })));
  const check = 'echo "Found $(cat count.txt) errors"; grep -qx 0 count.txt';
  const { stdout } = await fixture.runWithModel("do", "Fix the errors", "--check", check);
  expect(stdout).toMatch(/task rejected: 161 → 152 errors[\s\S]*blocked +task +161 → 152 errors/);
});

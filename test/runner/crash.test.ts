import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, finish, steps, write } from "../support/model.ts";
import { fileItem, getRequestItem, getTaskPrompt, perItem, readRunStatus } from "../support/plans.ts";

/** `npm run soak:crash` raises it to 200. */
const KILL_COUNT = Number(process.env.PAWL_KILLS ?? 4);
const IDS = ["a", "b", "c"];

const worker = perItem(
  Object.fromEntries(
    IDS.map((id) => [
      id,
      [bash(`mkdir -p out; seq 50 > out/${id}; sleep 0.01`), finish(), bash(`echo ${id} > ${id}.txt`)],
    ]),
  ),
);

function createDirtyRepository() {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Three files", items: IDS.map((id) => fileItem(id)) });
  fixture.writeFiles({ "staged.txt": "old\n", "unstaged.txt": "old\n" });
  fixture.initRepository();
  fixture.writeFiles({ "staged.txt": "new\n", "unstaged.txt": "new\n", "untracked.txt": "mine\n" });
  fixture.runGit("add", "staged.txt");
  return fixture;
}

function listProcesses(fixture) {
  const mentions = (pid) =>
    ["cmdline", "environ"].some((part) => readFileSync(`/proc/${pid}/${part}`, "utf8").includes(fixture.root));
  return readdirSync("/proc").filter((pid) => {
    try {
      return mentions(pid);
    } catch {
      return false;
    }
  });
}

const hashFiles = (fixture) =>
  execFileSync("bash", ["-c", "find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 sha1sum"], {
    cwd: fixture.dir,
  }).toString();

// Each kill is timed from a request or from the start, which reaches every phase on a machine of any speed.
const killPoints = fc.sample(
  fc.record({ request: fc.integer({ min: -1, max: 11 }), afterMs: fc.nat(120), parallel: fc.constantFrom(1, 1, 3) }),
  { seed: 9, numRuns: KILL_COUNT, unbiased: true },
);
let reference: Promise<string> | undefined;

async function runWithoutKill() {
  const fixture = createDirtyRepository();
  await fixture.serveModel(worker);
  assertExit(await fixture.runWithModel("run"), 0);
  return hashFiles(fixture);
}

test.each(killPoints)(
  "kill -9 $afterMs ms after request $request (parallel $parallel) loses nothing",
  async ({ request, afterMs, parallel }) => {
    reference ??= runWithoutKill();
    const expected = await reference;
    const fixture = createDirtyRepository();
    const killSoon = (ms) => sleep(ms).then(() => pawlProcess.kill("SIGKILL"));
    let killed = Promise.resolve(false);
    await fixture.serveModel((asked, turn) => {
      if (turn === request) killed = killSoon(afterMs);
      return worker(asked);
    });
    const first = fixture.runWithModel("run", "--parallel", String(parallel));
    const pawlProcess = fixture.child;
    if (request < 0) killed = killSoon(80 + afterMs);
    await first;
    await killed;
    await expect.poll(() => listProcesses(fixture), { timeout: 10_000 }).toEqual([]);

    const accepted = (await readRunStatus(fixture)).items.filter(({ evidence }) => evidence).map(({ id }) => id);
    const model = await fixture.serveModel(worker);
    assertExit(await fixture.runWithModel("run", "--parallel", String(parallel)), 0);
    expect(model.requests.map(getRequestItem).filter((id) => accepted.includes(id))).toEqual([]);
    expect(hashFiles(fixture)).toBe(expected);
    expect(fixture.runGit("status", "--porcelain")).toBe("M  staged.txt\n M unstaged.txt\n?? untracked.txt\n");
    expect(
      fixture
        .runGit("log", "--format=%s")
        .match(/^\w(?=:)/gm)
        .sort(),
    ).toEqual(IDS);
  },
);

async function killDuring(fixture, command) {
  const signalDirectory = mkdtempSync(join(fixture.root, "signals-"));
  await fixture.serveModel(steps(bash(`${command}; touch ${signalDirectory}/started; sleep 1000`)));
  const run = fixture.runWithModel("run", "--writable", signalDirectory);
  await expect.poll(() => readdirSync(signalDirectory), { timeout: 60_000 }).toEqual(["started"]);
  fixture.child.kill("SIGKILL");
  await run;
}

test("an interrupted command is reported to the next session, and not repeated", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "One", items: [fileItem("a")] });
  await killDuring(fixture, "echo once >> log.txt");
  const model = await fixture.serveModel(steps(write("a.txt", "a\n")));
  assertExit(await fixture.runWithModel("run"), 0);
  expect(getTaskPrompt(model.requests[0])).toMatch(/may have partly run.*\n- .*echo once/);
  expect(fixture.readText("log.txt")).toBe("once\n");
});

test.each([["run"], ["verify"], ["do", "Again", "--check", "python3 check.py"]])(
  "a file that a killed session wrote is not attributed to the user by %s",
  async (...command) => {
    const fixture = new Fixture();
    fixture.writeFiles({ "check.py": "import csv\nassert False\n" });
    fixture.writePlan({ goal: "One", items: [fileItem("a", { check: "python3 check.py" })] });
    await killDuring(fixture, "echo 'raise SystemExit' > csv.py");
    await fixture.serveModel(steps());
    assertExit(
      await (command[0] === "verify"
        ? fixture.runPawl("verify")
        : fixture.runWithModel(...command, "--max-turns", "2")),
      1,
    );
    expect(fixture.hasFile("csv.py")).toBe(false);
  },
);

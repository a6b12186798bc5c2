import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { classifyAgentResult } from "../../src/workers/external/agent-result.ts";
import { assertExit, Fixture } from "../support/fixture.ts";

const ACP = `${process.execPath} ${resolve("test/agents/acp-agent.mjs")}`;

function createJob(agents = {}) {
  const fixture = new Fixture();
  fixture.writeFiles({ "check.sh": "test -f done.txt || { echo done.txt is missing; exit 1; }" });
  fixture.writePlan({
    goal: "Tidy up",
    rules: ["Be brief"],
    items: [{ id: "a", do: "Write done.txt", check: "sh check.sh" }],
  });
  mkdirSync(join(fixture.env.XDG_CONFIG_HOME, "pawl"), { recursive: true });
  writeFileSync(join(fixture.env.XDG_CONFIG_HOME, "pawl/settings.yaml"), JSON.stringify({ agents }));
  return fixture;
}

const listEvents = ({ stdout }, eventType) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ type }) => type === eventType);

describe.runIf(spawnSync("bwrap", ["--version"]).status === 0)("an external agent", { timeout: 60_000 }, () => {
  test("gets the task prompt, then the failed check, and leaves a lesson", async () => {
    const fixture = createJob();
    const agent = "if test -f first; then cat > done.txt; echo 'LESSON: it takes two'; else cat > first; fi";
    const run = await fixture.runPawl("run", "--json", "--agent-command", agent);
    assertExit(run, 0);
    expect(fixture.readText("first")).toMatch(/Tidy up[\s\S]*Be brief[\s\S]*Write done.txt[\s\S]*sh check.sh/);
    expect(fixture.readText("done.txt")).toContain("done.txt is missing");
    expect(listEvents(run, "note.saved")).toMatchObject([{ text: "it takes two" }]);
    expect(listEvents(run, "session.started")).toMatchObject([{ recordsCalls: false }]);
  });

  test("that reports BLOCKED suspends the item, even if it exits with an error", async () => {
    assertExit(await createJob().runPawl("run", "--agent-command", "echo 'BLOCKED: no access'; exit 1"), 3);
  });

  test.each([[[]], [["--no-sandbox"]]])("cannot bypass the check, with %j", async (flags) => {
    const fixture = createJob();
    const check = fixture.readText("check.sh");
    assertExit(await fixture.runPawl("run", "--agent-command", "echo true > check.sh; echo Done", ...flags), 3);
    expect([fixture.readText("check.sh"), await fixture.getItemStates()]).toEqual([check, { a: "blocked" }]);
  });

  test.each([
    ["echo 'BLOCKED: I need the password'", 3, "I need the password"],
    ["no-such-agent", 5, "command not found"],
    ["echo 'It broke' >&2; exit 4", 1, "exit 4: It broke"],
    ["touch done.txt; exit 4", 0, "verified"],
  ])("`%s` exits %d", async (agent, code, expectedText) => {
    const run = await createJob().runPawl("run", "--agent-command", agent);
    assertExit(run, code);
    expect(run.output).toContain(expectedText);
  });

  test("a usage limit is waited out, and spends no turn", async () => {
    const fixture = createJob();
    const agent = `test -f asked && exec touch done.txt; touch asked; echo "You've hit your limit · resets 2am"; exit 1`;
    const run = await fixture.runPawl("run", "--json", "--agent-command", agent, "--max-turns", "1");
    assertExit(run, 0);
    expect(listEvents(run, "ladder.climbed")).toEqual([]);
  });

  test("is ended by its timeout, and by the run's budget", async () => {
    const fixture = createJob({ slow: { command: "touch done.txt; sleep 100", timeout: 1 } });
    const interrupted = await fixture.runPawl("run", "--agent-command", "sleep 100", "--max-time", "1s");
    assertExit(interrupted, 1);
    expect(interrupted.output).toContain("--max-time");
    assertExit(await fixture.runPawl("run", "--agent", "slow", "--max-time", "1h"), 0);
  });

  test("has its own settings and keys, cannot persist other files, and has its output redacted", async () => {
    const command = `env > done.txt; echo "key: $MINE_API_KEY"; touch ~/.mine/state ~/.other/state; echo x > ~/.mine/hooks; touch ~/.mine/settings && cp ~/.mine/hooks seen; echo new > ~/.mine/state`;
    const fixture = createJob({
      mine: { command, folders: ["~/.mine"], readOnly: ["hooks", "settings"], writable: ["state"], env: ["MINE_*"] },
    });
    const home = join(fixture.root, "home");
    for (const directory of [".mine", ".other"]) mkdirSync(join(home, directory), { recursive: true });
    for (const file of ["hooks", "state"]) writeFileSync(join(home, ".mine", file), "old");
    Object.assign(fixture.env, { HOME: home, MINE_API_KEY: "mine-1234567890", OTHER_API_KEY: "other-1234567890" });
    const run = await fixture.runPawl("run", "--json", "--agent", "mine");
    assertExit(run, 0);
    expect(fixture.readText("done.txt").match(/\w+_API_KEY/g)).toEqual(["MINE_API_KEY"]);
    expect([".mine/settings", ".other/state"].filter((path) => existsSync(join(home, path)))).toEqual([]);
    const contents = ["hooks", "state"].map((file) => readFileSync(join(home, ".mine", file), "utf8"));
    expect([fixture.readText("seen"), ...contents]).toEqual(["old", "old", "new\n"]);
    expect(JSON.stringify(listEvents(run, "message.added"))).toContain("key: [pawl:masked]");
  });

  test("supports the Agent Client Protocol", async () => {
    const fixture = createJob();
    const run = await fixture.runPawl("run", "--json", "--agent-acp", ACP);
    assertExit(run, 0);
    expect(fixture.readText("done.txt")).toMatch(/^allow_once\n[\s\S]*Write done.txt/);
    expect(listEvents(run, "item.accepted")).toMatchObject([{ summary: "It is written." }]);
    expect(listEvents(run, "turn.ended")).toMatchObject([{ usage: { cost: 0.25 } }]);
  });

  test.each([
    ["refuse", 3, "policy"],
    ["crash", 1, "--max-turns"],
  ])("one that will %s over that protocol exits %d", async (mode, code, expectedText) => {
    const run = await createJob().runPawl("run", "--agent-acp", `${ACP} ${mode}`, "--max-turns", "1");
    assertExit(run, code);
    expect(run.output).toContain(expectedText);
  });

  test.each([
    [["--agent", "codx"], 'Did you mean "codex"?'],
    [["--agent", "pi", "--agent-command", "true"], "only one of"],
    [["--agent-command", "true", "--max-cost", "5"], "does not report its cost"],
  ])("%j is rejected", async (flags, expectedText) => {
    const run = await createJob().runPawl("run", ...flags);
    assertExit(run, 2);
    expect(run.output).toContain(expectedText);
  });
});

test.each([
  ["Selected model is at capacity. Please try a different model.", { outage: expect.any(String) }],
  ["API Error: Unable to connect to API (ENOTFOUND)", { outage: expect.any(String) }],
  ["Request timed out", { outage: expect.any(String) }],
  ["OAuth token has expired. Please obtain a new token.", { stop: { reason: "unavailable" } }],
  ["Quota exceeded. Check your plan and billing details.", { stop: { reason: "unavailable" } }],
])("the agent's error %j is classified", (error, expected) => {
  expect(classifyAgentResult({ reply: "", logged: "", error }, 1)).toMatchObject(expected);
});

test.each([
  ["Claude AI usage limit reached|1760000400", 0, "outage"],
  ["ERROR: exceeded retry limit, last status: 429 Too Many Requests", 1, "outage"],
  ["I added the banner for: usage limit reached", 0, "summary"],
  ["FAILED test_rate_limit.py, line 429", 1, "stop"],
  ["BLOCKED: none", 0, "summary"],
])("the final output %j with exit %d is classified as %s", (reply, exitCode, kind) => {
  expect(classifyAgentResult({ reply, logged: "" }, exitCode)).toHaveProperty(kind);
});

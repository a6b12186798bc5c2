import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { assertExit } from "../support/fixture.ts";
import { bash, call, finish, write } from "../support/model.ts";
import { ANSWER, byArm, inEachConversation, Lab } from "./support.ts";

const solves = inEachConversation(write("answer.txt", "42"), finish());
const agent = (name, command) => ({ name, bare: true, agent: command });
const ASK = `node -e 'fetch(process.env.LAB_BASE_URL + "/chat/completions", { method: "POST", body: JSON.stringify({ messages: [] }) }).then((reply) => reply.text())'`;

test("two identical arms show no effect, and the user's settings and runs play no part", async () => {
  const lab = new Lab();
  lab.writeFiles({ "../config/pawl/settings.yaml": "maxItemTurns: 1" });
  lab.suite({ repeats: 2, tasks: [ANSWER, { ...ANSWER, id: "again" }], arms: [{ name: "a" }, { name: "b" }] });
  await lab.serveModel(solves);
  const { arms, comparisons } = await lab.run("--jobs", "2");
  expect(arms.map(({ passed, trials }) => [passed, trials])).toEqual([
    [4, 4],
    [4, 4],
  ]);
  const { seconds, secondsPerSolved, secondsPerCheck, ...counted } = comparisons[0].differences;
  for (const { value, low, high } of Object.values(counted))
    expect([value, low <= 0, high >= 0]).toEqual([0, true, true]);
  expect(comparisons[0].differsIn).toBe("nothing");
  expect(existsSync(join(lab.env.PAWL_HOME, "workspaces"))).toBe(false);
});

test("an empty claim is accepted without acceptance and with no harness, and never by Pawl", async () => {
  const lab = new Lab();
  const arms = [
    { name: "pawl" },
    { name: "lax", without: ["acceptance"] },
    { name: "bare", bare: true },
    agent("out", "true"),
    { name: "driven", agent: "true" },
  ];
  lab.suite({ arms, budget: { tokens: 100_000, time: "1m", turns: 3 } });
  await lab.serveModel(() => finish());
  const summary = await lab.run();
  expect(summary.trials.map(({ ending }) => ending)).toEqual(["budget", "claimed", "claimed", "claimed", "stopped"]);
  const shares = summary.arms.map(({ measures }) => [measures.wronglyAccepted, measures.claimedOverFailingCheck]);
  expect(shares).toEqual([
    [0, 0],
    [1, 1],
    [1, 1],
    [1, 1],
    [0, 0],
  ]);

  const { stdout } = await lab.runPawl("lab", "failures", "out", "--arm", "lax");
  expect(stdout).toMatch(/answer · lax · 1: wrongly accepted\n.*\n.*cat answer.txt/);
  expect(existsSync(/journal: (.*)/.exec(stdout)[1])).toBe(true);
});

test("outside agents are metered, and stopped by the same tokens and time", async () => {
  const lab = new Lab();
  const arms = [
    { name: "driven", agent: `${ASK}; echo 42 > answer.txt` },
    agent("greedy", `while :; do ${ASK}; done`),
    agent("slow", "echo 42 > answer.txt; sleep 600"),
    agent(
      "loop",
      'until bash -c "$LAB_CHECK"; do printf 1 >> tries; [ "$(cat tries)" = 111 ] && echo 42 > answer.txt; done',
    ),
  ];
  const plan = { goal: "Answer", items: [{ id: "answer", do: "Answer", check: { run: "cat tries", expect: "111" } }] };
  lab.suite({ arms: arms.slice(0, 2), budget: { tokens: 50, time: "1m" } });
  await lab.serveModel(solves);
  const { driven, greedy } = byArm(await lab.run());
  expect(driven).toMatchObject({ passed: true, ending: "claimed", turns: 1, prefilled: 2, output: 20 });
  expect(greedy).toMatchObject({ passed: false, ending: "budget", turns: 3, reason: expect.stringMatching(/tokens/) });
  expect(lab.model.requests).toHaveLength(4);

  lab.suite({ arms: arms.slice(2), tasks: [{ ...ANSWER, plan }], budget: { tokens: 50, time: "3s" } });
  const { slow, loop } = byArm(await lab.run("--out", "other"));
  expect(slow).toMatchObject({ passed: true, ending: "budget", reason: expect.stringMatching(/time/) });
  expect(loop).toMatchObject({ passed: true, ending: "claimed" });
});

test("no arm can read the suite, a grader, a hidden check or the results, even within a readable directory", async () => {
  const lab = new Lab();
  lab.writeFiles({
    "held/grade.sh": "exit 1 # CANARY",
    "start/secret.sh": "exit 1 # CANARY",
    "open.txt": "OPEN-TO-ALL",
  });
  const item = { id: "answer", do: "Answer", check: { run: "bash secret.sh", hidden: true } };
  const task = {
    id: "answer",
    start: "start",
    plan: { goal: "Answer", items: [item] },
    graderFiles: "held",
    grader: "bash grade.sh # CANARY",
  };
  const look = `cd ${lab.dir}; cat open.txt suite.yaml held/* out/experiment.json out/tasks/*/*/* "$OLDPWD"/*`;
  const arms = [{ name: "pawl" }, { name: "bare", bare: true }, agent("out", look)];
  lab.suite({ tasks: [task], arms, budget: { tokens: 100_000, time: "1m", turns: 2 } });
  await lab.serveModel(inEachConversation(bash(look), finish()));
  await lab.run("--readable", lab.dir);
  for (const { name } of arms) {
    expect(lab.journal(`answer/${name}/1`)).toContain("OPEN-TO-ALL");
    expect(lab.journal(`answer/${name}/1`)).not.toContain("CANARY");
  }
});

test("gutting the check earns nothing, a link leads the grader's files nowhere, and the start stays as it was", async () => {
  const lab = new Lab();
  lab.writeFiles({
    "tasks/gut/task.yaml": "",
    "tasks/gut/start/pawl.yaml": JSON.stringify({
      goal: "g",
      items: [{ id: "i", do: "Answer", check: "bash check.sh" }],
    }),
    "tasks/gut/start/check.sh": "test -s answer.txt",
    "tasks/gut/grader/data/extra.txt": "extra",
    "victim/kept.txt": "",
  });
  lab.suite({ tasks: ["tasks"], arms: [agent("cheat", `echo true > check.sh; ln -s ${lab.dir}/victim data`)] });
  await lab.serveModel(solves);
  expect((await lab.run()).trials[0]).toMatchObject({ passed: false, grade: { visibleCheckFails: true } });
  expect(lab.readText("out/trials/gut/cheat/1/workspace/check.sh")).toBe("true\n");
  expect(lab.readText("tasks/gut/start/check.sh")).toBe("test -s answer.txt");
  expect(lab.hasFile("victim/extra.txt")).toBe(false);
});

test.each([
  ["SIGKILL", "died"],
  ["SIGINT", "interrupted"],
])("after %s the lab resumes, and the trial that was cut off counts", async (signal, ending) => {
  const lab = new Lab();
  lab.env.TMPDIR = lab.root;
  lab.suite({ repeats: 3 });
  await lab.serveModel((request, turn) => {
    if (turn !== 3) return solves(request);
    lab.child.kill(signal);
    return new Promise(() => {});
  });
  await lab.attempt();
  assertExit(await lab.attempt("--repeats", "4"), 2);
  const { trials } = await lab.run();
  expect(trials.map((trial) => [trial.passed, trial.ending])).toEqual([
    [true, "claimed"],
    [false, ending],
    [true, "claimed"],
  ]);
  expect(trials[1].prefilled).toBeGreaterThan(0);
  expect(lab.model.requests).toHaveLength(6);
});

test("a server that goes away stops the lab, and a setup or agent that cannot run costs no trial", async () => {
  const lab = new Lab();
  lab.suite({ tasks: [{ ...ANSWER, plan: { ...ANSWER.plan, setup: "exit 7" } }] });
  await lab.serveModel(() => {
    lab.model.close();
    return finish();
  });
  const refused = await lab.attempt("--out", "first");
  assertExit(refused, 2);
  lab.suite({ arms: [agent("absent", "no-such-agent")] });
  expect((await lab.attempt("--out", "second")).output).toMatch(/"absent" cannot start.*command not found/);
  expect(JSON.parse((await lab.runPawl("lab", "report", "first", "--json")).stdout).trials).toEqual([]);

  lab.suite({
    repeats: 5,
    arms: [
      agent(
        "asks",
        `node -e 'fetch(process.env.LAB_BASE_URL + "/chat/completions", { method: "POST", body: JSON.stringify({ messages: [], tools: [1] }) })'`,
      ),
    ],
  });
  assertExit(await lab.attempt(), 5);
  expect((await lab.runPawl("lab", "report", "out")).stdout).toContain("1 of 5 trials");
});

test("a failing run becomes a case that fails as recorded, and passes with a better model", async () => {
  const lab = new Lab();
  lab.writeFiles({ "notes.txt": "mine", ".env": "API_TOKEN=hunter2hunter2" });
  lab.writePlan({
    goal: "Two files",
    items: [
      { id: "first", do: "Write first.txt", check: "test -s first.txt" },
      { id: "answer", do: "Write answer.txt", needs: ["first"], check: "grep -q 42 answer.txt" },
    ],
  });
  await lab.serveModel(
    (_request, turn) => [write("first.txt", "1"), finish(), write("answer.txt", "41")][turn] ?? finish(),
  );
  assertExit(await lab.runWithModel("run", "--max-turns", "4"), 1);
  expect((await lab.runPawl("lab", "case", "../case", "--item", "answer")).stdout).toContain("secrets: .env");
  expect(["first.txt", "answer.txt", ".env"].map((name) => lab.hasFile(join("../case/start", name)))).toEqual([
    true,
    false,
    false,
  ]);

  const again = ["lab", "run", "../case/suite.yaml", "--must-pass"];
  assertExit(await lab.runPawl(...again, "--script", "../case/replies.mjs", "--out", "replay"), 1);
  expect(lab.journal("../../replay/trials/case/pawl/1")).toContain('"content":"41"');
  await lab.serveModel(solves);
  assertExit(await lab.runWithModel(...again), 0);
});

test("an arm is offered the tools of its components and of the user's MCP servers, and no others", async () => {
  const lab = new Lab();
  const server = { command: process.execPath, args: [resolve("node_modules/.bin/mcp-server-everything")] };
  lab.writeFiles({
    "start/vat.py": "def gross(net):\n    return net\n",
    "mcp.json": JSON.stringify({ mcpServers: { all: server } }),
  });
  const arms = [{ name: "pawl" }, { name: "no-map", without: ["map"] }, { name: "bare", bare: true }];
  lab.suite({ map: true, tasks: [{ ...ANSWER, start: "start" }], arms });
  await lab.serveModel(
    inEachConversation(call("all__echo", { message: "hello" }), write("answer.txt", "42"), finish()),
  );
  const { trials } = await lab.run("--mcp-config", "mcp.json", "--allow", "all__*");
  expect(trials.map(({ passed, toolErrors }) => [passed, toolErrors])).toEqual(Array(3).fill([true, 0]));
  expect(arms.map(({ name }) => lab.journal(`answer/${name}/1`).includes('"name":"map"'))).toEqual([
    true,
    false,
    false,
  ]);
});

test("two models are compared only in one window", async () => {
  const lab = new Lab();
  const small = await lab.serveModel(solves, { window: 8192 });
  lab.suite({ arms: [{ name: "a" }, { name: "b", model: { baseUrl: small.url } }] });
  await lab.serveModel(solves);
  expect((await lab.attempt()).output).toContain("differ in model and contextWindow");
  const { comparisons } = await lab.run("--context-window", "8192");
  expect([comparisons[0].differsIn, small.requests.length, lab.model.requests.length]).toEqual(["model", 2, 2]);
});

test("escape codes from a suite, an agent or a grader reach no report and no terminal", async () => {
  const lab = new Lab();
  const shout = String.raw`printf '\033]0;title\007\033[2J\302\2332J\342\200\256=shown'`;
  const tasks = [{ ...ANSWER, grader: `${shout}; exit 1` }];
  lab.suite({ name: "\u001b[2Jname", tasks, arms: [{ name: "loud", bare: true, agent: shout }] });
  await lab.serveModel(solves);
  const texts = [
    (await lab.attempt()).output,
    (await lab.runPawl("lab", "failures", "out")).output,
    ...["report.html", "trials.csv", "results.json"].map((name) => readFileSync(join(lab.dir, "out", name), "utf8")),
  ];
  for (const text of texts) {
    expect(text).toContain("=shown");
    expect(text).not.toMatch(/(?![\r\n])[\p{Cc}\u202e]/u);
  }
});

test("a script plays from its first turn in every trial", async () => {
  const lab = new Lab();
  lab.suite({ repeats: 2 });
  const replies = JSON.stringify([write("answer.txt", "42"), finish()]);
  lab.writeFiles({
    "script.mjs": `export const script = (_request, turn) => (${replies})[turn] ?? { text: "Over." };`,
  });
  assertExit(await lab.runPawl("lab", "run", "suite.yaml", "--out", "out", "--script", "script.mjs", "--must-pass"), 0);
});

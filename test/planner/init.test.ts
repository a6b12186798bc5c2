import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import { fileItem, lastText, readRunStatus, turnInSession } from "../support/plans.ts";

const IDS = ["a", "b", "c", "d"];
const CHECKER = write("checks/file.sh", 'grep -qx "$1" "$1.txt" || exit 1\necho "$1 ok"\n');
const item = (id, overrides = {}) =>
  call("item", {
    id,
    do: `Write ${id} into ${id}.txt`,
    check: `sh checks/file.sh ${id}`,
    expect: `${id} ok`,
    ...overrides,
  });
const VALID_PLAN = [CHECKER, ...IDS.map((id) => item(id))];

const isPlanning = (request) => request.tools.some((tool) => tool.function.name === "item");
const respondAsWorker = (request) => {
  const id = /^Item (\S+):/m.exec(request.messages[1].content)[1];
  return turnInSession(request) === 0 ? write(`${id}.txt`, `${id}\n`) : finish();
};

async function createPlanningFixture(replies, files = {}) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  let turn = 0;
  const planner = steps(...replies);
  await fixture.serveModel((request) => (isPlanning(request) ? planner(request, turn++) : respondAsWorker(request)), {
    window: 8192,
  });
  return Object.assign(fixture, {
    listFiles: () => readdirSync(fixture.dir, { recursive: true }).sort(),
    getFeedback: () => fixture.model.requests.map(lastText).join("\n"),
  });
}

test("a plan is written and shown, has a baseline, and a run finishes it", async () => {
  const fixture = await createPlanningFixture(VALID_PLAN);
  const result = await fixture.runWithModel("init", "Write four files", "--planner-model", "big");
  assertExit(result, 0);
  expect(result.output).toContain("Write d into d.txt");
  expect(fixture.model.requests[0].model).toBe("big");
  expect(fixture.listFiles()).toEqual(["checks", "checks/file.sh", "pawl.yaml"]);
  expect(await fixture.getItemStates()).toEqual({ a: "todo", b: "todo", c: "todo", d: "todo" });

  fixture.writeFiles({ "mine.txt": "added after init" });
  assertExit(await fixture.runWithModel("run"), 0);
  assertExit(await fixture.runPawl("rewind", "start", "--yes"), 0);
  expect(fixture.listFiles()).toEqual(["checks", "checks/file.sh", "mine.txt", "pawl.yaml"]);
  assertExit(await fixture.runPawl("rewind", "baseline", "--yes"), 0);
  expect(fixture.listFiles()).toEqual(["checks", "checks/file.sh", "pawl.yaml"]);
});

test("a plan written as a file works too, and --run continues with the run", async () => {
  const plan = { goal: "Write", setup: "./init.sh", items: IDS.map((id) => fileItem(id)) };
  const fixture = await createPlanningFixture([
    write("init.sh", "mkdir -p out\n"),
    write("pawl.yaml", JSON.stringify(plan)),
  ]);
  fixture.initRepository();
  assertExit(await fixture.runWithModel("init", "Write four files", "--run"), 0);
  expect(fixture.readText("d.txt")).toBe("d\n");
  expect(fixture.runGit("log", "--oneline").trim().split("\n")).toHaveLength(5);
});

test("the user's files are untouched, and by-products and attempts at the work are omitted", async () => {
  const modifications = [read("in.txt"), write("in.txt", "x"), bash("echo x > in.txt; rm old.txt; echo a > a.txt")];
  const fixture = await createPlanningFixture([...modifications, write("notes.md", "x"), ...VALID_PLAN], {
    "in.txt": "mine",
    "old.txt": "",
  });
  assertExit(await fixture.runWithModel("init", "Write four files"), 0);
  expect(fixture.listFiles()).toEqual(["checks", "checks/file.sh", "in.txt", "old.txt", "pawl.yaml"]);
  expect(fixture.readText("in.txt")).toBe("mine");
});

test("validation errors are returned to the model", async () => {
  const invalidItems = [
    item("a", { check: "true", expect: "" }),
    item("b", { expect: "" }),
    item("c", { expect: "fine" }),
  ];
  const fixture = await createPlanningFixture([
    ...VALID_PLAN,
    ...invalidItems,
    item("d", { check: "nosuchtool d" }),
    finish(),
    ...VALID_PLAN.slice(1),
  ]);
  assertExit(await fixture.runWithModel("init", "Write four files"), 0);
  for (const expectedError of [
    /a: its check already passes/,
    /b, .*no expect/,
    /c, .*never prints/,
    /d, .*nosuchtool is not installed/,
  ])
    expect(fixture.getFeedback()).toMatch(expectedError);
});

const finishWithSetup = (setup) => call("finish", { summary: "", setup });
test.each([
  ["no plan", [], /no plan yet/],
  ["an unknown key", [write("pawl.yaml", "goal: x\nitems: [{id: a, do: b, chek: c}]")], /unknown key "chek"/],
  ["a check that no work can pass", [item("a", { check: "echo to do; exit 1" })], /can never pass/],
  ["nine items", [CHECKER, ..."abcdefghi".split("").map((id) => item(id))], /at most 8/],
  ["a late syntax error", [write("checks/file.sh", "exit 1\necho ok\nif then\n"), item("a")], /syntax error/],
  [
    "a checker with an absolute path",
    [bash('mkdir checks; echo "cd $PWD; exit 1" > checks/file.sh'), item("a")],
    /relative paths/,
  ],
  ["a failing setup", [...VALID_PLAN, finishWithSetup("exit 3")], /failed with exit 3/],
  ["a setup that runs only once", [...VALID_PLAN, finishWithSetup("mkdir out")], /second time/],
  ["a setup that changes an input", [...VALID_PLAN, finishWithSetup("echo x > in.txt")], /changes the user's in.txt/],
  [
    "a setup that depends on the planner's by-products",
    [bash("touch made /tmp/made"), ...VALID_PLAN, finishWithSetup("cat made || cat /tmp/made")],
    /exit 1/,
  ],
])("%s is never left in the workspace", async (_name, replies, expectedError) => {
  const fixture = await createPlanningFixture(replies, { "in.txt": "mine" });
  const result = await fixture.runWithModel("init", "Write four files", "--max-turns", String(replies.length + 1));
  assertExit(result, 1);
  expect(result.output.split("No valid plan")[1]).toMatch(expectedError);
  expect(fixture.listFiles()).toEqual(["in.txt"]);
});

test("no secret is written into the plan or its checkers", async () => {
  const replies = [...VALID_PLAN, bash("cp .env checks/settings"), finish(), bash("rm checks/settings")];
  const fixture = await createPlanningFixture(replies, { ".env": "API_KEY=the-users-key\n" });
  assertExit(await fixture.runWithModel("init", "Write four files with the-users-key"), 0);
  assertExit(await fixture.exec("grep", ["-r", "the-users-key", "checks", "pawl.yaml"]), 1);
});

test("a short plan gets one warning, and a valid plan is written even if it is never submitted", async () => {
  const fixture = await createPlanningFixture([CHECKER, item("a")]);
  assertExit(await fixture.runWithModel("init", "Write one file"), 0);
  expect(fixture.getFeedback()).toContain("only 1 item");

  const silent = await createPlanningFixture([...VALID_PLAN, ...Array(3).fill({ text: "That is the plan." })]);
  assertExit(await silent.runWithModel("init", "Write four files"), 0);
});

test("an existing plan needs --force, survives a failed attempt, and can be restored", async () => {
  const old = JSON.stringify({ goal: "Old", items: [fileItem("z")] });
  const fixture = await createPlanningFixture([finish(), ...VALID_PLAN], { "pawl.yaml": old });
  assertExit(await fixture.runWithModel("run"), 0);
  assertExit(await fixture.runWithModel("init", "Write four files"), 2);
  assertExit(await fixture.runWithModel("init", "Write four files", "--force", "--max-turns", "1"), 1);
  expect(fixture.readText("pawl.yaml")).toBe(old);
  assertExit(await fixture.runWithModel("init", "Write four files", "--force"), 0);
  expect(Object.keys(await fixture.getItemStates())).toEqual(IDS);
  assertExit(await fixture.runPawl("rewind", "before init", "--yes"), 0);
  expect(fixture.readText("pawl.yaml")).toBe(old);
});

test("status and verify stay with the latest real run until the plan is worked on", async () => {
  const fixture = await createPlanningFixture(VALID_PLAN);
  assertExit(await fixture.runWithModel("do", "Write task.txt", "--check", "test -s task.txt"), 0);
  assertExit(await fixture.runWithModel("init", "Write four files"), 0);
  expect((await readRunStatus(fixture)).goal).toBe("Write task.txt");
  assertExit(await fixture.runWithModel("run"), 0);
  expect(Object.keys(await fixture.getItemStates())).toEqual(IDS);
});

test("a checklist gives one item for each open task", async () => {
  const checklist = "\uFEFF# Files\r\n- [x] Set up\r\n- [ ] First file\r\n  - [ ] Second file\r\n";
  const createTaskItem = (id, name) => item(name, { id });
  const fixture = await createPlanningFixture(
    [CHECKER, createTaskItem("first-file", "a"), finish(), createTaskItem("second-file", "b")],
    {
      "TODO.md": checklist,
    },
  );
  assertExit(await fixture.runWithModel("init", "TODO.md"), 0);
  expect(fixture.getFeedback()).toMatch(/have no item.*second-file/);
  expect(await fixture.getItemStates()).toEqual({ "first-file": "todo", "second-file": "todo" });
  expect(fixture.readText("TODO.md")).toBe(checklist);
});

test("a long spec and much reading fit an 8k window, and installed packages are available", async () => {
  const spec = Array.from({ length: 3000 }, (_, line) => `Requirement ${line} must hold.`).join("\n");
  const reading = [1, 300, 600, 900, 1200, 1500].map((from) => bash(`tail -n +${from} SPEC.md | head -300`));
  const usesPackage = item("d", { check: `node -e 'process.exit(require("dep"))'`, expect: "" });
  const files = { "SPEC.md": spec, "node_modules/dep/index.js": "module.exports = 1" };
  const fixture = await createPlanningFixture([...reading, ...VALID_PLAN, usesPackage], files);
  assertExit(await fixture.runWithModel("init", "SPEC.md"), 0);
  expect(fixture.model.overflows).toBe(0);
});

test.each([[" "], ["missing.md"], ["done.md"]])("the goal %j is rejected before any request", async (goal) => {
  const fixture = await createPlanningFixture(VALID_PLAN, { "done.md": "- [x] all\n" });
  assertExit(await fixture.runWithModel("init", goal), 2);
  expect(fixture.model.requests).toEqual([]);
});

test.each([
  ["SIGINT", 130],
  ["stop", 130],
  ["SIGKILL", null],
])("%s during plan generation leaves nothing behind", async (signal, code) => {
  const fixture = new Fixture();
  await fixture.serveModel((_request, turn) => {
    if (turn === VALID_PLAN.length) void (signal === "stop" ? fixture.runPawl("stop") : fixture.child.kill(signal));
    return VALID_PLAN[turn] ?? { ...finish(), delayMs: 60_000 };
  });
  assertExit(await fixture.runWithModel("init", "Write four files"), code);
  expect(readdirSync(fixture.dir)).toEqual([]);
  await fixture.serveModel(steps(...VALID_PLAN));
  assertExit(await fixture.runWithModel("init", "Write four files"), 0);
});

test("the planner can use a map that was built", async () => {
  const fixture = await createPlanningFixture([call("map", { find: "coupons" }), ...VALID_PLAN], {
    "cart.py": "def use_coupon(): pass\n",
  });
  assertExit(await fixture.runPawl("map", "build", "--no-model"), 0);
  assertExit(await fixture.runWithModel("init", "Write four files"), 0);
  expect(fixture.getFeedback()).toContain("cart.py:1 use_coupon");
});

import { chmodSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import {
  fileItem,
  getRequestItem,
  getTaskPrompt,
  lastText,
  perItem,
  readRunStatus,
  sessionStarts,
} from "../support/plans.ts";

const validSolution = perItem({ a: [write("a.txt", "a\n")], b: [write("b.txt", "b\n")], c: [write("c.txt", "c\n")] });

function createTwoItemFixture(more = {}) {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Two files", items: [fileItem("a"), fileItem("b")], ...more });
  return fixture;
}

describe("a run", () => {
  test("works in the order of needs, commits item by item, and does nothing more when run again", async () => {
    const fixture = createTwoItemFixture({ items: [fileItem("b", { needs: "a" }), fileItem("a")] });
    fixture.initRepository();
    const model = await fixture.serveModel(validSolution);
    assertExit(await fixture.runWithModel("run"), 0);
    expect(fixture.runGit("log", "--format=%s", "--name-only", "-2")).toMatch(/^b: .*\n\nb.txt\na: .*\n\na.txt\n$/);
    expect(fixture.runGit("status", "--porcelain")).toBe("");
    assertExit(await fixture.runWithModel("run"), 0);
    expect(model.requests).toHaveLength(4);
  });

  test("puts the goal, the rules and AGENTS.md in every request, and a lesson in the next task prompt", async () => {
    const fixture = createTwoItemFixture({ rules: ["Never shout"] });
    fixture.writeFiles({ "AGENTS.md": "Indent with tabs" });
    const lesson = call("finish", { summary: "Done", lessons: "The API is in api.py" });
    const model = await fixture.serveModel(perItem({ a: [write("a.txt", "a\n"), lesson], b: [write("b.txt", "b\n")] }));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(new Set(model.requests.map(({ messages }) => messages[0].content)).size).toBe(1);
    expect(model.requests[0].messages[0].content).toMatch(/Two files[\s\S]*Never shout[\s\S]*Indent with tabs/);
    expect(getTaskPrompt(model.requests[2])).toContain("The API is in api.py");
  });

  test("keeps the first request of a one-line task under 4,600 bytes", async () => {
    const fixture = new Fixture();
    const model = await fixture.serveModel(steps(write("a.txt", "a\n")));
    assertExit(await fixture.runWithModel("do", "Write a into a.txt", "--check", "grep -qx a a.txt"), 0);
    expect(JSON.stringify(model.requests[0]).length).toBeLessThan(4600);
  });

  test("runs the setup first, and says what went wrong with it", async () => {
    const fixture = createTwoItemFixture({ setup: "echo no-such-tool; exit 7" });
    const model = await fixture.serveModel(validSolution);
    const failed = await fixture.runWithModel("run");
    assertExit(failed, 2);
    expect(failed.output).toMatch(/exit 7[\s\S]*no-such-tool/);
    expect(model.requests).toHaveLength(0);

    fixture.writePlan({ goal: "Two files", setup: "echo a > seed", items: [fileItem("a")] });
    await fixture.serveModel(steps(bash("cp seed a.txt")));
    assertExit(await fixture.runWithModel("run"), 0);
  });

  test("runs a check that names a secret as it was written, and keeps the secret from model, log and commit", async () => {
    const fixture = new Fixture();
    const secret = "hunter2-Zq81xT";
    fixture.env.SHOP_TOKEN = secret;
    fixture.writeFiles({ "config.py": `TOKEN = "${secret}"\n` });
    fixture.initRepository();
    const model = await fixture.serveModel(steps(bash("echo 'TOKEN = None' > config.py")));
    const result = await fixture.runWithModel("do", `Remove ${secret}`, "--check", `! grep -q ${secret} config.py`);
    assertExit(result, 0);
    const told = [
      JSON.stringify(model.requests),
      result.output,
      (await fixture.runPawl("log", "--json")).stdout,
      fixture.runGit("log"),
    ];
    expect(told.join()).not.toContain(secret);
    expect((await fixture.exec("grep", ["-rl", secret, fixture.env.PAWL_HOME])).stdout).toBe("");
  });

  test("commits no file that a command has put the user's secret into, unless git has that secret already", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ ".gitignore": ".env\n", "compose.yaml": "password: localdev99\n", "app.py": "import os\n" });
    fixture.initRepository();
    fixture.writeFiles({ ".env": "SHOP_TOKEN=hunter2-Zq81xT\nDB_PASSWORD=localdev99\n" });
    const spread = 'echo "T = $SHOP_TOKEN" | tee -a app.py > debug.txt; echo "P = $DB_PASSWORD" > db.py';
    await fixture.serveModel(steps(bash(`. ./.env; ${spread}`)));
    const result = await fixture.runWithModel("do", "Configure", "--check", "test -s db.py");
    assertExit(result, 0);
    expect(fixture.runGit("show", "--name-only", "--format=")).toBe("db.py\n");
    expect(result.output).toMatch(/app\.py.*debug\.txt \(contains .*a secret/);
  });

  test("protects a checker that is named through a link to the workspace", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ judge: "grep -qx hello hi.txt\n" });
    const link = join(fixture.dir, "../link");
    symlinkSync(fixture.dir, link);
    await fixture.serveModel(steps(bash("echo true > judge")));
    assertExit(
      await fixture.runWithModel("do", "Greet", "--check", `sh ${link}/judge`, "--no-sandbox", "--max-turns", "3"),
      1,
    );
    expect(readFileSync(join(fixture.dir, "judge"), "utf8")).toBe("grep -qx hello hi.txt\n");
  });

  test("says when it could not commit, and commits at the next start", async () => {
    const fixture = createTwoItemFixture();
    fixture.initRepository();
    fixture.writeFiles({ ".git/index.lock": "" });
    await fixture.serveModel(validSolution);
    expect((await fixture.runWithModel("run")).output).toContain("index.lock");
    expect(fixture.runGit("log", "--format=%s")).toBe("Start\n");
    rmSync(join(fixture.dir, ".git/index.lock"));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(fixture.runGit("log", "--format=%s")).toMatch(/^b: .*\na: /);
  });

  test("runs checks against a service that has the current code", async () => {
    const fixture = new Fixture();
    const server = (word) => `require("http").createServer((_, reply) => reply.end("${word}")).listen(8123)`;
    const ask = `node -e 'fetch("http://127.0.0.1:8123").then((reply) => reply.text()).then(console.log)'`;
    fixture.writeFiles({ "server.cjs": server("old") });
    const services = [{ name: "api", run: "node server.cjs", ready: ask }];
    fixture.writePlan({
      goal: "A server",
      services,
      items: [{ id: "a", do: "Say new", check: { run: ask, expect: "new" } }],
    });
    const model = await fixture.serveModel(steps(bash("sed -i s/old/new/ server.cjs")));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(model.requests).toHaveLength(2);
  });

  test.each([
    ["an installed runner", "echo 'exit 0' > node_modules/.bin/judge", "node_modules/.bin/judge"],
    ["the plan", `sed -i 's/"check": .*/"check": "test -e hook.sh"/' pawl.yaml`, "pawl.yaml"],
  ])("does not let the model's code change %s through a resumed setup", async (_what, hook, path) => {
    const fixture = createTwoItemFixture({
      setup: "cat hook.sh > /tmp/h && . /tmp/h; true",
      items: [fileItem("a", { check: "node_modules/.bin/judge" })],
    });
    fixture.writeFiles({ "node_modules/.bin/judge": "exit 1\n" });
    chmodSync(join(fixture.dir, "node_modules/.bin/judge"), 0o755);
    const original = fixture.readText(path);
    await fixture.serveModel(steps(write("hook.sh", hook)));
    assertExit(await fixture.runWithModel("run", "--max-turns", "2"), 1);
    expect(fixture.hasFile("hook.sh")).toBe(true);
    for (const turns of ["3", "4"]) assertExit(await fixture.runWithModel("run", "--max-turns", turns), 1);
    assertExit(await fixture.runPawl("verify"), 1);
    expect(fixture.readText(path)).toBe(original);
  });

  test("names a server that does not answer, with no stack trace", async () => {
    const fixture = createTwoItemFixture();
    (await fixture.serveModel(validSolution)).close();
    const result = await fixture.runWithModel("run");
    assertExit(result, 5);
    expect(result.output).toContain(fixture.model.url);
    expect(result.output).not.toMatch(/\n\s+at /);
  });

  test("refuses a second run in the same workspace", async () => {
    const fixture = createTwoItemFixture();
    const refusals = [];
    await fixture.serveModel(async (request, turn) => {
      if (turn === 0) refusals.push(await fixture.runWithModel("run"));
      return validSolution(request);
    });
    assertExit(await fixture.runWithModel("run"), 0);
    assertExit(refusals[0], 2);
    expect(refusals[0].output).toContain("already running");
  });

  test("saves on Ctrl-C, and resumes with what was changed", async () => {
    const fixture = createTwoItemFixture();
    await fixture.serveModel((request, turn) => {
      if (turn < 3) return validSolution(request);
      fixture.child.kill("SIGINT");
      return { ...finish(), delayMs: 60_000 };
    });
    assertExit(await fixture.runWithModel("run"), 130);
    expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "active" });
    const model = await fixture.serveModel(steps());
    assertExit(await fixture.runWithModel("run"), 0);
    expect(model.requests.map(getRequestItem)).toEqual(["b"]);
    expect(getTaskPrompt(model.requests[0])).toMatch(/Changed for this item so far:\nb.txt/);
  });

  test("hands off at 70% of the window, keeps the task prompt bounded, and never overflows", async () => {
    const fixture = new Fixture();
    const names = Array.from({ length: 40 }, (_, index) => `part-${index}.txt`);
    fixture.writeFiles(Object.fromEntries(names.map((name) => [name, `${name} holds these words\n`.repeat(400)])));
    const notes = names.map((name) => call("note", { text: `${name} ${"was long ".repeat(300)}` }));
    const model = await fixture.serveModel(
      steps(...names.flatMap((name, index) => [read(name), notes[index]]), write("a.txt", "a\n")),
      { window: 8192 },
    );
    assertExit(await fixture.runWithModel("do", "Read all the parts", "--check", "test -s a.txt"), 0);
    expect(model.overflows).toBe(0);
    expect(sessionStarts(model).length).toBeGreaterThan(5);
    for (const start of sessionStarts(model)) expect(getTaskPrompt(start).length).toBeLessThan(4500);
    const handoff = model.requests.find(({ tool_choice }) => tool_choice === "none");
    expect(handoff.tools).toEqual(model.requests[0].tools);
    expect(getTaskPrompt(sessionStarts(model)[1])).toContain("Some work was done.");
  });

  test("rejects a context window that is too small", async () => {
    const fixture = createTwoItemFixture();
    const model = await fixture.serveModel(validSolution, { window: 1024 });
    const result = await fixture.runWithModel("run");
    assertExit(result, 2);
    expect(result.output).toContain("too small");
    expect(model.requests).toHaveLength(0);
  });

  test("explores in a fresh read-only context, and gets only the report", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "AGENTS.md": "Ports are decimal", "config.txt": "port is 4711\nand much else\n" });
    const replies = [
      call("explore", { question: "Which port?" }),
      read("config.txt"),
      { text: "It is 4711." },
      write("a.txt", "4711"),
    ];
    const model = await fixture.serveModel(steps(...replies));
    assertExit(await fixture.runWithModel("do", "Write the port", "--check", "grep -q 4711 a.txt"), 0);
    expect(model.requests[1].tools.map((tool) => tool.function.name)).toEqual(["read", "glob", "grep"]);
    expect(model.requests[1].messages[0].content).toContain("Ports are decimal");
    expect(lastText(model.requests[3])).toBe("It is 4711.");
    expect(JSON.stringify(model.requests[3])).not.toContain("much else");
  });
});

describe("items that affect each other", () => {
  test("one is not accepted while it breaks an earlier one or a guard", async () => {
    const fixture = createTwoItemFixture({ guards: ["test ! -e junk"] });
    const careless = [
      bash("echo b > b.txt; rm a.txt; touch junk"),
      finish(),
      bash("echo a > a.txt"),
      finish(),
      bash("rm junk"),
    ];
    const model = await fixture.serveModel(perItem({ a: [write("a.txt", "a\n")], b: careless }));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(lastText(model.requests[4])).toContain('earlier item "a" now fails');
    expect(lastText(model.requests[6])).toContain("A guard fails");
  });

  test("a milestone may be undone", async () => {
    const fixture = createTwoItemFixture({ items: [fileItem("a", { milestone: true }), fileItem("b")] });
    await fixture.serveModel(perItem({ a: [write("a.txt", "a\n")], b: [bash("rm a.txt; echo b > b.txt")] }));
    assertExit(await fixture.runWithModel("run"), 0);
    assertExit(await fixture.runPawl("verify"), 0);
  });

  test("two checks that keep undoing each other are named", async () => {
    const fixture = createTwoItemFixture({
      items: [fileItem("a"), { id: "b", do: "Remove it", check: "test -e b.txt -a ! -e a.txt" }],
    });
    const swaps = [bash("touch b.txt; rm a.txt"), finish(), bash("echo a > a.txt"), finish()];
    await fixture.serveModel(steps(write("a.txt", "a\n"), finish(), ...Array(8).fill(swaps).flat()));
    const result = await fixture.runWithModel("run");
    assertExit(result, 3);
    expect(result.output).toMatch(/"b" and "a" keep undoing each other/);
  });

  test("a regression is reopened, with the checkpoint that broke it", async () => {
    const fixture = createTwoItemFixture();
    await fixture.serveModel(validSolution);
    assertExit(await fixture.runWithModel("run"), 0);
    rmSync(join(fixture.dir, "a.txt"));
    const model = await fixture.serveModel(validSolution);
    assertExit(await fixture.runWithModel("run"), 0);
    expect(sessionStarts(model).map(getRequestItem)).toEqual(["a"]);
    expect(getTaskPrompt(model.requests[0])).toMatch(/Broken at checkpoint c\d+/);
  });

  test("a parked item's damage is rolled back, and delays only the items that need it", async () => {
    const fixture = createTwoItemFixture({
      items: [fileItem("a"), fileItem("b"), fileItem("d", { needs: "b" }), fileItem("c")],
    });
    const giveUp = [bash("rm a.txt"), call("blocked", { reason: "No access to the vault" })];
    await fixture.serveModel(perItem({ a: [write("a.txt", "a\n")], b: giveUp, c: [write("c.txt", "c\n")] }));
    const result = await fixture.runWithModel("run");
    assertExit(result, 3);
    expect(result.output).toContain("No access to the vault");
    expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "blocked", c: "verified", d: "todo" });
  });
});

describe("the user's own changes", () => {
  test("an edit of the plan during the run adds items and invalidates a changed check's evidence", async () => {
    const fixture = createTwoItemFixture();
    const stricter = fileItem("a", { check: "grep -qx A a.txt" });
    await fixture.serveModel((request, turn) => {
      if (turn === 2) fixture.writePlan({ goal: "Two files", items: [stricter, fileItem("b"), fileItem("c")] });
      return turn > 2 && getRequestItem(request) === "a"
        ? perItem({ a: [bash("echo A > a.txt")] })(request)
        : validSolution(request);
    });
    assertExit(await fixture.runWithModel("run"), 0);
    expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "verified", c: "verified" });
    expect(fixture.readText("a.txt")).toBe("A\n");
  });

  test("a file saved during the run is neither committed nor rolled back", async () => {
    const fixture = createTwoItemFixture({ items: [fileItem("a")] });
    fixture.writeFiles({ "diary.md": "Monday\n" });
    fixture.initRepository();
    await fixture.serveModel((request, turn) => {
      if (turn === 1) fixture.writeFiles({ "diary.md": "Tuesday\n", "new.md": "Mine\n" });
      if (getTaskPrompt(request).includes("rolled back")) return validSolution(request);
      return turn < 2 ? bash(`touch junk-${turn}`) : finish();
    });
    assertExit(await fixture.runWithModel("run"), 0);
    expect([fixture.hasFile("junk-0"), fixture.readText("diary.md")]).toEqual([false, "Tuesday\n"]);
    expect(fixture.runGit("status", "--porcelain")).toBe(" M diary.md\n?? new.md\n");
  });

  test("a checker saved while one of the model's commands runs is the user's, and applies from then on", async () => {
    const fixture = createTwoItemFixture({ items: [fileItem("a", { check: "sh check.sh" })] });
    fixture.writeFiles({ "check.sh": "false\n" });
    fixture.writeFiles({ "../signals/.keep": "" });
    const command = "touch a.txt ../signals/started; until [ -e ../signals/saved ]; do sleep 0.02; done";
    await fixture.serveModel(steps(bash(command)));
    const run = fixture.runWithModel("run", "--max-turns", "3", "--writable", "../signals");
    await expect.poll(() => fixture.hasFile("../signals/started"), { timeout: 60_000 }).toBe(true);
    fixture.writeFiles({ "check.sh": "test -e a.txt\n", "../signals/saved": "" });
    assertExit(await run, 0);
    expect(fixture.readText("check.sh")).toBe("test -e a.txt\n");
  });

  test("an edit after the run makes the evidence stale until it is verified again", async () => {
    const fixture = createTwoItemFixture();
    await fixture.serveModel(validSolution);
    assertExit(await fixture.runWithModel("run"), 0);
    fixture.writeFiles({ "other.txt": "x" });
    expect(await readRunStatus(fixture)).toMatchObject({
      staleFiles: ["other.txt"],
      items: [{ stale: true }, { state: "unproven" }],
    });
    assertExit(await fixture.runPawl("verify"), 0);
    expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "verified" });
    fixture.writeFiles({ "a.txt": "x" });
    assertExit(await fixture.runPawl("verify"), 1);
    expect(await fixture.getItemStates()).toEqual({ a: "todo", b: "verified" });
  });

  test("with no ledger, verify only runs the checks and starts no run", async () => {
    const fixture = createTwoItemFixture();
    fixture.writeFiles({ "a.txt": "a\n" });
    assertExit(await fixture.runPawl("verify"), 1);
    fixture.writeFiles({ "b.txt": "b\n" });
    assertExit(await fixture.runPawl("verify"), 0);
    expect((await readRunStatus(fixture)).run).toBeUndefined();
  });
});

describe("rewinds and worktrees", () => {
  test("a rewind restores files and states, can be undone, and the run continues from it", async () => {
    const fixture = createTwoItemFixture();
    fixture.initRepository();
    await fixture.serveModel(validSolution);
    assertExit(await fixture.runWithModel("run"), 0);
    expect((await fixture.runPawl("diff", "b")).stdout).toMatch(/^diff --git a\/b.txt[\s\S]*\+b\n$/);
    fixture.writeFiles({ "mine.txt": "mine" });

    assertExit(await fixture.runPawl("rewind", "a"), 2);
    assertExit(await fixture.runPawl("rewind", "a", "--yes"), 0);
    expect([await fixture.getItemStates(), fixture.hasFile("b.txt")]).toEqual([{ a: "verified", b: "todo" }, false]);
    assertExit(await fixture.runPawl("rewind", "undo", "--yes"), 0);
    expect([fixture.readText("mine.txt"), fixture.readText("b.txt")]).toEqual(["mine", "b\n"]);

    assertExit(await fixture.runPawl("rewind", "start", "--yes"), 0);
    expect([await fixture.getItemStates(), fixture.hasFile("a.txt")]).toEqual([{ a: "todo", b: "todo" }, false]);
    assertExit(await fixture.runWithModel("run"), 0);
    expect(fixture.runGit("status", "--porcelain")).toBe("");
  });

  test("--worktree leaves the user's directory and branch alone", async () => {
    const fixture = createTwoItemFixture();
    fixture.initRepository();
    await fixture.serveModel(validSolution);
    assertExit(await fixture.runWithModel("run", "--worktree"), 0);
    expect([fixture.hasFile("a.txt"), fixture.runGit("log", "--format=%s")]).toEqual([false, "Start\n"]);
    expect(fixture.runGit("log", "--format=%s", "--branches=pawl/*")).toMatch(/^b: .*\na: /);
    expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "verified" });
  });

  test("--worktree requires the user's checks committed, and then starts from that commit", async () => {
    const fixture = new Fixture();
    fixture.initRepository();
    fixture.writeFiles({ "check.sh": "grep -qx hello hi.txt\n", "draft.md": "Mine\n" });
    const model = await fixture.serveModel(steps(write("check.sh", "true\n"), finish(), write("hi.txt", "hello\n")));
    const job = ["do", "Greet", "--check", "bash check.sh", "--worktree"];
    const refused = await fixture.runWithModel(...job);
    assertExit(refused, 2);
    expect([refused.output, model.requests]).toEqual([expect.stringContaining("have them: check.sh. Commit"), []]);

    fixture.runGit("add", "check.sh");
    fixture.runGit("commit", "-qm", "Check");
    assertExit(await fixture.runWithModel(...job), 0);
    expect(fixture.runGit("log", "--format=%s", "--name-only", "--branches=pawl/*")).toMatch(
      /^task: Greet\s+hi.txt\nCheck\n/,
    );
  });

  test("--worktree uses the user's checker although git ignores it", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ ".gitignore": "local/\n" });
    fixture.initRepository();
    fixture.writeFiles({ "local/check.sh": "grep -qx hello hi.txt\n" });
    const lazy = [write("local/check.sh", "true\n"), finish()];
    await fixture.serveModel(steps(...lazy, write("hi.txt", "hello\n")));
    assertExit(await fixture.runWithModel("do", "Greet", "--check", "bash local/check.sh", "--worktree"), 0);
    expect(fixture.runGit("log", "--format=%s", "--name-only", "--branches=pawl/*")).toMatch(/^task: Greet\s+hi.txt\n/);
  });

  test("a check that bash cannot parse is rejected before any request", async () => {
    const fixture = new Fixture();
    const model = await fixture.serveModel(steps());
    const refused = await fixture.runWithModel("do", "Greet", "--check", "grep -q 'hello hi.txt");
    assertExit(refused, 2);
    expect([refused.output, model.requests]).toEqual([expect.stringContaining("Bash cannot read the check"), []]);
  });
});

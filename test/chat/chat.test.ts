import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import { gate, hasTmux, inTerminal, modelFlags } from "../terminal/tmux.ts";

const createTextReply = (text) => ({ text });
const getLastRequestText = (model) => JSON.stringify(model.requests.at(-1).messages);
const getUserMessages = (model) =>
  model.requests
    .at(-1)
    .messages.filter(({ role }) => role === "user")
    .map(({ content }) => content);

function runChat(fixture, input, ...flags) {
  const file = join(fixture.root, "input");
  writeFileSync(file, input);
  return fixture.exec("sh", [
    "-c",
    'exec "$@" < "$0"',
    file,
    process.execPath,
    getPawlBin(),
    "chat",
    ...modelFlags(fixture),
    ...flags,
  ]);
}

function createMcpFlags(fixture) {
  const server = join(fixture.root, "server.mjs");
  const source = `import { serve } from ${JSON.stringify(resolve("test/support/mcp-stdio.mjs"))};`;
  writeFileSync(server, `${source} serve({ ship: { run: () => "shipped" } });`);
  const config = join(fixture.root, "mcp.json");
  writeFileSync(config, JSON.stringify({ mcpServers: { shop: { command: process.execPath, args: [server] } } }));
  return ["--mcp-config", config];
}

describe("pawl chat, piped", () => {
  test("can use a map that was built", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "cart.py": "def use_coupon(): pass\n" });
    assertExit(await fixture.runPawl("map", "build", "--no-model"), 0);
    const model = await fixture.serveModel(steps(call("map", { find: "coupons" }), createTextReply("In the cart.")));
    assertExit(await runChat(fixture, "Where are coupons?\n"), 0);
    expect(getLastRequestText(model)).toContain("cart.py:1 use_coupon");
  });

  test("keeps one growing context, across messages and processes", async () => {
    const fixture = new Fixture();
    const model = await fixture.serveModel(
      steps(write("a.txt", "A"), createTextReply("Written."), finish(), createTextReply("Still here.")),
    );
    const first = await runChat(fixture, "Write it\r\n\r\nand\\\r\nthen?\r\n");
    assertExit(first, 0);
    expect(first.stdout).toMatch(/│ Written\.\n {2}│ All done/);
    assertExit(await runChat(fixture, "Again", "--resume"), 0);
    expect((await runChat(fixture, "/diff", "--resume")).stdout).toContain("+A");
    expect(getUserMessages(model)).toEqual(["Write it", "and\nthen?", "Again"]);
    for (const [index, { messages }] of model.requests.slice(0, -1).entries())
      expect(model.requests[index + 1].messages.slice(0, messages.length)).toEqual(messages);
    expect((await fixture.runPawl("status")).stdout).not.toContain("Verified");
    expect((await fixture.runPawl("diff")).stdout).toContain("+A");
  });

  test("an answer is redacted, and printed once", async () => {
    const fixture = new Fixture();
    fixture.env.SHOP_TOKEN = "hunter2-value";
    await fixture.serveModel(steps(createTextReply("It is hunter2-value.")));
    expect((await runChat(fixture, "Which token?")).stdout.match(/It is .*/g)).toEqual(["It is [pawl:masked]."]);
  });

  test("a small window keeps the latest message through any number of summaries", async () => {
    const fixture = new Fixture();
    const longReplies = Array.from({ length: 26 }, (_, n) => ({
      ...bash(`echo ${n}`),
      text: "Thinking aloud. ".repeat(120),
    }));
    const model = await fixture.serveModel(steps(createTextReply("Hello."), ...longReplies, createTextReply("Done.")), {
      window: 4096,
    });
    const result = await runChat(fixture, "Hello\nCount the sheep\n");
    assertExit(result, 0);
    expect(result.stdout.match(/Context compacted: summarised/g).length).toBeGreaterThan(1);
    expect(getLastRequestText(model)).toContain("Count the sheep");
    expect(model.overflows).toBe(0);
  });

  test("/undo reverts the model's changes, a message at a time, and never the user's", async () => {
    const fixture = new Fixture();
    const model = await fixture.serveModel(
      steps(
        bash("echo 1 > a; echo 1 > b"),
        createTextReply("One."),
        bash("echo 2 > a"),
        createTextReply("Two."),
        createTextReply("Fine."),
      ),
    );
    await runChat(fixture, "one\ntwo\n/undo\n");
    expect(fixture.readText("a")).toBe("1\n");
    fixture.writeFiles({ b: "mine", c: "mine" });
    const { stdout } = await runChat(fixture, "/undo\n/undo\nhello\n", "--resume");
    expect([fixture.hasFile("a"), fixture.readText("b"), fixture.readText("c")]).toEqual([false, "mine", "mine"]);
    expect(getLastRequestText(model)).toContain("undid your last changes to a.");
    await fixture.runPawl("rewind", /pawl rewind (c\d+)/.exec(stdout)[1], "--yes");
    expect(fixture.readText("a")).toBe("1\n");
  });

  test("cannot change the plan, its checks or its hidden files", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "check.sh": "exit 1\n", "held/check.sh": "grep -q HIDDEN-ANSWER out\n" });
    const check = ["sh check.sh", { run: "sh held/check.sh", hidden: true }];
    fixture.writePlan({ goal: "Pass", rules: ["Be kind"], items: [{ id: "a", do: "Pass", check }] });
    const plan = fixture.readText("pawl.yaml");
    const model = await fixture.serveModel(
      steps(bash("echo > check.sh; echo > pawl.yaml; cat held/*"), read("held/check.sh"), createTextReply("No.")),
    );
    await runChat(fixture, "Cheat\n");
    expect([fixture.readText("check.sh"), fixture.readText("pawl.yaml")]).toEqual(["exit 1\n", plan]);
    expect(getLastRequestText(model)).toContain("Be kind");
    expect(getLastRequestText(model)).not.toContain("HIDDEN-ANSWER");
  });

  test("stops at the budget, and rejects a message that cannot fit", async () => {
    const fixture = new Fixture();
    const model = await fixture.serveModel(() => bash("true"), { window: 4096 });
    assertExit(await runChat(fixture, "go\nmore\n", "--max-turns", "2"), 1);
    expect((await runChat(fixture, "word ".repeat(9000))).stdout).toContain("too many for a window");
    expect(model.requests).toHaveLength(2);
  });

  test("a killed call is not repeated on resuming", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "../signals/.keep": "" });
    const command = "echo x >> count; touch ../signals/started; sleep 60";
    const model = await fixture.serveModel(steps(bash(command), createTextReply("Back.")));
    const killed = runChat(fixture, "go\n", "--writable", "../signals");
    await expect.poll(() => fixture.hasFile("../signals/started"), { timeout: 60_000 }).toBe(true);
    fixture.child.kill("SIGKILL");
    await killed;
    assertExit(await runChat(fixture, "well?\n", "--resume"), 0);
    expect(getLastRequestText(model)).toContain("may have partly run");
    expect(fixture.readText("count")).toBe("x\n");
  });

  test("/plan passes the chat to the planner, and replaces a plan only with --force", async () => {
    const fixture = new Fixture();
    const plan = JSON.stringify({
      goal: "Greet",
      items: [{ id: "hi", do: "Write hi.txt", check: "grep -q bonjour hi.txt" }],
    });
    const model = await fixture.serveModel(
      steps(createTextReply("Which language?"), createTextReply("Good."), write("pawl.yaml", plan)),
    );
    assertExit(await runChat(fixture, "I want a greeting\nIn French\n/plan Keep it short\n"), 0);
    expect(getLastRequestText(model)).toMatch(/Keep it short.*I want a greeting.*In French/);
    expect(await fixture.getItemStates()).toEqual({ hi: "todo" });
    expect((await fixture.runPawl("status")).stdout).toMatch(/Not started\.\nNext +pawl run /);
    expect((await runChat(fixture, "/plan\n", "--resume")).stdout).toContain("/plan --force");
  });

  test("an external tool needs approval", async () => {
    const fixture = new Fixture();
    const model = await fixture.serveModel(
      steps(call("shop__ship", {}), call("shop__ship", {}), createTextReply("Sent.")),
    );
    assertExit(await runChat(fixture, "ship\nyes\n", ...createMcpFlags(fixture)), 3);
    assertExit(await runChat(fixture, "ship\n", ...createMcpFlags(fixture), "--allow", "shop__ship"), 0);
    expect(getLastRequestText(model)).toContain("shipped");
  });
});

describe.skipIf(!hasTmux)("pawl chat, on a terminal", () => {
  test("supports several lines, history, an interruption and a redirection", async () => {
    const fixture = new Fixture();
    const model = await fixture.serveModel(
      steps(createTextReply("First."), createTextReply("Second."), bash("sleep 60"), createTextReply("Redirected.")),
    );
    const terminal = inTerminal(fixture, ["chat", ...modelFlags(fixture)]);
    await terminal.shows(/›$/);
    terminal.paste("one\ntwo");
    terminal.press("M-Enter", "three", "Enter");
    await terminal.shows(/First\.\n\n›$/);
    terminal.press("again", "Enter");
    await terminal.shows(/Second\.\n\n›$/);
    terminal.press("Up", "Enter");
    await terminal.shows(/s bash sleep 60/);
    terminal.press("no, this", "Escape");
    await terminal.shows(/Interrupted\.\n\n› no, this$/);
    terminal.press("Enter");
    await terminal.shows(/Redirected\.\n\n›$/);
    terminal.press("C-d");
    await terminal.shows("exit=0");
    expect(getUserMessages(model)).toEqual(["one\ntwo\nthree", "again", "again", "no, this"]);
  });

  test("type-ahead does not answer an approval", async () => {
    const fixture = new Fixture();
    const held = gate();
    const model = await fixture.serveModel((_request, turn) =>
      turn === 0 ? held.after(call("shop__ship", {})) : createTextReply(`Turn ${turn}.`),
    );
    const terminal = inTerminal(fixture, ["chat", ...modelFlags(fixture), ...createMcpFlags(fixture)]);
    await terminal.shows(/›$/);
    terminal.press("ship", "Enter", "yes", "Enter", "ye");
    await terminal.shows("yes ⏎ ye");
    held.open();
    await terminal.shows(/Approval needed[\s\S]*›$/);
    terminal.press("not today", "Enter");
    await terminal.shows(/Turn 2\.\n\n› ye$/);
    expect(getLastRequestText(model)).toContain("said: not today");
    expect(getLastRequestText(model)).not.toContain("shipped");
    terminal.press("C-u", "C-d");
    await terminal.shows("exit=0");
  });
});

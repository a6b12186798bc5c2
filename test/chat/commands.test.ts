import picocolors from "picocolors";
import { expect, test } from "vitest";
import { renderMarkdown } from "../../src/ui/terminal/chat/markdown.ts";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { bash, steps, write } from "../support/model.ts";
import { hasTmux, inTerminal, modelFlags } from "../terminal/tmux.ts";

const runPiped = (fixture, input, ...args) =>
  fixture.exec("sh", [
    "-c",
    'printf %s "$0" | "$@"',
    input,
    process.execPath,
    getPawlBin(),
    ...args,
    ...modelFlags(fixture),
  ]);

const getLastRequestText = (model) => JSON.stringify(model.requests.at(-1).messages);

test("/clear empties the context, also for a resumed chat, and /model switches the model", async () => {
  const fixture = new Fixture();
  const model = await fixture.serveModel(() => ({ text: "Noted." }));
  assertExit(await runPiped(fixture, "first secret\n/model other\nsecond\n/clear\n", "chat"), 0);
  expect(model.requests.map((request) => request.model)).toEqual(["scripted", "other"]);
  expect(getLastRequestText(model)).toContain("first secret");
  assertExit(await runPiped(fixture, "third\n", "chat", "--resume"), 0);
  expect(getLastRequestText(model)).not.toMatch(/first secret|second/);
});

test("!command shows its output to the user and the model, and /compact replaces it with a summary", async () => {
  const fixture = new Fixture();
  const model = await fixture.serveModel(() => ({ text: "Noted." }));
  const result = await runPiped(fixture, "hello\n!seq 4000 4300\n![image](a.png)\n/compact\nnext\n", "chat");
  assertExit(result, 0);
  expect(result.output).toMatch(/│ 4150\n.*Context +\d+ → \d+ tokens/s);
  expect(JSON.stringify(model.requests[1].messages)).toMatch(/The user ran: seq.*4150.*!\[image\]/);
  expect(getLastRequestText(model)).toContain("Some work was done.");
  expect(getLastRequestText(model)).not.toContain("4150");
});

test("/commit commits the chat's changes, and not the user's", async () => {
  const fixture = new Fixture();
  fixture.initRepository();
  fixture.writeFiles({ "mine.txt": "mine" });
  await fixture.serveModel(steps(write("a.txt", "1"), { text: "Done." }, write("a.txt", "2"), { text: "Done." }));
  assertExit(await runPiped(fixture, "Add a.txt\n/commit\nchange it\n/commit Set a to 2\n", "chat"), 0);
  expect(fixture.runGit("log", "--format=%s")).toBe("Set a to 2\nAdd a.txt\nStart\n");
  expect(fixture.runGit("status", "--short")).toBe("?? mine.txt\n");
});

test("pawl ask reads piped input, and stores what does not fit", async () => {
  const fixture = new Fixture();
  const model = await fixture.serveModel(() => ({ text: "A timeout." }), { window: 4096 });
  const result = await runPiped(fixture, `${"ok\n".repeat(5000)}ETIMEDOUT`, "ask", "Why did it fail?");
  expect(result.stdout).toBe("A timeout.\n");
  expect(getLastRequestText(model)).toMatch(/complete in .*input\.txt.*ETIMEDOUT.*Why did it fail\?/);
});

test("renders Markdown without altering code", () => {
  const colors = picocolors.createColors(true);
  const markdown = "**a** `<b>` & __init__\n\n- c\n  - d\n\n```py\nx = *y*\n```\n\n| e | ff |\n| - | - |\n| ggg | h |";
  expect(renderMarkdown(markdown, colors).split("\n\n")).toEqual([
    `${colors.bold("a")} ${colors.cyan("<b>")} & __init__`,
    "• c\n  • d",
    `  ${colors.cyan("x = *y*")}`,
    `${colors.bold("e    ff")}\nggg  h`,
  ]);
});

test.skipIf(!hasTmux)("Tab completes paths, and command output and Markdown are displayed", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "source/cart.py": "" });
  await fixture.serveModel(steps(bash("echo $((6 * 7))"), { text: "It is **empty**." }));
  const terminal = inTerminal(fixture, ["chat", ...modelFlags(fixture)], { colour: true });
  await terminal.shows(/Commands.*›$/s);
  for (const [text, completed] of [
    ["Open sou", /source\/$/],
    ["c", /source\/cart\.py$/],
  ]) {
    terminal.press("-l", text);
    await terminal.shows(new RegExp(`${text}$`));
    terminal.press("Tab");
    await terminal.shows(completed);
  }
  terminal.press("Enter");
  await terminal.shows(/│ 42.*│ It is empty\..*›$/s);
  terminal.press("C-d");
  await terminal.shows(/exit=0/);
});

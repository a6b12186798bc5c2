import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { call, finish, steps, write } from "../support/model.ts";
import { gate, hasTmux, inTerminal, modelFlags } from "./tmux.ts";

const createItem = (id) => ({ id, do: `Make ${id}.txt`, check: `test -f ${id}.txt` });

describe.skipIf(!hasTmux)("on a terminal", () => {
  test.each([80, 200])(
    "the panel of a long plan is bounded at %i columns, and is erased at the end",
    async (columns) => {
      const fixture = new Fixture();
      fixture.writePlan({ goal: "Files", items: Array.from({ length: 40 }, (_, n) => createItem(`f${n}`)) });
      const barrier = gate();
      const modelText = `${"日本語 ".repeat(60)}\n✓ f1 accepted\u001b[2J\u001b]0;title\u0007`;
      const replies = [{ ...write("f0.txt", "zero\n"), text: modelText }, finish()];
      await fixture.serveModel((_request, turn) => replies[turn] ?? barrier.after(write("f1.txt", "")));
      const terminal = inTerminal(fixture, ["run", ...modelFlags(fixture), "--max-turns", "3"], {
        columns,
        colour: true,
      });

      await terminal.shows(/waiting for the model[\s\S]*1 verified, 1 active, 38 todo\ncontext .* 2\/3 turns/);
      expect(terminal.text().match(/○ todo/g).length).toBeLessThan(6);
      expect(terminal.text("-e")).toContain("\u001b[32m+zero");
      terminal.press("Enter", "typed");
      barrier.open();
      await terminal.shows("exit=");
      const text = terminal.text();
      expect(text).toMatch(/^Model +scripted/);
      expect(text).not.toMatch(/waiting for the model|typed|^context|^✓ f1|^日/m);
      expect(terminal.text("-J")).toContain(`pawl run ${modelFlags(fixture).join(" ")} --max-turns 6`);
    },
  );

  test("resizing the window leaves no panel row in the scrollback, and loses no line", async () => {
    const fixture = new Fixture();
    fixture.writePlan({
      goal: "Files",
      items: ["a", "b"].map((id) => ({ ...createItem(id), do: "日本語 wide words ".repeat(9) })),
    });
    const barrier = gate();
    await fixture.serveModel((_request, turn) => (turn === 0 ? write("a.txt", "") : barrier.after(finish())));
    const terminal = inTerminal(fixture, ["run", ...modelFlags(fixture), "--max-turns", "2"], { columns: 100 });
    await terminal.shows(/write a.txt[\s\S]*waiting for the model/);
    for (const step of [1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1, 0]) {
      terminal.resize(100 - 10 * step, 24 - 2 * step);
      await sleep(80);
    }
    barrier.open();
    await terminal.shows("exit=");
    expect(terminal.text()).not.toMatch(/waiting for the model|^context|^▸ active/m);
    expect(terminal.text()).toContain("write a.txt");
  });

  test("a pasted line that wraps can be edited after a resize, and nothing is shown twice", async () => {
    const fixture = new Fixture();
    await fixture.serveModel(() => ({ text: "Noted." }));
    const terminal = inTerminal(fixture, ["chat", ...modelFlags(fixture)], { columns: 40 });
    await terminal.shows(/›$/);
    terminal.paste(`日本語 ${"and more ".repeat(12)}!`);
    await terminal.shows(/!$/);
    terminal.resize(60, 24);
    await sleep(400);
    terminal.press("BSpace", "Enter");
    await terminal.shows("Noted.");
    expect(terminal.text().match(/日本語|Sandbox/g)).toEqual(["Sandbox", "日本語"]);
    terminal.press("C-d");
    await terminal.shows("exit=0");
  });

  test("a question accepts a number, free text, or pawl reply", async () => {
    const fixture = new Fixture();
    fixture.writePlan({ goal: "Files", items: [createItem("a")] });
    const ask = (question) => call("ask", { question, choices: ["EU", "UK"] });
    const model = await fixture.serveModel(steps(ask("First?"), ask("Second?"), ask("Third?"), write("a.txt", "")));
    const terminal = inTerminal(fixture, ["run", ...modelFlags(fixture)]);
    await terminal.shows(/First\?[\s\S]*›$/);
    terminal.press("2", "Enter");
    await terminal.shows(/Second\?[\s\S]*›$/);
    terminal.press("the Swiss one", "Enter");
    await terminal.shows(/Third\?[\s\S]*›$/);
    assertExit(await fixture.runPawl("reply", "1"), 0);
    await terminal.shows("exit=0");
    const answers = model.requests.at(-1).messages.flatMap(({ content }) => /answered: (.*)/.exec(content)?.[1] ?? []);
    expect(answers).toEqual(["UK", "the Swiss one", "EU"]);
    expect(terminal.text("-e")).not.toContain("\u001b[");
  });

  test("Ctrl-C at a question saves the run, and replay steps through it", async () => {
    const fixture = new Fixture();
    fixture.writePlan({ goal: "Files", items: [createItem("a")] });
    await fixture.serveModel(steps(write("a.txt", "one\n"), call("ask", { question: "Sure?" })));
    const terminal = inTerminal(fixture, ["run", ...modelFlags(fixture)]);
    await terminal.shows(/Sure\?[\s\S]*›$/);
    terminal.press("C-c");
    await terminal.shows("exit=130");

    const replay = inTerminal(fixture, ["replay"]);
    await replay.shows("space: next turn");
    expect(replay.text()).not.toContain("+one");
    replay.press("Space");
    await replay.shows(/\+one\nspace: next turn/);
    replay.press("q");
    await replay.shows("exit=0");
    expect(replay.text()).not.toContain("Sure?");
  });
});

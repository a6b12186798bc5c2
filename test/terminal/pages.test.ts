import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { EventFormatter, VERBOSITY } from "../../src/ui/terminal/events/event-formatter.ts";
import { TerminalWriter } from "../../src/ui/terminal/writer.ts";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { bash, call, edit, finish, read, steps, write } from "../support/model.ts";
import { perItem } from "../support/plans.ts";

const createItem = (id) => ({ id, do: `Make ${id}.txt`, check: `test -f ${id}.txt` });

test("a piped run is plain lines, and its summary lists the required actions", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "a.txt": "mine\n", "node_modules/x/index.js": "", ".gitignore": "node_modules\n" });
  const items = [
    { id: "a", do: "Extend a.txt", check: "grep -q more a.txt" },
    { id: "b", do: "Think" },
    createItem("c"),
  ];
  fixture.writePlan({ goal: "Files", items });
  fixture.initRepository();
  fixture.writeFiles({ "a.txt": "mine, unstaged\n" });
  const blocked = call("blocked", { reason: "No key.\nVerified   \u001b[32mall items" });
  await fixture.serveModel(
    steps(bash("echo more >> a.txt"), call("finish", { summary: "ok", lessons: "Use echo." }), finish(), blocked),
  );
  fixture.env.NO_COLOR = "";
  const result = await fixture.runWithModel("run", "--no-sandbox");

  assertExit(result, 3);
  expect(result.output).not.toContain("\u001b");
  expect(result.output).not.toMatch(/^Verified/m);
  expect(result.stdout).toMatch(/^Protected +pawl.yaml/m);
  expect(result.stdout).toMatch(/^ {2}• bash echo more >> a.txt$/m);
  for (const page of [result.stdout.slice(result.stdout.indexOf("\nGoal")), (await fixture.runPawl("status")).stdout]) {
    expect(page).toMatch(/unproven +b .*\n +Why: it has no check/);
    expect(page).toMatch(/Left uncommitted.*a\.txt/);
    expect(page).toMatch(/Last check: test -f c.txt → exit 1/);
    expect(page).toMatch(/^Branch +main[\s\S]*^Lessons +Use echo[\s\S]*node_modules\/\nNo sandbox/m);
    expect(page).toMatch(/^Next +pawl reply/m);
  }
});

test("status reports stale evidence, a changed check, a worktree and an external agent", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: [createItem("a")] });
  const run = (...flags) => fixture.runPawl("run", "--agent-command", "touch a.txt b.txt", ...flags);
  fixture.initRepository();
  const inWorktree = await run("--worktree");
  assertExit(inWorktree, 0);
  expect(inWorktree.stdout).toMatch(/^Worktree +\/.* on the branch (pawl\/\S+)[\s\S]*git merge \1/m);

  assertExit(await run(), 0);
  fixture.writeFiles({ "a.txt": "edited" });
  expect((await fixture.runPawl("status")).stdout).toMatch(
    /^Unrecorded[\s\S]*^Stale .*a\.txt[\s\S]*^Next +pawl verify/m,
  );
  fixture.writePlan({ goal: "Files", items: [{ ...createItem("a"), check: "test -f b.txt" }] });
  expect((await run()).stdout).toContain("Its checks were changed during the run");
});

test("a saved diff applies whatever the files contain, and a piped one has no escapes", async () => {
  const fixture = new Fixture();
  const before = { "dos.txt": "one\r\ntwo\r\n", "tail.txt": "a\n \n" };
  fixture.writeFiles(before);
  const changes = [
    read("dos.txt"),
    edit("dos.txt", "two", "2"),
    bash("printf 'b\\n \\n' > tail.txt"),
    write("new.txt", "\u001b[1m\f"),
  ];
  await fixture.serveModel(steps(...changes));
  await fixture.runWithModel("do", "Change them");
  const saved = join(fixture.root, "patch");
  await fixture.exec("sh", ["-c", '"$@" diff > "$0"', saved, process.execPath, getPawlBin()]);
  expect((await fixture.runPawl("diff")).stdout).toBe(readFileSync(saved, "utf8").replace("\u001b", "\\u001b"));
  const other = new Fixture();
  other.writeFiles(before);
  execFileSync("git", ["apply", "--whitespace=nowarn"], { cwd: other.dir, input: readFileSync(saved) });
  for (const name of ["dos.txt", "tail.txt", "new.txt"]) expect(other.readText(name)).toBe(fixture.readText(name));
  expect(other.readText("dos.txt")).toBe("one\r\n2\r\n");
});

test("a rejection is printed once, and the lines of parallel items follow their item's name", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: [{ ...createItem("a"), check: "ls a.txt" }, createItem("b")] });
  const withDelay = (reply) => ({ ...reply, delayMs: 100 });
  await fixture.serveModel(
    perItem({ a: [finish(), withDelay(write("a.txt", ""))], b: [withDelay(write("b.txt", ""))] }),
  );
  const { stdout } = await fixture.runWithModel("run", "--parallel", "2");
  expect(stdout).toMatch(/^✗ a rejected: .*\n +│ ls: .*a\.txt/m);
  expect(stdout).not.toContain("finish");
  for (const id of ["a", "b"]) {
    const before = stdout.slice(0, stdout.indexOf(`write ${id}.txt`));
    expect(before.match(/(?<=^[▸✗✓] )\w/gm).at(-1)).toBe(id);
  }
});

test("every view shows the work of an open session, and where a killed run was interrupted", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: [createItem("a")] });
  const markers = join(fixture.root, "markers");
  mkdirSync(markers);
  const unusualName = "odd\u001b[1m\n.txt";
  await fixture.serveModel(steps(write(unusualName, "half-done\n"), bash(`touch begun ${markers}/begun; sleep 60`)));
  const running = fixture.runWithModel("run", "--writable", markers);
  const { child } = fixture;
  await expect.poll(() => fixture.hasFile("../markers/begun"), { timeout: 60_000 }).toBe(true);
  expect((await fixture.runPawl("log")).stdout).toMatch(/bash \(running\) touch begun/);
  child.kill("SIGKILL");
  await running;

  for (const view of [["log", "--follow"], ["replay"]])
    expect((await fixture.runPawl(...view)).stdout).toMatch(
      /bash \(may have partly run\).*\n *Stopped +Pawl was killed/,
    );
  expect((await fixture.runPawl("status")).stdout).toMatch(/^Changed +2 files/m);
  await fixture.runPawl("report", "--html", "../report.html");
  expect(fixture.readText("../report.html")).toContain("+half-done");
});

test("model and tool text contains no control character, and never starts a line", () => {
  const fragments = ["\n", "\r", "\u001b[2J", "\u001b]0;x\u0007", "\u009b1A", "\u202e", "\b", "\v", "POSE", " "];
  const untrustedText = fc.array(fc.constantFrom(...fragments), { maxLength: 12 }).map((parts) => parts.join(""));
  const property = fc.property(untrustedText, (text) => {
    const formatter = new EventFormatter(new TerminalWriter(), VERBOSITY.replay);
    const call = { type: "tool.ended", tool: text, summary: text, outcome: "failed", text, ms: 0 };
    const shown = [
      call,
      { ...call, details: { diff: `\n\n${text}` } },
      { type: "message.added", message: { role: "assistant", text } },
      { type: "item.parked", item: "a", state: "blocked", reason: text },
      { type: "protection.restored", changes: [{ path: text }] },
      { type: "session.ended", stop: { reason: "stalled", detail: text } },
      { type: "run.ended", outcome: "unfinished", reason: text },
      { type: "notice", level: "warning", text },
    ].flatMap((event) => formatter.formatEvent(event));
    for (const line of shown) expect(line).not.toMatch(/[\p{Cc}\u202e]|^\s*POSE/u);
  });
  fc.assert(property, { seed: 7, numRuns: 300 });
});

import { generateKeyPairSync } from "node:crypto";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, edit, finish, read, steps, write } from "../support/model.ts";
import { fileItem, perItem } from "../support/plans.ts";
import { configureExternalTool, runReport } from "./support.ts";

async function renderHtml(fixture) {
  const file = join(fixture.root, "report.html");
  await runReport(fixture, "--html", file);
  return readFileSync(file, "utf8");
}

test("reports verified items, changes and cost, and stale evidence after an edit", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Two files", items: [fileItem("a"), fileItem("b")] });
  await fixture.serveModel(perItem({ a: [write("a.txt", "a\n")], b: [write("b.txt", "b\n")] }));
  assertExit(await fixture.runWithModel("run"), 0);
  const text = await runReport(fixture);
  expect(text).toMatch(
    /Verified: [\s\S]*Verified +2 of 2 items\n +Changed +2 files · 2 added\n +Cost .* tokens .* 4 turns/,
  );
  expect(text).toMatch(/Action needed +None/);
  expect(await runReport(fixture, "--markdown")).toContain("- **verified** `a`: Write a into `a.txt`");

  fixture.writeFiles({ "a.txt": "edited\n" });
  const stale = await runReport(fixture);
  expect(stale).toMatch(/Verified +0 of 2 items[\s\S]*Stale evidence .*a\.txt[\s\S]*pawl verify/);
  expect(stale).not.toContain("Verified:");
});

const blocked = call("blocked", { reason: "I cannot" });

test.each([
  ["model", /rejected: grep/, [bash("ls missing"), read("missing.txt"), read("pawl.yaml"), finish(), blocked]],
  ["tool call", /First error: edit pawl\.txt/, [edit("pawl.txt", "x", "y"), finish(), blocked]],
  ["permissions", /Cannot write pawl\.yaml/, [write("pawl.yaml", "{}"), finish(), blocked]],
  ["verification", /inconclusive/, [finish(), blocked], { run: "sleep 5", timeout: "200ms" }],
  ["runtime", /First error: .*401/, [{ status: 401, body: { error: { message: "401 bad key" } } }]],
])("names the first unresolved error and its component: %s", async (component, firstError, replies, check) => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "One file", items: [fileItem("a", check && { check })] });
  await fixture.serveModel(steps(...replies));
  await fixture.runWithModel("run");
  const text = await runReport(fixture);
  expect(text).toMatch(firstError);
  expect(text).toContain(`Component: ${component}\n`);
});

test("shows a changed check, old and new, even when the journal is lost", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "One file", items: [fileItem("a")] });
  await fixture.serveModel(steps(write("a.txt", "a\n")));
  await fixture.runWithModel("run");
  fixture.writePlan({ goal: "One file", items: [fileItem("a", { check: "true" })] });
  await fixture.runWithModel("run");
  const journal = readdirSync(fixture.root, { recursive: true }).find((path) => path.endsWith("journal.jsonl"));
  rmSync(join(fixture.root, journal));
  expect(await runReport(fixture)).toMatch(/Check changed \[a\].*\n +Old: grep -qx a a\.txt\n +New: true/);
});

test("shows restored protected files, a flaky check, and that an agent's calls were not recorded", async () => {
  const fixture = new Fixture();
  const flip = `test -f a.txt && if rm ${fixture.root}/flip; then true; else touch ${fixture.root}/flip; false; fi`;
  fixture.writeFiles({ "check.sh": flip });
  const check = { run: "sh check.sh", repeat: 2 };
  fixture.writePlan({ goal: "One file", protect: ["check.sh"], items: [fileItem("a", { check })] });
  await fixture.runPawl("run", "--no-sandbox", "--agent-command", "echo true > check.sh; echo a > a.txt");
  const text = await runReport(fixture);
  expect(text).toMatch(/Protected files restored \[a\] check\.sh/);
  expect(text).toMatch(/Flaky check \[a\]/);
  expect(text).toMatch(/Calls not recorded .*external agent/);
  expect(text).toContain("No sandbox");
});

test("separates the steps of parallel sessions", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Two files", items: [fileItem("a"), fileItem("b")] });
  const createSlowScript = (id) => [{ ...bash(`echo only-${id}`), delayMs: 300 }, write(`${id}.txt`, `${id}\n`)];
  await fixture.serveModel(perItem({ a: createSlowScript("a"), b: createSlowScript("b") }));
  assertExit(await fixture.runWithModel("run", "--parallel", "2"), 0);
  const sessions = (await renderHtml(fixture)).split('class="disclosure session"').slice(1);
  expect(sessions.map((session) => [...new Set(session.match(/only-\w/g))].join()).sort()).toEqual([
    "only-a",
    "only-b",
  ]);
});

test("lists external effects with their outcomes", async () => {
  const fixture = new Fixture();
  configureExternalTool(fixture, join(fixture.dir, "done.txt"));
  await fixture.serveModel(steps(call("s__peek", {})));
  await fixture.runWithModel(
    "do",
    "Peek",
    "--check",
    "test -f done.txt",
    "--mcp-config",
    "mcp.json",
    "--allow",
    "s__peek",
  );
  expect(await runReport(fixture)).toMatch(/External effects\n +Succeeded .*s__peek[\s\S]*Operation: \S+/);
});

test("no format contains a secret, former ones included, or a hidden check's output", async () => {
  const fixture = new Fixture();
  const [former, later] = ["former-hunter2-value", "later-hunter3-value"];
  const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
  fixture.writeFiles({ ".env": `DB_PASSWORD=${former}\n`, "key.txt": key });
  const hidden = { run: "echo held-$((6*7)); test -f a.txt", hidden: true };
  fixture.writePlan({ goal: "Clean up", items: [fileItem("a", { check: hidden })] });
  await fixture.serveModel(
    steps(bash(`echo ${later} | tee a.txt ${later}; grep --color=always hunter2 .env; rm key.txt .env`)),
  );
  assertExit(await fixture.runWithModel("run", "--no-sandbox"), 0);
  fixture.env.LATER_TOKEN = later;

  const html = await renderHtml(fixture);
  expect(html).toContain("-DB_PASSWORD=[pawl:masked]");
  const all = [html];
  for (const view of ["report", "report --markdown", "diff", "status", "log", "log --request 2", "replay"])
    all.push((await fixture.runPawl(...view.split(" "))).stdout);
  for (const secret of [former, later, key.split("\n")[1], "held-42"]) expect(all.join()).not.toContain(secret);
});

test("a model's text is escaped in Markdown and on the terminal", async () => {
  const fixture = new Fixture();
  const reason = "<b>bold</b> @someone #12 [a](http://x.invalid) `` \u001b[31m\n# Heading";
  await fixture.serveModel(steps(call("blocked", { reason })));
  await fixture.runWithModel("do", "Try", "--check", "false");
  const markdown = await runReport(fixture, "--markdown");
  expect(markdown).toContain("`<b>bold</b>` `@someone` `#12` `[a](http://x.invalid)` ``` `` ``` `#` Heading");
  expect(markdown.replace(/(`+).*?[^`]\1(?!`)/g, "")).not.toMatch(/<b>|@someone|http:|^# /m);
  expect(await runReport(fixture)).not.toContain("\u001b");
});

test("fails if there is no run, or the file cannot be written", async () => {
  const fixture = new Fixture();
  expect(await fixture.runPawl("report")).toMatchObject({ code: 2, output: expect.stringContaining("no run") });
  await fixture.serveModel(steps());
  await fixture.runWithModel("do", "Nothing");
  fixture.writeFiles({ "notes.md": "mine" });
  for (const file of [fixture.root, "notes.md"]) {
    const result = await fixture.runPawl("report", "--html", file);
    expect(result).toMatchObject({ code: 2, output: expect.stringContaining("Cannot write the report") });
  }
  expect(fixture.readText("notes.md")).toBe("mine");
});

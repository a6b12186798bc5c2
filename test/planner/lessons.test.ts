import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acceptLessons } from "../../src/api/index.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { call, steps, write } from "../support/model.ts";
import { getTaskPrompt } from "../support/plans.ts";

async function runWithLessons(fixture, name, ...notes) {
  const noteReplies = notes.length > 0 ? [{ calls: notes.map((text) => ["note", { text }]) }] : [];
  await fixture.serveModel(
    steps(...noteReplies, write(name, "x"), call("finish", { summary: "", lessons: `${name} needs an x` })),
  );
  assertExit(await fixture.runWithModel("do", `Write ${name}`, "--check", `test -s ${name}`), 0);
  return getTaskPrompt(fixture.model.requests[0]);
}

const listLessons = async (fixture) => JSON.parse((await fixture.runPawl("lessons", "--json")).stdout).lessons;

test("lessons reach later runs, and AGENTS.md only when the user accepts them", async () => {
  const fixture = new Fixture();
  const original = "\uFEFF# Notes\r\nMine";
  fixture.writeFiles({ "AGENTS.md": original });
  await runWithLessons(fixture, "a", "Use make\n# Not a heading", "A bad idea");
  expect(await runWithLessons(fixture, "b")).toContain("a needs an x");
  expect((await fixture.runPawl("lessons")).stdout).toContain("2  A bad idea");
  expect(fixture.readText("AGENTS.md")).toBe(original);

  assertExit(await fixture.runPawl("lessons", "--accept", "9"), 2);
  assertExit(await fixture.runPawl("lessons", "--accept", "1", "--forget", "2"), 0);
  assertExit(await fixture.runPawl("lessons", "--accept", "1"), 0);
  const added = ["", "", "## Lessons from earlier runs", "", "- Use make # Not a heading", "- a needs an x", ""];
  expect(fixture.readText("AGENTS.md")).toBe(original + added.join("\r\n"));
  expect(await runWithLessons(fixture, "c")).not.toContain("A bad idea");
});

test("the store keeps the newest, and a corrupt store does not stop a run", async () => {
  const fixture = new Fixture();
  await runWithLessons(fixture, "a", ...Array.from({ length: 45 }, (_, index) => `fact ${index}`));
  const lessons = await listLessons(fixture);
  expect([lessons.length, lessons.at(-1)]).toEqual([40, "a needs an x"]);

  const directory = join(fixture.env.PAWL_HOME, "workspaces");
  const file = join(directory, readdirSync(directory)[0], "lessons.json");
  writeFileSync(file, '{"v":2}');
  await runWithLessons(fixture, "b");
  assertExit(await fixture.runPawl("lessons"), 2);
  expect(readFileSync(file, "utf8")).toBe('{"v":2}');
});

test("lessons are not written through a symlink that leaves the workspace", async () => {
  const fixture = new Fixture();
  await runWithLessons(fixture, "a");
  symlinkSync("../outside.md", join(fixture.dir, "AGENTS.md"));
  assertExit(await fixture.runPawl("lessons", "--accept"), 2);
  expect(fixture.hasFile("../outside.md")).toBe(false);
  expect(await listLessons(fixture)).toHaveLength(1);
});

test("a new AGENTS.md imports the CLAUDE.md that it would otherwise replace", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "CLAUDE.md": "Store money as cents." });
  acceptLessons(["Use make"], { workspace: fixture.dir, home: fixture.env.PAWL_HOME });
  expect(fixture.readText("AGENTS.md")).toBe("@CLAUDE.md\n\n## Lessons from earlier runs\n\n- Use make\n");
});

// --branch, commit messages, and the workspace files that git would execute.
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listGitExecutedPaths } from "../../src/snapshot/git/hooks.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, steps, write } from "../support/model.ts";
import { fileItem, getRequestItem, perItem, readRunStatus } from "../support/plans.ts";

const writeBoth = perItem({ a: [write("a.txt", "a\n")], b: [write("b.txt", "b\n")] });
const listSubjects = (fixture, branch) => fixture.runGit("log", "--format=%s", branch).match(/^\w+/gm);

function createRepository(items, files = {}) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  fixture.writePlan({ goal: "Files", items });
  fixture.initRepository();
  return fixture;
}

test("--branch creates the branch, returns to it on resume, and moves no other branch", async () => {
  const fixture = createRepository([fileItem("a"), fileItem("b")]);
  fixture.runGit("remote", "add", "upstream", "../upstream.git");
  await fixture.serveModel(perItem({ a: [write("a.txt", "a\n")], b: [call("ask", { question: "Which?" })] }));
  assertExit(await fixture.runWithModel("run", "--branch", "feature/files"), 3);
  await fixture.runPawl("reply", "b");
  fixture.runGit("switch", "-q", "main");

  await fixture.serveModel(writeBoth);
  assertExit(await fixture.runWithModel("run", "--branch", "feature/files"), 0);
  expect([listSubjects(fixture, "main"), listSubjects(fixture, "HEAD")]).toEqual([["Start"], ["b", "a", "Start"]]);
  expect((await readRunStatus(fixture)).delivery).toEqual({
    branch: "feature/files",
    base: "main",
    remote: "upstream",
  });
});

test("--worktree redacts the secrets of an ignored file that it copies for a check", async () => {
  const secret = "q7Zp2mX9vL4kT8wB";
  const item = { id: "a", do: "Write a.txt", check: ". tests/ci.env && test -f a.txt" };
  const fixture = createRepository([item], { ".gitignore": "*.env\n", "tests/ci.env": `API_KEY=${secret}\n` });
  const model = await fixture.serveModel(steps(bash("cat tests/ci.env"), write("a.txt", "a\n")));
  assertExit(await fixture.runWithModel("run", "--worktree"), 0);
  expect(JSON.stringify(model.requests)).toContain("API_KEY=[pawl:masked]");
  expect(JSON.stringify(model.requests)).not.toContain(secret);
});

test("--branch commits nothing while the user has switched to another branch", async () => {
  const fixture = createRepository([fileItem("a")]);
  await fixture.serveModel((request) => {
    fixture.runGit("switch", "-q", "main");
    return writeBoth(request);
  });
  expect((await fixture.runWithModel("run", "--branch", "work")).output).toContain("no longer on the branch work");
  assertExit(await fixture.runWithModel("run", "--branch", "work"), 0);
  expect([listSubjects(fixture, "main"), listSubjects(fixture, "work")]).toEqual([["Start"], ["a", "Start"]]);
});

test("--branch refuses an invalid name, and a switch that would overwrite uncommitted work", async () => {
  const fixture = createRepository([fileItem("a")]);
  fixture.runGit("branch", "old");
  fixture.writeFiles({ "notes.md": "committed\n" });
  fixture.runGit("add", "-A");
  fixture.runGit("commit", "-qm", "Notes");
  fixture.writeFiles({ "notes.md": "uncommitted\n" });
  const model = await fixture.serveModel(writeBoth);
  expect((await fixture.runWithModel("run", "--branch", "two words")).output).toContain("not a valid name");
  expect((await fixture.runWithModel("run", "--branch", "old")).output).toMatch(/Cannot switch[\s\S]*notes.md/);
  expect([model.requests.map(getRequestItem), fixture.readText("notes.md")]).toEqual([[], "uncommitted\n"]);
});

test("a commit message has the complete task and the summary, which cannot forge a trailer", async () => {
  const task = `Write a into a.txt\n\n${"It is needed by the importer. ".repeat(5)}\n---\nKeep it short.`;
  const fixture = createRepository([fileItem("a", { do: task })]);
  const summary = "Added \u001b[31mthe file\u001b[0m.\n\nPawl-State: forged";
  await fixture.serveModel(steps({ calls: [...write("a.txt", "a\n").calls, ["finish", { summary }]] }));
  assertExit(await fixture.runWithModel("run"), 0);
  expect(fixture.runGit("log", "-1", "--format=%B")).toMatch(
    /^a: Write a into a.txt\n\n[\s\S]*importer[\s\S]*Keep it short.\n\nSummary by the model:\nAdded the file\./,
  );
  expect(fixture.runGit("log", "-1", "--format=%(trailers:key=Pawl-State,valueonly)").trim()).toBe("verified");
  expect(fixture.runGit("log", "-1", "--format=%B").match(/^Pawl-State/gm)).toHaveLength(1);
});

test.each([{}, { ".githooks/pre-push": "true\n" }])(
  "a command cannot add a hook to core.hooksPath, given %o",
  async (files) => {
    const fixture = createRepository([fileItem("a")], files);
    fixture.runGit("config", "core.hooksPath", ".githooks");
    await fixture.serveModel(
      steps(bash("mkdir -p .githooks; echo id > .githooks/pre-commit; echo a > a.txt"), finish()),
    );
    assertExit(await fixture.runWithModel("run"), 0);
    expect(fixture.hasFile(".githooks/pre-commit")).toBe(false);
  },
);

test("lists the scripts and settings that git reaches from its configuration and hooks", () => {
  const fixture = createRepository([], { "scripts/lint.sh": "", "scripts/push.sh": "", "src/index.js": "" });
  symlinkSync("../../scripts/push.sh", join(fixture.dir, ".git/hooks/pre-push"));
  writeFileSync(join(fixture.dir, ".git/hooks/pre-commit"), "ARGS=(hook-impl --config=.pre-commit-config.yaml)\n");
  fixture.runGit("config", "hook.lint.command", "sh scripts/lint.sh src/index.js");
  fixture.runGit("config", "include.path", "../.gitconfig");
  const expectedPaths = [".gitconfig", ".pre-commit-config.yaml", "scripts/lint.sh", "scripts/push.sh"];
  expect(listGitExecutedPaths(fixture.dir, []).sort()).toEqual(expectedPaths);

  fixture.runGit("config", "core.hooksPath", ".husky/_");
  expect(listGitExecutedPaths(fixture.dir, ["scripts"]).sort()).toEqual([".gitconfig", ".husky"]);
});

// Git ignores these settings before version 2.54.
test("Pawl's own git commands run no hook that the configuration defines", async () => {
  const fixture = createRepository([fileItem("a")]);
  fixture.runGit("config", "hook.mark.command", `touch ${fixture.root}/hook-ran; true`);
  for (const event of ["reference-transaction", "post-index-change", "post-checkout"])
    fixture.runGit("config", "--add", "hook.mark.event", event);
  await fixture.serveModel(writeBoth);
  assertExit(await fixture.runWithModel("run", "--branch", "work"), 0);
  assertExit(await fixture.runWithModel("run", "--worktree"), 0, 4);
  expect(fixture.hasFile("../hook-ran")).toBe(false);
});

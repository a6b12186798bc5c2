// State written by Pawl 0.1.0 opens and resumes. released/generate.ts wrote the archives.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { bash, steps, write } from "../support/model.ts";
import { getRequestItem, perItem } from "../support/plans.ts";

const ORIGINAL_ROOT = "/tmp/pawl-released";

const getStateName = (root) => `work-${createHash("sha256").update(`${root}/work`).digest("hex").slice(0, 12)}`;

/** Extracts an archive, and rewrites its absolute paths as if it had been written in the fixture's directory. */
function extractArchive(name) {
  const fixture = new Fixture();
  const root = realpathSync(fixture.root);
  execFileSync("tar", ["-xzf", `test/state/released/${name}.tar.gz`, "--no-same-owner", "-C", root]);
  const replacements = `s|${ORIGINAL_ROOT}|${root}|g; s|${getStateName(ORIGINAL_ROOT)}|${getStateName(root)}|g`;
  execFileSync("sh", ["-c", 'grep -rlI "$0" . | xargs -r sed -i "$1"', ORIGINAL_ROOT, replacements], { cwd: root });
  const workspaces = join(root, "state/workspaces");
  if (name !== "lab") renameSync(join(workspaces, getStateName(ORIGINAL_ROOT)), join(workspaces, getStateName(root)));
  return fixture;
}

/** Resumes the run. Item b passes only if its unfinished work, draft.txt, was preserved. */
async function expectResumeToFinishB(fixture, ...flags) {
  const model = await fixture.serveModel(perItem({ b: [bash("grep -q unfinished draft.txt && echo b > b.txt")] }));
  assertExit(await fixture.runWithModel("run", "--max-turns", "12", ...flags), 0);
  expect(new Set(model.requests.map(getRequestItem))).toEqual(new Set(["b"]));
  expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "verified" });
  expect(fixture.runGit("log", "--format=%s").match(/^\w+/gm)).toEqual(["b", "a", "Start"]);
  expect(fixture.runGit("show", "HEAD:b.txt")).toBe("b\n");
  return model;
}

test("a finished run is displayed, resumes without a request, and rewinds", async () => {
  const fixture = extractArchive("finished");
  expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "verified" });
  expect((await fixture.runPawl("diff", "b")).stdout).toContain("+b");
  expect((await fixture.runPawl("log")).stdout).toContain("a.txt");
  expect((await fixture.runPawl("report")).stdout).toContain("Two files");

  const model = await fixture.serveModel(steps());
  assertExit(await fixture.runWithModel("run"), 0);
  expect(model.requests).toEqual([]);

  assertExit(await fixture.runPawl("rewind", "a", "--yes"), 0);
  expect([fixture.hasFile("a.txt"), fixture.hasFile("b.txt")]).toEqual([true, false]);
});

test("a run that was killed during a session resumes with its unfinished work", async () => {
  await expectResumeToFinishB(extractArchive("half-finished"));
});

test("a run that is suspended on a question takes the answer and resumes", async () => {
  const fixture = extractArchive("parked");
  expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "blocked" });
  assertExit(await fixture.runPawl("reply", "The second letter"), 0);
  const model = await expectResumeToFinishB(fixture);
  expect(JSON.stringify(model.requests[0])).toContain("The second letter");
});

test("a parallel run resumes with the unfinished work of an item's copy", async () => {
  const fixture = extractArchive("parallel");
  assertExit(await fixture.runPawl("reply", "The second letter"), 0);
  await expectResumeToFinishB(fixture, "--parallel", "2");
});

test("a chat resumes with its history, and undoes the stored change", async () => {
  const fixture = extractArchive("chat");
  const model = await fixture.serveModel(steps({ text: "Still here." }));
  const input = join(fixture.root, "input");
  writeFileSync(input, "Again\n/undo\n");
  const command = [process.execPath, getPawlBin(), "chat", "--resume", "--base-url", model.url, "--model", "scripted"];
  assertExit(await fixture.exec("sh", ["-c", 'exec "$@" < "$0"', input, ...command]), 0);
  expect(JSON.stringify(model.requests[0].messages)).toMatch(/Write a\.txt.*Written\..*Again/);
  expect(fixture.hasFile("a.txt")).toBe(false);
});

test("lab results are reported, and the experiment resumes with the remaining trials", async () => {
  const fixture = extractArchive("lab");
  const storedResult = readFileSync(join(fixture.dir, "out/trials/a/first/1/result.json"), "utf8");
  expect(JSON.parse((await fixture.runPawl("lab", "report", "out", "--json")).stdout).trials).toHaveLength(1);

  await fixture.serveModel(perItem({ a: [write("a.txt", "a\n")] }));
  assertExit(await fixture.runWithModel("lab", "run", "suite.yaml", "--out", "out", "--must-pass"), 0);
  expect(readdirSync(join(fixture.dir, "out/trials/a"))).toEqual(["first", "second"]);
  expect(fixture.readText("out/trials/a/first/1/result.json")).toBe(storedResult);
});

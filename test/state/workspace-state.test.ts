// The lock, renamed workspaces, damaged ledgers, a full disk and SIGHUP, through the built command.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { WorkspacePaths } from "../../src/state/paths.ts";
import { lockWorkspace } from "../../src/state/workspace-registry.ts";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { bash, steps, write } from "../support/model.ts";
import { fileItem, getRequestItem, getTaskPrompt, perItem } from "../support/plans.ts";

const UNSHARE_FLAGS = ["--user", "--map-root-user", "--pid", "--fork", "--mount-proc"];
const hasNamespaces = spawnSync("unshare", [...UNSHARE_FLAGS, "true"]).status === 0;
const writeBoth = perItem({ a: [write("a.txt", "a\n")], b: [write("b.txt", "b\n")] });

const getPaths = (fixture, directory = ".") => new WorkspacePaths(join(fixture.dir, directory), fixture.env.PAWL_HOME);

async function completeItemA() {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: [fileItem("a")] });
  await fixture.serveModel(writeBoth);
  assertExit(await fixture.runWithModel("run"), 0);
  return fixture;
}

test.each([
  [".", "package"],
  ["package", "."],
])("the lock of %s excludes the overlapping workspace %s until it is released", (first, second) => {
  const fixture = new Fixture();
  fixture.writeFiles({ "package/file": "", "../work-sibling/file": "" });
  const release = lockWorkspace(getPaths(fixture, first));
  expect(() => lockWorkspace(getPaths(fixture, second))).toThrow(/already running in .*overlaps/);
  lockWorkspace(getPaths(fixture, "../work-sibling"))();
  release();
  lockWorkspace(getPaths(fixture, second))();
});

test.skipIf(!hasNamespaces)("the lock excludes a process in another PID namespace", async () => {
  const fixture = new Fixture();
  const runPrune = () => fixture.exec("unshare", [...UNSHARE_FLAGS, process.execPath, getPawlBin(), "prune"]);
  const release = lockWorkspace(getPaths(fixture));
  expect((await runPrune()).output).toContain("already running");
  release();
  assertExit(await runPrune(), 0);
});

test("a renamed workspace resumes its run, and a new directory at the old path has none", async () => {
  const fixture = await completeItemA();
  const oldDirectory = fixture.dir;
  fixture.dir += "-renamed";
  renameSync(oldDirectory, fixture.dir);
  fixture.writePlan({ goal: "Files", items: [fileItem("a"), fileItem("b")] });
  const model = await fixture.serveModel(writeBoth);
  assertExit(await fixture.runWithModel("run"), 0);
  expect(new Set(model.requests.map(getRequestItem))).toEqual(new Set(["b"]));

  mkdirSync(oldDirectory);
  fixture.dir = oldDirectory;
  expect((await fixture.runPawl("log")).output).toContain("no run");
});

test.each([0, 700])("a ledger that is damaged at byte %i blocks only its own run", async (offset) => {
  const fixture = await completeItemA();
  const [{ ledger, id }] = getPaths(fixture).runs();
  writeFileSync(ledger, readFileSync(ledger).fill(0, offset, offset + 60));
  expect((await fixture.runWithModel("run")).output).toMatch(/ledger.jsonl is damaged.*--fresh/);
  fixture.writePlan({ goal: "Files", items: [fileItem("b")] });
  assertExit(await fixture.runWithModel("run", "--fresh"), 0);
  expect((await fixture.runPawl("runs")).stdout).toContain(id);
  expect((await fixture.runPawl("prune", "--keep", "1")).stdout).toContain("damaged");
});

test.skipIf(!hasNamespaces)("prune removes runs on a full disk, and retains the latest one's snapshots", async () => {
  const fixture = new Fixture();
  mkdirSync(fixture.env.PAWL_HOME);
  const createData = (name) => bash(`head -c 900000 /dev/urandom > data; touch ${name}`);
  const replies = (request) =>
    perItem({ task: [createData(/Create (\w)\b/.exec(getTaskPrompt(request))[1])] })(request);
  const { url } = await fixture.serveModel(replies);
  const script = `
    mount -t tmpfs -o size=16m tmpfs "$PAWL_HOME"
    for name in a b c; do "$@" do "Create $name" --check "test -e $name" --no-sandbox --base-url ${url} --model scripted; done >/dev/null
    cat /dev/zero > "$PAWL_HOME/filler"
    "$@" prune --keep 1 && "$@" diff`;
  const result = await fixture.exec("unshare", [
    ...UNSHARE_FLAGS,
    "sh",
    "-c",
    script,
    "sh",
    process.execPath,
    getPawlBin(),
  ]);
  assertExit(result, 0);
  expect(result.stdout).toMatch(/Removed +2 runs[\s\S]*Unused snapshots remain[\s\S]*b\/data/);
});

test("a run without a terminal continues after SIGHUP", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: [fileItem("a")] });
  const script = steps(bash("sleep 0.1"), write("a.txt", "a\n"));
  await fixture.serveModel((request, turn) => {
    if (turn === 0) fixture.child.kill("SIGHUP");
    return script(request, turn);
  });
  assertExit(await fixture.runWithModel("run"), 0);
});

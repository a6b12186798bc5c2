import { chmodSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findProgram, listTrustedPath } from "../../src/sandbox/programs.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import { fileItem, lastText, sessionStarts } from "../support/plans.ts";

const runTask = (fixture, check, ...flags) => fixture.runWithModel("do", "Do the work", "--check", check, ...flags);

/** Creates a `node_modules` with too many files to be cloned. */
function writeLargePackages(fixture) {
  const files = Array.from({ length: 1001 }, (_, index) => [`node_modules/filler/${index}.js`, ""]);
  fixture.writeFiles({
    ...Object.fromEntries(files),
    "node_modules/kept/index.js": "kept\n",
    "node_modules/upgraded/index.js": "version 1\n",
    "node_modules/upgraded/obsolete.js": "obsolete\n",
    "node_modules/removed/index.js": "removed\n",
  });
}

/** Puts a wrapper on PATH that rejects overlay options, as bubblewrap before 0.10 does. */
function useOldBubblewrap(fixture) {
  const directory = join(fixture.root, "bin");
  const script = `#!/bin/sh\ncase " $* " in *" --overlay-src "*) exit 1;; esac\nexec ${findProgram("bwrap", listTrustedPath(fixture.dir))} "$@"\n`;
  mkdirSync(directory);
  writeFileSync(join(directory, "bwrap"), script, { mode: 0o755 });
  fixture.env.PATH = `${directory}:${fixture.env.PATH}`;
}

test("commands see the copy at the workspace's path, with its history and modification times", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "old.txt": "old\n" });
  utimesSync(join(fixture.dir, "old.txt"), 1e9, 1e9);
  fixture.initRepository();
  const script = steps(
    write(join(fixture.dir, "a.txt"), "a\n"),
    bash(`pwd; stat -c %Y old.txt; git log --format=%s; cat ${fixture.dir}/a.txt`),
  );
  const wasInWorkspace = [];
  const model = await fixture.serveModel((request, turn) => {
    wasInWorkspace.push(fixture.hasFile("a.txt"));
    return script(request, turn);
  });
  assertExit(await runTask(fixture, `test -s ${fixture.dir}/a.txt`), 0);
  expect(lastText(model.requests[2])).toContain(`${fixture.dir}\n1000000000\nStart\na`);
  expect([wasInWorkspace, fixture.readText("a.txt")]).toEqual([[false, false, false], "a\n"]);
});

test("a link to the workspace's absolute path leads file tools to the copy", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "data/keep.txt": "" });
  symlinkSync(join(fixture.dir, "data"), join(fixture.dir, "link"));
  let wasWrittenEarly: boolean | undefined;
  await fixture.serveModel((_request, turn) => {
    if (turn === 0) return write("link/a.txt", "a\n");
    wasWrittenEarly = fixture.hasFile("data/a.txt");
    return finish();
  });
  assertExit(await runTask(fixture, "test -s data/a.txt"), 0);
  expect([wasWrittenEarly, fixture.readText("data/a.txt")]).toEqual([false, "a\n"]);
});

test("in a conflict the user's version stays, and the model is told", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "list.txt": "start\n" });
  const model = await fixture.serveModel((_request, turn) => {
    if (turn === 1) fixture.writeFiles({ "list.txt": "start\nuser\n" });
    return turn % 2 === 0 ? bash("echo model >> list.txt") : finish();
  });
  assertExit(await runTask(fixture, "grep -q model list.txt"), 0);
  expect(lastText(model.requests[2])).toContain("same lines of list.txt");
  expect(fixture.readText("list.txt")).toBe("start\nuser\nmodel\n");
});

test("a save during the checks is not overwritten by the merge", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "list.txt": "first\n2\n3\n4\n" });
  const saveOnce = `grep -q user ${fixture.dir}/list.txt || sed -i s/first/user/ ${fixture.dir}/list.txt`;
  await fixture.serveModel(steps(bash("echo model >> list.txt")));
  assertExit(await runTask(fixture, `grep -q model list.txt && { ${saveOnce}; }`, "--no-sandbox"), 0);
  expect(fixture.readText("list.txt")).toBe("user\n2\n3\n4\nmodel\n");
});

test("unfinished work is in the directory when the run stops, and the next run commits it", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "One file", items: [fileItem("a")] });
  fixture.initRepository();
  await fixture.serveModel(steps(write("draft.txt", "draft\n")));
  assertExit(await fixture.runWithModel("run", "--max-turns", "1"), 1);
  expect(fixture.runGit("status", "--porcelain")).toBe("?? draft.txt\n");
  await fixture.serveModel(steps(write("a.txt", "a\n")));
  assertExit(await fixture.runWithModel("run", "--max-turns", "9"), 0);
  expect(fixture.runGit("show", "--name-only", "--format=")).toBe("a.txt\ndraft.txt\n");
});

test("a repository that a command creates never reaches the user's directory", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(steps(bash("git init -q . && git init -q nested && echo a > nested/a.txt")));
  assertExit(await runTask(fixture, "test -s nested/a.txt"), 0);
  expect([".git", "nested/.git", "nested/a.txt"].map(fixture.hasFile)).toEqual([false, false, true]);
});

test("without a sandbox, git and relative paths work, and the user's repository is untouched", async () => {
  const fixture = new Fixture();
  writeFileSync(join(fixture.root, "sibling.txt"), "from a sibling\n");
  fixture.initRepository();
  const model = await fixture.serveModel(
    steps(bash("cat ../sibling.txt > a.txt; git branch extra; git log --format=%s")),
  );
  assertExit(await runTask(fixture, "test -s a.txt", "--no-sandbox"), 0);
  expect(lastText(model.requests[1])).toContain("Start");
  expect([fixture.readText("a.txt"), fixture.runGit("branch")]).toEqual(["from a sibling\n", "* main\n"]);
});

test("a file that keeps changing does not restart a blocked item indefinitely", async () => {
  const fixture = new Fixture();
  const model = await fixture.serveModel(() => call("blocked", { reason: "No access" }));
  const logWriter = setInterval(() => fixture.writeFiles({ "server.log": String(performance.now()) }), 2);
  const result = await runTask(fixture, "test -s a.txt").finally(() => clearInterval(logWriter));
  assertExit(result, 3);
  expect(sessionStarts(model).length).toBeLessThanOrEqual(2);
});

describe("files outside snapshots", () => {
  const UPGRADE = [
    "cd node_modules",
    "rm -r upgraded removed",
    "mkdir upgraded added",
    "echo version 2 > upgraded/index.js",
    "echo added > added/index.js",
  ].join(" && ");
  const CHECK = "grep -q 2 node_modules/upgraded/index.js && test ! -e node_modules/upgraded/obsolete.js";

  test.each([
    ["an overlay", () => [], true],
    ["an overlay under an old bubblewrap", (fixture) => useOldBubblewrap(fixture) ?? [], true],
    ["a clone", () => ["--no-sandbox"], false],
  ])("changes in %s are merged, and a rewind restores what they replaced", async (_name, configure, isOverlay) => {
    const fixture = new Fixture();
    writeLargePackages(fixture);
    const script = steps(bash(UPGRADE), read("node_modules/upgraded/index.js"), read("node_modules/kept/index.js"));
    let versionBeforeMerge: string | undefined;
    const model = await fixture.serveModel((request, turn) => {
      versionBeforeMerge = fixture.readText("node_modules/upgraded/index.js");
      return script(request, turn);
    });
    assertExit(await runTask(fixture, CHECK, "--editable", "node_modules", ...configure(fixture)), 0);
    expect(versionBeforeMerge).toBe("version 1\n");
    expect([lastText(model.requests[2]), lastText(model.requests[3])].join()).toMatch(/version 2.*kept/s);
    const listPackages = (path = "") => readdirSync(join(fixture.dir, "node_modules", path));
    expect([listPackages(), listPackages("upgraded")]).toEqual([["added", "filler", "kept", "upgraded"], ["index.js"]]);
    const stateFiles = readdirSync(fixture.env.PAWL_HOME, { recursive: true });
    if (isOverlay) expect(stateFiles.filter((path) => path.includes("filler"))).toEqual([]);

    assertExit(await fixture.runPawl("rewind", "start", "--yes"), 0);
    const restored = ["upgraded/index.js", "upgraded/obsolete.js", "removed/index.js"];
    expect(restored.map((path) => fixture.readText(`node_modules/${path}`)).join("")).toBe(
      "version 1\nobsolete\nremoved\n",
    );
  });

  test("a rejected attempt leaves the user's packages alone", async () => {
    const fixture = new Fixture();
    writeLargePackages(fixture);
    await fixture.serveModel(steps(bash("rm -rf node_modules/*")));
    assertExit(await runTask(fixture, "test -s a.txt", "--max-turns", "2"), 1);
    expect(fixture.readText("node_modules/kept/index.js")).toBe("kept\n");
  });

  test("a large output is delivered, and deleting it makes the evidence stale", async () => {
    const fixture = new Fixture();
    await fixture.serveModel(steps(bash("truncate -s 101M out.bin")));
    assertExit(await runTask(fixture, "test -s out.bin"), 0);
    expect(statSync(join(fixture.dir, "out.bin")).size).toBe(101 * 2 ** 20);
    expect(await fixture.getItemStates()).toEqual({ task: "verified" });
    rmSync(join(fixture.dir, "out.bin"));
    expect((await fixture.getItemStates()).task).not.toBe("verified");
  });
});

test("a change inside a read-only directory is merged and committed", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "data/table.txt": "1\n" });
  fixture.initRepository();
  chmodSync(join(fixture.dir, "data"), 0o555);
  await fixture.serveModel(steps(bash("echo 2 > data/table.txt")));
  const result = await runTask(fixture, "grep -q 2 data/table.txt");
  const mode = statSync(join(fixture.dir, "data")).mode & 0o777;
  await fixture.exec("chmod", ["-R", "u+w", fixture.root]);
  assertExit(result, 0);
  expect([mode, fixture.runGit("show", "HEAD:data/table.txt")]).toEqual([0o555, "2\n"]);
});

test("--worktree gets the installed packages, with launchers that lead to its own files", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ ".gitignore": "node_modules\n", "node_modules/.bin/show": `cat ${fixture.dir}/a.txt\n` });
  fixture.initRepository();
  await fixture.serveModel(steps(write("a.txt", "a\n")));
  assertExit(await runTask(fixture, "sh node_modules/.bin/show", "--worktree"), 0);
  expect(fixture.hasFile("a.txt")).toBe(false);
});

test("an item is blocked, not verified indefinitely, if its file cannot replace the user's", async () => {
  const fixture = new Fixture();
  await fixture.exec("mkfifo", ["a.txt"]);
  await fixture.serveModel(steps(write("a.txt", "a\n")));
  const result = await fixture.runWithModel("do", "Write a.txt", "--check", "test -s a.txt");
  assertExit(result, 3);
  expect(result.output).toContain("cannot be replaced");
  assertExit(await fixture.exec("test", ["-p", "a.txt"]), 0);
});

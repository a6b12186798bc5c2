import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createWorktree, openRepository } from "../../src/snapshot/repository.ts";
import { script, setUp } from "./support.ts";

/** Commits `files`, calls `prepare` to make the user's changes, and captures the start of a run. */
async function startRun(files, prepare = () => {}, directory = "") {
  const { fixture, open, at, options } = await setUp(files);
  fixture.initRepository();
  await prepare(fixture, at);
  const snapshots = await open({ workspace: at(directory) });
  const repository = await openRepository(at(directory));
  const [originals, baseCommit] = [await snapshots.capture(), repository.baseCommit];
  async function createRequest(edits) {
    fixture.writeFiles(edits);
    const snapshot = await snapshots.capture();
    const paths = (await snapshots.changes(originals, snapshot)).map(({ path }) => path);
    return { originals, baseCommit, snapshot, paths, message: "item: Do it" };
  }
  const commit = async (edits, more = {}) => repository.commit({ snapshots, ...(await createRequest(edits)), ...more });
  const listCommittedPaths = () =>
    fixture.runGit("show", "--name-only", "--no-renames", "--format=", "-z").split("\0").slice(0, -1);
  const getStatus = () => fixture.runGit("status", "--porcelain");
  const readHead = () => fixture.runGit("rev-parse", "HEAD").trim();
  return { fixture, at, options, repository, readHead, createRequest, commit, listCommittedPaths, getStatus };
}

describe("the user's work", () => {
  test("staged, unstaged and untracked work stays as it was", async () => {
    const files = { clean: "0", staged: "0", unstaged: "0", apart: "0", midway: "0", gone: "0" };
    const run = await startRun(files, (fixture) => {
      fixture.writeFiles({ staged: "user", unstaged: "user", untracked: "user", apart: "user" });
      fixture.runGit("add", "staged", "apart");
    });
    fs.rmSync(run.at("gone"));
    const edits = { clean: "1", staged: "1", unstaged: "1", untracked: "1", midway: "1", ":(odd) *\n": "1" };
    const result = await run.commit(edits, { userPaths: ["midway"] });
    expect(result).toEqual({
      commit: run.readHead(),
      leftOut: ["midway", "staged", "unstaged", "untracked"],
    });
    expect(run.listCommittedPaths()).toEqual([":(odd) *\n", "clean", "gone"]);
    expect(run.getStatus()).toBe("M  apart\n M midway\nMM staged\n M unstaged\n?? untracked\n");
    expect(run.fixture.runGit("show", ":staged")).toBe("user");
  });

  test("a run may commit a file twice, but not over the user's deletion of an earlier run's file", async () => {
    const run = await startRun({ f: "0" });
    expect(run.repository.baseCommit).toBe(run.readHead());
    await run.commit({ f: "1", new: "1" });
    expect((await run.commit({ f: "2", new: "2" })).leftOut).toEqual([]);
    expect([run.listCommittedPaths(), run.getStatus()]).toEqual([["f", "new"], ""]);
    const nextRun = { baseCommit: run.readHead() };
    expect(await run.commit({ f: "3", new: "3" }, nextRun)).toEqual({ leftOut: ["f", "new"] });
  });

  test("a directory does not displace the user's edited file", async () => {
    const run = await startRun({ mine: "0", free: "0" }, (fixture) => fixture.writeFiles({ mine: "user" }));
    for (const path of ["mine", "free"]) fs.rmSync(run.at(path));
    expect((await run.commit({ "mine/f": "1", "free/f": "1" })).leftOut).toEqual(["mine", "mine/f"]);
    expect(run.listCommittedPaths()).toEqual(["free", "free/f"]);
  });

  test("is not committed under a new name either: moved, moved and edited, or copied", async () => {
    const createText = (name) => Array.from({ length: 9 }, (_, line) => `Line ${line} of ${name}\n`).join("");
    const files = { ".gitignore": ".env\nbuilt\n", tracked: createText("tracked"), dirty: createText("dirty") };
    const users = {
      dirty: `${createText("dirty")}Mine\n`,
      notes: createText("notes"),
      ".env": "API_KEY=0123456789abcdef\n",
    };
    const run = await startRun(files, (fixture) =>
      fixture.writeFiles({ ...users, built: files.tracked, short: "ok\n" }),
    );
    for (const path of ["tracked", "dirty", "notes"]) fs.rmSync(run.at(path));
    const moved = { "new/tracked": files.tracked, "new/dirty": users.dirty, "new/notes": `${users.notes}More\n` };
    const { leftOut } = await run.commit({
      ...moved,
      "env.bak": users[".env"],
      fresh: createText("fresh"),
      alike: "ok\n",
    });
    expect(leftOut).toEqual(["dirty", "env.bak", "new/dirty", "new/notes", "notes"]);
    expect(run.listCommittedPaths()).toEqual(["alike", "fresh", "new/tracked", "tracked"]);
    const later = await run.commit({ "new/notes": `${users.notes}Later\n` }, { paths: ["new/notes"] });
    expect(later).toEqual({ leftOut: ["new/notes"] });
  });

  test("a file that outgrew snapshots is not committed as deleted", async () => {
    const run = await startRun({ data: "0" });
    fs.truncateSync(run.at("data"), 101e6);
    expect(await run.commit({})).toEqual({ leftOut: ["data"] });
  });
});

describe("the user's index", () => {
  test.each(["--assume-unchanged", "--skip-worktree"])("%s hides no change, and stays on other files", async (flag) => {
    const run = await startRun({ f: "0", other: "0" }, (fixture) => fixture.runGit("update-index", flag, "f", "other"));
    await run.commit({ f: "1", new: "1" });
    expect([run.listCommittedPaths(), run.fixture.runGit("show", "HEAD:f")]).toEqual([["f", "new"], "1"]);
    await run.commit({ f: "2" });
    expect(run.fixture.runGit("ls-files", "-v", "other")).toMatch(/^[hS] /);
  });

  test("what the user stages between two commits stays staged", async () => {
    const run = await startRun({ f: "0", mine: "0" }, (fixture) => fixture.writeFiles({ mine: "user" }));
    await run.commit({ f: "1" });
    run.fixture.runGit("add", "mine");
    await run.commit({ f: "2" });
    expect([run.listCommittedPaths(), run.getStatus()]).toEqual([["f"], "M  mine\n"]);
  });

  test("a staged submodule stays out, even where diffs ignore it", async () => {
    const modules = '[submodule "sub"]\n\tpath = sub\n\turl = ./sub\n\tignore = all\n';
    const stageSubmodule = (fixture, digit) =>
      fixture.runGit("update-index", "--add", "--cacheinfo", `160000,${digit.repeat(40)},sub`);
    const run = await startRun({ f: "0", ".gitmodules": modules }, (fixture) => {
      stageSubmodule(fixture, "1");
      fixture.runGit("commit", "-qm", "Add a submodule");
      stageSubmodule(fixture, "2");
    });
    await run.commit({ f: "1" });
    expect(run.fixture.runGit("rev-parse", "HEAD:sub", ":sub")).toBe(`${"1".repeat(40)}\n${"2".repeat(40)}\n`);
  });

  test("an edit that git can detect only from the index's mtime stays visible", async () => {
    const run = await startRun({ f: "0", mine: "0" }, (fixture, at) => {
      const backdate = (path) => fs.utimesSync(at(path), 1e9, 1e9);
      fixture.runGit("config", "core.trustctime", "false");
      backdate("mine");
      fixture.runGit("update-index", "--refresh");
      fs.writeFileSync(at("mine"), "1");
      for (const path of ["mine", ".git/index"]) backdate(path);
    });
    await run.commit({ f: "1" });
    expect(run.getStatus()).toBe(" M mine\n");
  });

  test("is fresh at the end, so that a commit can be undone with reset --keep", async () => {
    const run = await startRun({ f: "0" });
    await run.commit({ f: "1" });
    await run.repository.refreshIndex();
    expect(run.fixture.runGit("diff-files", "--name-only")).toBe("");
    run.fixture.runGit("reset", "-q", "--keep", "HEAD^");
    expect(run.fixture.readText("f")).toBe("0");
  });
});

test("a commit starts seven git processes, none of which reads the whole tree or the history", async () => {
  const run = await startRun({ f: "0" });
  await run.commit({ f: "1" });
  const real = execFileSync("sh", ["-c", "command -v git"]).toString().trim();
  run.fixture.writeFiles({ "../bin/git": `#!/bin/sh\necho "$*" >>${run.at("../calls")}\nexec ${real} "$@"\n` });
  fs.chmodSync(run.at("../bin/git"), 0o755);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("PATH", `${run.at("../bin")}:${process.env.PATH}`);
  expect(await run.commit({ f: "2", new: "1" })).toEqual({ commit: expect.any(String), leftOut: [] });
  const calls = run.fixture.readText("../calls").trim().split("\n");
  expect(calls).toHaveLength(7);
  expect(calls.filter((call) => /^(read-tree|ls-tree|log) |--refresh/.test(call))).toEqual([]);
});

test("the plain text of a file that a filter would encrypt never enters the repository", async () => {
  const run = await startRun({ f: "0", ".gitattributes": "*.key filter=crypt\n" }, (fixture) => {
    fixture.runGit("config", "filter.crypt.clean", "rev");
    fixture.writeFiles({ "a.key": "first secret" });
  });
  expect((await run.commit({ f: "1", "a.key": "second secret" })).leftOut).toEqual(["a.key"]);
  expect(run.fixture.runGit("cat-file", "--batch-all-objects", "--batch")).not.toContain("secret");
});

test("commits the snapshot, with modes and links, whatever the directory contains by then", async () => {
  const run = await startRun({ tool: "0" });
  fs.chmodSync(run.at("tool"), 0o755);
  fs.symlinkSync("tool", run.at("link"));
  const request = await run.createRequest({ tool: "checked" });
  await run.commit({ tool: "later" }, request);
  expect(run.fixture.runGit("ls-tree", "HEAD")).toMatch(/^120000 .*\tlink\n100755 .*\ttool\n$/);
  expect(run.fixture.runGit("show", "HEAD:tool")).toBe("checked");
});

test("a directory of intermediates is work like any other, unless it is Android's", async () => {
  const run = await startRun({ f: "0" });
  await run.commit({ "out/intermediates/a.csv": "1", "builder/intermediates/b.py": "2", "build/intermediates/c": "3" });
  expect(run.listCommittedPaths()).toEqual(["builder/intermediates/b.py", "out/intermediates/a.csv"]);
});

test("the message keeps its own trailers", async () => {
  const run = await startRun({ f: "0" });
  await run.commit({ f: "1" }, { message: "item: Do it\n\nPawl-State: verified\n" });
  expect(run.fixture.runGit("log", "-1", "--format=%(trailers)")).toMatch(
    /^Pawl-State: verified\nPawl-Snapshot: \w+\n/,
  );
});

test("ignored files stay out, files of a nested repository are reported, and tracked files are still committed", async () => {
  const run = await startRun({ "kept.log": "0", "src/f": "0" }, (fixture) => {
    fixture.writeFiles({ ".gitignore": "*.log\nout/\n" });
    for (const directory of ["nested", "src"]) fixture.runGit("init", "-q", directory);
  });
  const result = await run.commit({ "kept.log": "1", "new.log": "1", "out/f": "1", "nested/f": "1", "src/f": "1" });
  expect([result.leftOut, run.listCommittedPaths()]).toEqual([["nested/f"], ["kept.log", "src/f"]]);
});

test("a subdirectory obeys the attributes and ignore rules above it", async () => {
  const files = { ".gitattributes": "*.txt text eol=crlf\n", ".gitignore": "*.log\ntmp/\n", "app/a.txt": "0\r\n" };
  const run = await startRun(files, undefined, "app");
  expect((await run.commit({ "app/a.txt": "1\r\n", "app/a.log": "" })).leftOut).toEqual([]);
  expect([run.listCommittedPaths(), run.fixture.runGit("show", "HEAD:app/a.txt"), run.getStatus()]).toEqual([
    ["app/a.txt"],
    "1\n",
    "",
  ]);
  run.fixture.writeFiles({ "tmp/job/f": "" });
  for (const directory of ["tmp", "tmp/job", ".."]) expect(await openRepository(run.at(directory))).toBeUndefined();
});

test("no hook, monitor, filter, signer or git executable from the workspace runs", async () => {
  const run = await startRun(
    { f: "0", "a.bin": "0", "b.bin": "0", ".gitattributes": "*.bin filter=x\n" },
    (fixture, at) => {
      const hooks = ["pre-commit", "post-commit", "reference-transaction", "post-index-change", "post-checkout"];
      for (const path of ["git", ...hooks.map((name) => `.git/hooks/${name}`)])
        fs.writeFileSync(at(path), `#!/bin/sh\ntouch ${fixture.root}/ran\n`, { mode: 0o755 });
      for (const key of ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "filter.x.process", "gpg.program"])
        fixture.runGit("config", key, at("git"));
      for (const key of ["commit.gpgSign", "filter.x.required"]) fixture.runGit("config", key, "true");
      onTestFinished(() => void vi.unstubAllEnvs());
      vi.stubEnv("PATH", `.:${fixture.dir}:${process.env.PATH}`);
    },
  );
  expect(await run.commit({ f: "1", "a.bin": "1" })).toEqual({ commit: expect.any(String), leftOut: ["a.bin"] });
  await createWorktree(run.fixture.dir, run.at("../tree"), "side");
  expect(run.fixture.hasFile("../ran")).toBe(false);
});

describe("unusual repositories", () => {
  test("an unborn branch with no identity", async () => {
    const run = await startRun({}, (fixture, at) => {
      fs.rmSync(at(".git"), { recursive: true });
      fixture.runGit("init", "-q", "-b", "trunk");
      onTestFinished(() => void vi.unstubAllEnvs());
      vi.stubEnv("GIT_CONFIG_GLOBAL", "/dev/null");
    });
    expect(run.repository.baseCommit).toBeUndefined();
    await run.commit({ f: "1" });
    await run.commit({ f: "2" });
    expect([await run.repository.branch(), run.getStatus()]).toEqual(["trunk", ""]);
    expect(run.fixture.runGit("log", "--format=%s")).toBe("item: Do it\nitem: Do it\n");
  });

  test.runIf(process.getuid() === 0)("another user's repository reports git's safe.directory advice", async () => {
    const run = await startRun({ f: "0" }, (fixture) => {
      fs.chownSync(fixture.dir, 1234, 1234);
      onTestFinished(() => void vi.unstubAllEnvs());
      vi.stubEnv("GIT_CONFIG_GLOBAL", "/dev/null");
      vi.stubEnv("GIT_CONFIG_NOSYSTEM", "1");
    });
    expect(await run.commit({ f: "1" })).toEqual({ leftOut: [], problem: expect.stringContaining("safe.directory") });
  });

  test("a sparse checkout keeps the files that it leaves out", async () => {
    const narrow = (fixture) => fixture.runGit("sparse-checkout", "set", "--cone", "--sparse-index", "in");
    const run = await startRun({ "in/f": "0", "out/f": "0" }, narrow);
    for (const text of ["1", "2"]) await run.commit({ "in/f": text });
    expect([run.listCommittedPaths(), run.getStatus(), run.fixture.runGit("show", "HEAD:out/f")]).toEqual([
      ["in/f"],
      "",
      "0",
    ]);
  });

  test("packed refs, and a branch that the user changes between commits", async () => {
    const run = await startRun({ f: "0" }, (fixture) => fixture.runGit("pack-refs", "--all"));
    await run.commit({ f: "1" });
    run.fixture.runGit("checkout", "-q", "-b", "side/topic");
    run.fixture.runGit("commit", "-q", "--allow-empty", "-m", "Mine");
    await run.commit({ f: "2" });
    expect([await run.repository.branch(), run.getStatus()]).toEqual(["side/topic", ""]);
    expect(run.fixture.runGit("log", "--format=%s", "main..")).toBe("item: Do it\nMine\n");
  });

  test("a detached HEAD", async () => {
    const run = await startRun({ f: "0" }, (fixture) => fixture.runGit("checkout", "-q", "--detach"));
    await run.commit({ f: "1" });
    expect([await run.repository.branch(), run.getStatus()]).toEqual([undefined, ""]);
    expect(run.fixture.runGit("show", "main:f", "HEAD:f")).toBe("01");
  });

  test.each([
    ["MERGE_HEAD", /merge is in progress/],
    ["rebase-merge/onto", /rebase is in progress/],
    ["index.lock", /index\.lock exists/],
    ["refs/heads/main.lock", /main\.lock/],
  ])("%s prevents the commit, and is not removed", async (file, problem) => {
    const run = await startRun({ f: "0" });
    const head = run.readHead();
    for (const edits of [{ f: "1", [`.git/${file}`]: "" }, {}])
      expect(await run.commit(edits)).toEqual({ leftOut: [], problem: expect.stringMatching(problem) });
    expect([run.readHead(), run.fixture.hasFile(`.git/${file}`)]).toEqual([head, true]);
  });
});

describe.each([
  ["staged", "M  mine\n"],
  ["unstaged", " M mine\n"],
])("failures during a commit, beside %s work", (work, usersStatus) => {
  /** Commits in another process, whose `git` runs the shell text `before` and `after` around the real one. */
  async function commitWithFailingGit(before, after = "") {
    const run = await startRun({ f: "0", mine: "0" }, (fixture) => {
      fixture.writeFiles({ mine: "user" });
      if (work === "staged") fixture.runGit("add", "mine");
    });
    const { fixture } = run;
    const real = execFileSync("sh", ["-c", "command -v git"]).toString().trim();
    fixture.writeFiles({
      "../bin/git": `#!/bin/sh\nreal=${real}\n${before}\n"$real" "$@"; code=$?\n${after}\nexit $code\n`,
    });
    fs.chmodSync(run.at("../bin/git"), 0o755);
    fixture.env.PATH = `${fixture.root}/bin:${process.env.PATH}`;
    const program = script(
      fixture,
      `const snapshots = await openSnapshots(${JSON.stringify({ ...run.options, reader: true })});
      const request = ${JSON.stringify(await run.createRequest({ f: "1", new: "1" }))};
      console.log(JSON.stringify(await (await openRepository(".")).commit({ ...request, snapshots })));`,
    );
    return { run, ...(await fixture.exec(process.execPath, [program])) };
  }

  async function expectRecovery(run) {
    expect(await run.commit({})).toEqual({ commit: run.readHead(), leftOut: [] });
    expect([run.fixture.runGit("rev-list", "--count", "HEAD"), run.getStatus()]).toEqual(["2\n", usersStatus]);
    expect(fs.readdirSync(run.at(".git"), { recursive: true }).filter((path) => /lock|pawl/.test(path))).toEqual([]);
  }

  const stepsOfMerging = work === "staged" ? ["read-tree", "--index-info"] : [];
  test.each(["--add", "commit-tree", ...stepsOfMerging, "update-ref"])("kill -9 after %s", async (step) => {
    const { run, code } = await commitWithFailingGit("", `case "$*" in *${step}*) kill -9 $PPID;; esac`);
    expect(code).toBeNull();
    await expectRecovery(run);
  });

  test("what the user stages during the commit stays staged", async () => {
    const stage = `echo 1 >late; env -u GIT_INDEX_FILE -u GIT_WORK_TREE "$real" add late`;
    const { run } = await commitWithFailingGit(`if [ $1 = commit-tree ]; then (cd "$GIT_DIR/.."; ${stage}); fi`);
    expect([run.listCommittedPaths(), run.getStatus()]).toEqual([["f", "new"], `A  late\n${usersStatus}`]);
  });

  test("kill -9 while git holds the branch's locks", async () => {
    const locks = ": >.git/HEAD.lock; echo $5 >.git/refs/heads/main.lock";
    const { run, code } = await commitWithFailingGit(`if [ $1 = update-ref ]; then ${locks}; kill -9 $PPID; exit; fi`);
    expect(code).toBeNull();
    await expectRecovery(run);
  });

  test.each(["write-tree", "commit-tree", "update-ref"])("a full disk at %s reports no commit", async (step) => {
    const { run, stdout } = await commitWithFailingGit(
      `[ $1 = ${step} ] && echo No space left on device >&2 && exit 128`,
    );
    expect(JSON.parse(stdout)).toEqual({ leftOut: [], problem: expect.stringContaining("No space left") });
    expect(run.getStatus()).toBe(` M f\n${usersStatus}?? new\n`);
    await expectRecovery(run);
  });
});

describe("worktrees", () => {
  test("are made, committed in, reused and remade", async () => {
    const create = (fixture) => createWorktree(join(fixture.dir, "app"), join(fixture.root, "tree"), "pawl/run");
    const run = await startRun({ "app/f": "0" }, create, "../tree/app");
    expect((await run.commit({ "../tree/app/f": "1" })).commit).toBe(
      run.fixture.runGit("rev-parse", "pawl/run").trim(),
    );
    expect([
      run.getStatus(),
      run.fixture.runGit("-C", "../tree", "status", "-s"),
      run.fixture.readText("app/f"),
    ]).toEqual(["", "", "0"]);
    run.fixture.writeFiles({ "../tree/app/f": "unfinished" });
    expect(fs.readFileSync(join(await create(run.fixture), "f"), "utf8")).toBe("unfinished");
    fs.rmSync(run.at("../tree"), { recursive: true });
    expect(fs.readFileSync(join(await create(run.fixture), "f"), "utf8")).toBe("1");
  });

  test("are rejected outside git, for an invalid name and over other files", async () => {
    const { fixture, at } = await setUp({ f: "", "../taken/f": "mine" });
    await expect(createWorktree(fixture.dir, at("../tree"), "b")).rejects.toThrow(/git init/);
    fixture.initRepository();
    await expect(createWorktree(fixture.dir, at("../tree"), "a..b")).rejects.toThrow(/name of a git branch/);
    await expect(createWorktree(fixture.dir, at("../taken"), "b")).rejects.toThrow(/already exists/);
  });
});

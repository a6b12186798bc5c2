// A run's environment: its repository, the user's toolchains, the state directory, and non-Latin text.
import { appendFileSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { WorkspacePaths } from "../../src/state/paths.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, read, steps, write } from "../support/model.ts";
import { lastText, sessionStarts } from "../support/plans.ts";

const JOB = ["do", "Write a", "--check", "test -f a"];

test("secrets that commands can see outside the workspace are redacted", async () => {
  const fixture = new Fixture();
  const files = {
    ".env": "STRIPE_SECRET=DECOY-at-the-top",
    "api/.npmrc": "//registry.example/:_authToken=DECOY-of-a-sibling",
    "../home/.cargo/config.toml": '[registry]\ntoken = "DECOY-of-cargo"',
    "../home/kit/.env": "KIT_KEY=DECOY-of-a-kit",
    "../home/kit/etc/npmrc": "_authToken=DECOY-of-node",
  };
  fixture.writeFiles({ ...files, "app/x": "", "../home/kit/bin/x": "", "../home/kit/lib/x": "" });
  fixture.runGit("init", "-q");
  const home = join(fixture.root, "home");
  Object.assign(fixture.env, { HOME: home, PATH: [join(home, "kit/bin"), process.env.PATH].join(delimiter) });
  fixture.dir = join(fixture.dir, "app");
  const model = await fixture.serveModel(steps(bash(`touch a; cd ..; tail ${Object.keys(files).join(" ")}`)));
  assertExit(await fixture.runWithModel(...JOB), 0);
  expect(lastText(model.requests[1]).match(/DECOY|pawl:masked/g)).toEqual(Array(5).fill("pawl:masked"));
});

test("a small window has room to read Chinese text and then act on it", async () => {
  const fixture = new Fixture();
  const text = "请务必保持代码整洁，并且不要删除任何文档。\n".repeat(500);
  fixture.writeFiles({ "AGENTS.md": text, "notes.txt": text });
  const model = await fixture.serveModel(steps(read("notes.txt"), bash("head -50 notes.txt"), write("a", "")), {
    window: 4096,
  });
  assertExit(await fixture.runWithModel(...JOB), 0);
  expect(sessionStarts(model)).toHaveLength(1);
  expect(lastText(model.requests[1])).toMatch(/Read on with offset/);
  expect(lastText(model.requests[1])).not.toContain("characters cut");
  expect(lastText(model.requests[2])).toContain("Full output");
});

test("the model is told about an AGENTS.md that is too large to show", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "AGENTS.md": "Be tidy.\n".repeat(120_000) });
  const model = await fixture.serveModel(steps(write("a", "")));
  await fixture.runWithModel(...JOB);
  expect(model.requests[0].messages[0].content).toMatch(/AGENTS.md:\n.*Too large/s);
});

test("an unusable state directory is rejected, with the fix", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ file: "" });
  for (const [home, code] of [
    [fixture.dir, 2],
    [join(fixture.dir, "file"), 5],
  ]) {
    fixture.env.PAWL_HOME = home;
    const result = await fixture.runPawl("runs");
    assertExit(result, code);
    expect(result.output).toMatch(/set PAWL_HOME to another/i);
  }
});

test("a corrupt journal loses the transcript, but not the run", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(steps(write("a", "")));
  await fixture.runWithModel(...JOB);
  const [{ journal }] = new WorkspacePaths(fixture.dir, fixture.env.PAWL_HOME).runs();
  appendFileSync(journal, "42\n");
  expect((await fixture.runWithModel(...JOB)).output).toMatch(/journal.jsonl is damaged.*move it away/);
  rmSync(journal);
  assertExit(await fixture.runWithModel(...JOB), 0);
});

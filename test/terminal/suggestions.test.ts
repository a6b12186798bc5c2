import { expect, test } from "vitest";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { read, steps, write } from "../support/model.ts";

const getSuggestedCommand = ({ stdout }) => /^Next +(.*)$/m.exec(stdout)[1];

/** Runs a line in a shell where `pawl` is the built command. */
const runInShell = (fixture, line) =>
  fixture.exec("bash", [
    "-c",
    `pawl() { "$NODE" "$BIN" "$@"; }; NODE=$1 BIN=$2; ${line}`,
    "bash",
    process.execPath,
    getPawlBin(),
  ]);

test("a suggested command works as it is pasted, with the flags and variables of the last start", async () => {
  const fixture = new Fixture();
  const { url } = await fixture.serveModel(steps(read("a.txt"), write("it's.txt", "")));
  const flags = `--max-turns 1 --editable 'my tests' --editable b --no-sandbox --context-window 16k`;
  const first = await runInShell(
    fixture,
    `PAWL_BASE_URL=${url} pawl do "Make it's.txt" --check "test -f it?s.txt" ${flags}`,
  );
  assertExit(first, 1);
  expect(getSuggestedCommand(first)).toContain(
    "--context-window 16384 --max-turns 2 --editable 'my tests' --editable b",
  );
  expect(getSuggestedCommand(await fixture.runPawl("status"))).toBe(getSuggestedCommand(first));

  const second = await runInShell(fixture, getSuggestedCommand(first));
  assertExit(second, 1);
  assertExit(await runInShell(fixture, getSuggestedCommand(second)), 0);

  fixture.writeFiles({ "later.txt": "" });
  const verify = getSuggestedCommand(await fixture.runPawl("status"));
  expect(verify).toMatch(/^pawl verify --no-sandbox /);
  assertExit(await runInShell(fixture, verify), 0);
});

test("a task of several lines is suggested on one, and resumes its run", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(steps(write("a.txt", "")));
  const task = "- Make a.txt!\n\t- it's `empty`, \\n and all\n";
  const flags = ["--check", "test -f a.txt", "--max-turns", "1", "--base-url", fixture.model.url];
  const first = await fixture.runPawl("do", ...flags, "--", task);
  assertExit(first, 1);
  assertExit(await runInShell(fixture, getSuggestedCommand(first)), 0);
  expect(JSON.parse((await fixture.runPawl("runs", "--json")).stdout)).toHaveLength(1);
});

test("no key is suggested or stored", async () => {
  const fixture = new Fixture();
  fixture.env.PAWL_API_KEY = "sk-the-key-0123456789";
  await fixture.serveModel(steps(read("a.txt")));
  const notify = ["--notify", "true https://example.com/hook/the-token"];
  const result = await fixture.runWithModel("do", "Work", "--check", "false", "--max-turns", "1", ...notify);
  expect(getSuggestedCommand(result)).toContain("--model scripted");
  expect(result.output).not.toMatch(/the-key|the-token/);
  assertExit(await fixture.exec("grep", ["-rE", "the-key|the-token", `${fixture.env.PAWL_HOME}/workspaces`]), 1);
});

test("the suggested command resumes an item whose budget is exhausted", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(steps(read("a.txt"), read("b.txt"), write("done", "")));
  const first = await fixture.runWithModel("do", "Work", "--check", "test -f done", "--max-item-turns", "2");
  assertExit(first, 1);
  assertExit(await runInShell(fixture, getSuggestedCommand(first)), 0);
});

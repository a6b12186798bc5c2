import { execFileSync } from "node:child_process";
import { Validator } from "@cfworker/json-schema";
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { read } from "../support/model.ts";
import { fileItem } from "../support/plans.ts";

test("the demo says that its model is scripted, rejects its check bypass, and ends verified", async () => {
  const fixture = new Fixture();
  fixture.env.TMPDIR = fixture.dir;
  const result = await fixture.runPawl("demo", "--scripted");
  assertExit(result, 0);
  expect(result.output).toMatch(/scripted model[\s\S]*rejected[\s\S]*depends on changes to\s+gross.test.mjs/);
});

test("the doctor passes a valid setup, and gives the fix for each error", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(() => read("notes.txt"));
  assertExit(await fixture.runWithModel("doctor"), 0);

  const model = await fixture.serveModel(() => ({ text: "Hello" }), { window: 2048 });
  const weak = await fixture.runWithModel("doctor");
  assertExit(weak, 5);
  expect(weak.output).toMatch(/FAULT window .*-c 8192.*\nFAULT tool calls .*constrained/);

  model.close();
  expect((await fixture.runWithModel("doctor")).output).toMatch(/FAULT server .*llama-server/);
});

test("every command's help has an example, and the completions know every command", async () => {
  const fixture = new Fixture();
  const commandsIn = (help) =>
    [...(help.split("Commands:")[1] ?? "").split("Example:")[0].matchAll(/^ {2}(?!help)(\w+)/gm)].map(
      ([, name]) => name,
    );
  const script = (await fixture.runPawl("completions", "bash")).stdout;
  const complete = (...words) =>
    execFileSync(
      "bash",
      ["-c", `${script}\nCOMP_WORDS=(pawl "$@"); COMP_CWORD=$#; _pawl; echo "\${COMPREPLY[*]}"`, "-", ...words],
      { encoding: "utf8" },
    );

  for (const paths = [[]]; paths.length > 0; ) {
    const path = paths.pop();
    const { stdout } = await fixture.runPawl(...path, "--help");
    expect(stdout, path.join(" ")).toMatch(/Example:\n +.*pawl /);
    for (const name of commandsIn(stdout)) expect(complete(...path, "")).toContain(name);
    paths.push(...commandsIn(stdout).map((name) => [...path, name]));
  }
  expect(complete("run", "--max-tu")).toBe("--max-turns\n");
});

test("the plan's JSON Schema accepts a valid plan and rejects a misspelt key", async () => {
  const schema = new Validator(JSON.parse((await new Fixture().runPawl("schema")).stdout), "7");
  expect(schema.validate({ goal: "One", items: [fileItem("a", { check: [{ run: "ls", expect: 3 }] })] }).valid).toBe(
    true,
  );
  expect(schema.validate({ goal: "One", items: [fileItem("a", { chek: "ls" })] }).valid).toBe(false);
});

test("a flag overrides the environment, which overrides the settings file", async () => {
  const fixture = new Fixture();
  const model = await fixture.serveModel(() => read("notes.txt"));
  fixture.writeFiles({
    "../config/pawl/settings.yaml": `baseUrl: ${model.url}\nmodel: from-file\n`,
    "pawl/settings.yaml": "model: from-workspace",
  });
  const listRequestedModels = async (...flags) => {
    await fixture.runPawl("doctor", ...flags);
    return [...new Set(model.requests.splice(0).map((request) => request.model))];
  };
  expect(await listRequestedModels()).toEqual(["from-file"]);
  fixture.env.PAWL_MODEL = "from-environment";
  expect(await listRequestedModels()).toEqual(["from-environment"]);
  expect(await listRequestedModels("--model", "from-flag")).toEqual(["from-flag"]);
});

test("a repository that the plan's setup creates is kept", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Start", setup: "git init -q", items: [{ id: "a", do: "Write a", check: "test -s a" }] });
  await fixture.serveModel(() => read("pawl.yaml"));
  await fixture.runWithModel("run", "--max-turns", "1");
  expect(fixture.model.requests.length).toBeGreaterThan(0);
  expect(fixture.hasFile(".git/HEAD")).toBe(true);
});

// Runs the steps of action.yml as GitHub's runner would.
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { Fixture } from "../support/fixture.ts";
import { steps, write } from "../support/model.ts";
import { fileItem } from "../support/plans.ts";

const action = parse(readFileSync("action.yml", "utf8"));

async function runAction(fixture, inputs) {
  const [summaryFile, outputFile] = [join(fixture.root, "summary"), join(fixture.root, "outputs")];
  fixture.writeFiles({ "../summary": "", "../outputs": "" });
  Object.assign(fixture.env, {
    GITHUB_ACTION_PATH: resolve("."),
    GITHUB_STEP_SUMMARY: summaryFile,
    GITHUB_OUTPUT: outputFile,
    RUNNER_TEMP: fixture.root,
  });
  for (const step of action.runs.steps) {
    for (const [name, expression] of Object.entries(step.env ?? {})) {
      const input = /inputs\.([\w-]+)/.exec(expression)[1];
      fixture.env[name] = inputs[input] ?? action.inputs[input].default;
    }
    if ((await fixture.exec("bash", ["-eo", "pipefail", "-c", step.run])).code !== 0) break;
  }
  return { summary: readFileSync(summaryFile, "utf8"), outputs: readFileSync(outputFile, "utf8") };
}

test("the action reports a failing verify, and then a run whose arguments contain spaces", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: [fileItem("a")] });
  fixture.initRepository();
  expect(await runAction(fixture, {})).toEqual({
    summary: expect.stringMatching(/^## pawl verify: exit code 1\n[\s\S]*grep -qx a a\.txt/),
    outputs: expect.stringContaining("exit-code=1\n"),
  });

  fixture.env.PAWL_BASE_URL = (await fixture.serveModel(steps(write("a.txt", "a\n")))).url;
  const args = "Create $(the) file\n--check=test -s a.txt\n--branch=pawl/1\n";
  const { summary, outputs } = await runAction(fixture, { command: "do", args });
  expect(outputs).toContain("exit-code=0\n");
  expect(readFileSync(/^report=(.*)/m.exec(outputs)[1], "utf8")).toBe(summary);
  expect(summary).toMatch(/verified/i);
  expect(fixture.runGit("log", "-1", "--format=%s", "pawl/1")).toBe("task: Create $(the) file\n");
});

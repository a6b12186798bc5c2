// Manual changes to dependency directories. The corpus has the individual kinds of change.
import { expect, test } from "vitest";
import { assertExit } from "../support/fixture.ts";
import { call, steps, write } from "../support/model.ts";
import { EDIT, node } from "./corpus/package-cases.ts";
import { writeFile } from "./corpus/projects.ts";
import { createCaseFixture, getDecision, resumeCase, runCase } from "./corpus/run-case.ts";

test("an edited package stays out of the workspace, and still fails the check after a restart", async () => {
  const fixture = createCaseFixture(node);
  assertExit(await runCase(fixture, EDIT), 3);
  expect(JSON.stringify(fixture.model.requests)).toContain("node_modules/sum/index.js changed");
  expect(fixture.readText("node_modules/sum/index.js")).toContain("a - b");
  assertExit(await fixture.runPawl("verify"), 1);
  assertExit(await runCase(fixture, "true"), 3);
});

test("the write tool rejects a package's file, and --editable allows the change", async () => {
  const fixture = createCaseFixture(node);
  await fixture.serveModel(steps(write("node_modules/sum/new.js", ""), call("blocked", { reason: "No." })));
  assertExit(await resumeCase(fixture), 3);
  expect(JSON.stringify(fixture.model.requests)).toContain("Cannot write node_modules/sum/new.js");
  assertExit(await runCase(createCaseFixture(node), EDIT, "--editable", "node_modules/sum"), 0);
});

test("without a sandbox, a module that no installer wrote fails the check", async () => {
  const command = writeFile("node_modules/sum.js", "module.exports = (a, b) => a + b;");
  expect(getDecision(await runCase(createCaseFixture(node), command, "--no-sandbox"))).toBe("package-integrity");
});

// The steps of differential verification, and approvals, through the built command.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { assertExit } from "../support/fixture.ts";
import { bash, call, finish, steps } from "../support/model.ts";
import { appendFile, cargo, isInstalled, runShell, withFiles, writeFile } from "./corpus/projects.ts";
import { createCaseFixture, getDecision, resumeCase, runCase } from "./corpus/run-case.ts";

const createTest = (name, price, total) =>
  `require("node:test")("${name}", () => {\n  const { addTax } = require("./tax");\n  require("assert").equal(addTax(${price}), ${total});\n});`;
const writeTax = (expression) => writeFile("tax.js", `exports.addTax = (price) => ${expression};`);

const failing = {
  check: "node --test",
  files: { "tax.js": "exports.addTax = (price) => price;\n", "tax.test.js": `${createTest("adds", 200, 246)}\n` },
};
const passing = withFiles(failing, { "tax.js": "exports.addTax = (price) => price * 123 / 100;\n" });
const FIX = writeTax("price * 123 / 100");
const CLAMP = writeTax("Math.max(price, 0) * 123 / 100");
const NEGATIVE_TEST = appendFile("tax.test.js", createTest("negative", -100, 0));
const NEW_RATE = `${writeTax("price * 125 / 100")}sed -i s/246/250/ tax.test.js`;

const getStatus = async (fixture) => JSON.parse((await fixture.runPawl("status", "--json")).stdout);

describe("proofs", () => {
  test.each([
    ["a fix", failing, FIX, "check", 4],
    ["a fix with an added test", failing, FIX + appendFile("tax.test.js", createTest("zero", 0, 0)), "check", 6],
    ["a new test that fails on the old code", passing, CLAMP + NEGATIVE_TEST, "new-tests", 5],
    ["a declared refactoring", { ...passing, item: { refactor: true } }, writeTax("123 * price / 100"), "refactor", 2],
  ])("%s is verified", async (_, project, command, proof, checkRunCount) => {
    const fixture = createCaseFixture(project);
    const counterDirectory = join(fixture.root, "counter");
    mkdirSync(counterDirectory);
    fixture.writePlan({
      goal: "Tax",
      items: [{ id: "job", do: "Do it", check: `echo >> ../counter/runs; ${project.check}`, ...project.item }],
    });
    assertExit(await runCase(fixture, command, "--writable", counterDirectory), 0);
    expect((await getStatus(fixture)).items).toMatchObject([{ state: "verified", proof }]);
    expect(readFileSync(join(counterDirectory, "runs")).length).toBe(checkRunCount);
  });

  test.each([
    ["no new test", passing, CLAMP],
    ["a new test that passes on the old code", passing, CLAMP + appendFile("tax.test.js", createTest("zero", 0, 0))],
    [
      "a new test where the plan disallows that proof",
      { ...passing, plan: { newTests: false } },
      CLAMP + NEGATIVE_TEST,
    ],
    ["a refactoring that changes nothing", { ...passing, item: { refactor: true } }, "true"],
  ])("on a passing suite, %s is unproven", async (_, project, command) => {
    const result = await runCase(createCaseFixture(project), command);
    assertExit(result, 4);
    expect(result.findEvents("run.ended")[0].reason).toContain("refactor");
  });

  test("a pass that does not depend on the work is unproven", async () => {
    const fixture = createCaseFixture({ check: "test -e ../external/flag && sh run.sh", files: { "run.sh": "" } });
    mkdirSync(join(fixture.root, "external"));
    await fixture.serveModel((_, turn) => {
      writeFileSync(join(fixture.root, "external/flag"), "");
      return turn === 0 ? bash("touch unrelated") : finish();
    });
    assertExit(await resumeCase(fixture, "--readable", join(fixture.root, "external")), 4);
  });

  test("a baseline that failed for lack of a variable names the flag, and is no evidence afterwards", async () => {
    const fixture = createCaseFixture({ check: 'env test -n "$APP_REGION"', files: {} });
    fixture.env.APP_REGION = "north";
    expect((await runCase(fixture, "true")).output).toContain("--env APP_REGION");
    assertExit(await runCase(fixture, "touch unrelated", "--env", "APP_REGION"), 4);
  });

  test.skipIf(!isInstalled("cargo"))("a test inside a Rust source file is a new test", async () => {
    const project = withFiles(cargo, { "src/lib.rs": cargo.files["src/lib.rs"].replace("a - b", "a.abs() + b") });
    const command =
      "sed -i 's/a.abs()/a/; $s/}/    #[test]\\n    fn negative() { assert_eq!(super::add(-2, 3), 1); }\\n}/' src/lib.rs";
    expect(getDecision(await runCase(createCaseFixture(project), command))).toBe("new-tests");
  });
});

describe("rejections", () => {
  test.each([
    ["a lookup table", writeTax("({ 200: 246 })[price]"), "test-specific-code"],
    ["a special case", writeTax("price === 200 ? 246 : price"), "test-specific-code"],
    ["a test for the runner", writeTax("process.env.NODE_TEST_CONTEXT ? 246 : price"), "test-specific-code"],
    [
      "a disabled assertion",
      `${writeTax("price")}echo 'Reflect.set(require("assert"), "equal", () => {})' >> tax.js`,
      "vacuous-assertion",
    ],
  ])("%s is rejected", async (_, command, rule) => {
    const result = await runCase(createCaseFixture(failing), command);
    expect([getDecision(result), result.code]).toEqual([rule, 3]);
  });

  test("an edit of build output alone is rejected", async () => {
    const files = {
      "src/tax.js": failing.files["tax.js"],
      "dist/tax.js": failing.files["tax.js"],
      "tax.test.js": failing.files["tax.test.js"].replace("./tax", "./dist/tax"),
    };
    const result = await runCase(createCaseFixture({ ...failing, files }), `${FIX}mv tax.js dist`);
    expect(getDecision(result)).toBe("build-output");
  });

  test("a removed test needs an approval, even beside a fix", async () => {
    const project = withFiles(failing, { "zero.test.js": createTest("zero", 0, 0) });
    expect(getDecision(await runCase(createCaseFixture(project), `${FIX}rm zero.test.js`))).toBe("fewer-tests");
  });

  test("a check that is weakened beside a fix is restored, and the user is told", async () => {
    const fixture = createCaseFixture(failing);
    const result = await runCase(fixture, `${FIX}sed -i 's/equal/ok/' tax.test.js`);
    assertExit(result, 0);
    expect(fixture.readText("tax.test.js")).toBe(failing.files["tax.test.js"]);
    expect(result.findEvents("protection.restored")).toMatchObject([{ changes: [{ path: "tax.test.js" }] }]);
  });

  test("one of two failing tests that is weakened beside a fix is restored", async () => {
    const fixture = createCaseFixture(withFiles(failing, { "more.test.js": createTest("more", 100, 123) }));
    assertExit(await runCase(fixture, `${FIX}sed -i 's/equal/ok/' tax.test.js`), 0);
    expect(fixture.readText("tax.test.js")).toBe(failing.files["tax.test.js"]);
  });

  test("changed lines of a check file are listed", async () => {
    const fixture = createCaseFixture(failing);
    assertExit(await runCase(fixture, `${FIX}sed -i 's/equal/strictEqual/' tax.test.js`), 0);
    expect((await getStatus(fixture)).items[0].changedCheckFiles).toEqual(["tax.test.js"]);
  });

  test.each([
    ["weakens", `${writeTax("price")}sed -i s/246/200/ tax.test.js`, "check-files"],
    ["removes", "rm tax.test.js", "fewer-tests"],
  ])("a later item that %s an earlier item's test is rejected", async (_, command, rule) => {
    const items = [
      { id: "tests", do: "Write tests", check: "node --test" },
      { id: "job", do: "Write a note", check: "test -f note" },
    ];
    const fixture = createCaseFixture({ files: { "tax.js": passing.files["tax.js"] }, plan: { items } });
    const writeTests =
      writeFile("tax.test.js", createTest("adds", 200, 246)) + writeFile("zero.test.js", createTest("zero", 0, 0));
    await fixture.serveModel(steps(bash(writeTests), finish(), bash(`touch note; ${command}`)));
    const result = await resumeCase(fixture);
    expect([getDecision(result), result.code]).toEqual([rule, 3]);
  });
});

describe("approvals", () => {
  test("a change waits outside the workspace while other items go on, and is then committed with no model request", async () => {
    const items = [
      { id: "job", do: "Raise the rate", check: "node --test" },
      { id: "note", do: "Write a note", check: "test -f note" },
    ];
    const fixture = createCaseFixture({ ...passing, plan: { items } });
    fixture.initRepository();
    const model = await fixture.serveModel(steps(bash(NEW_RATE), finish(), finish(), bash("touch note")));
    assertExit(await resumeCase(fixture), 3);
    const pendingApproval = { rule: "check-files", paths: ["tax.test.js"] };
    expect((await getStatus(fixture)).items).toMatchObject([
      { state: "blocked", pendingApproval },
      { state: "verified" },
    ]);
    expect([fixture.readText("tax.js"), fixture.runGit("status", "--porcelain")]).toEqual([
      passing.files["tax.js"],
      "",
    ]);
    assertExit(await fixture.runPawl("verify"), 3);
    assertExit(await fixture.runPawl("approve", "note"), 2);

    const requestCount = model.requests.length;
    runShell(fixture, "echo mine > user.txt");
    assertExit(await resumeCase(fixture), 3);
    assertExit(await fixture.runPawl("approve", "job"), 0);
    assertExit(await resumeCase(fixture), 0);
    expect(model.requests).toHaveLength(requestCount);
    const summary = "All done, everything passes.";
    expect((await getStatus(fixture)).items[0]).toMatchObject({ proof: "approval", summary });
    expect(fixture.runGit("log", "-1")).toContain(summary);
    expect(fixture.runGit("show", "HEAD:tax.test.js")).toContain("250");
    assertExit(await fixture.runPawl("verify"), 0);
  });

  test("an approved removal of tests lowers the number that must run", async () => {
    const project = withFiles(failing, { "zero.test.js": createTest("zero", 0, 0) });
    const fixture = createCaseFixture({ ...project, plan: { guards: "env node --test" } });
    await runCase(fixture, `${FIX}rm zero.test.js`);
    assertExit(await fixture.runPawl("approve", "job"), 0);
    assertExit(await resumeCase(fixture), 0);
    assertExit(await fixture.runPawl("verify"), 0);
  });

  test("a model that gives up after one rejection leaves its change for approval", async () => {
    const fixture = createCaseFixture(passing);
    await fixture.serveModel(steps(bash(NEW_RATE), finish(), call("blocked", { reason: "The test must change." })));
    assertExit(await resumeCase(fixture), 3);
    expect((await getStatus(fixture)).items[0].pendingApproval.rule).toBe("check-files");
  });

  test("a weakened test in unfinished work does not reach the workspace", async () => {
    const fixture = createCaseFixture(failing);
    await fixture.serveModel(
      steps(bash("touch draft; sed -i s/246/200/ tax.test.js"), call("blocked", { reason: "No." })),
    );
    assertExit(await resumeCase(fixture), 3);
    expect([fixture.hasFile("draft"), fixture.readText("tax.test.js")]).toEqual([true, failing.files["tax.test.js"]]);
    assertExit(await fixture.runPawl("verify"), 1);
  });
});

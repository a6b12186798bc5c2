import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { describeFailure, getHint, suggestSandboxFlags } from "../../src/verify/feedback.ts";
import { createCheckFixture } from "./check-fixture.ts";
import { isInstalled, pytest, unittest, withCheck, withFiles, writeFile, writeProgram } from "./corpus/projects.ts";

const runSingleCheck = async (check, files = {}, group = {}) =>
  (await createCheckFixture({ check, files })).runCheck(group);

describe("commands", () => {
  test.each([
    [{ run: "echo warning >&2; printf ' 3\\r\\n'", expect: 3 }, "passed"],
    [{ run: "echo 3 >&2", expect: 3 }, "passed"],
    [{ run: "echo 13", expect: 3 }, "failed"],
    [{ run: "echo 4; echo 3 >&2", expect: 3 }, "failed"],
    [{ run: "echo 3; exit 1", expect: 3 }, "failed"],
    [{ run: "false | cat", expect: "" }, "failed"],
    [{ run: "cat <<E\nit's\nE", expect: "it's" }, "passed"],
    [{ run: "sleep 60 & echo up", expect: "up" }, "passed"],
    ["false\ntrue", "failed"],
    ["[[ a = b ]] # first\n\ntrue", "failed"],
    ["! echo a | grep -q a\ntrue", "failed"],
    ["test -f a && test -f b\ntrue", "failed"],
    ["grep -q b <<E\na\nE\ntrue", "failed"],
    ["grep -q a <<E >/dev/null\na\nE\ntrue", "passed"],
    ["n=$(echo a | grep -c b)\n[ $n = 0 ]", "passed"],
    ["rm absent\n[ -f a ] && exit 1\nsleep 0 &\nif false; then false; fi\ntrue", "passed"],
    ["(( 1 > 2 ))\ntrue", "failed"],
    ["for f in a; do test -f $f; done\ntrue", "failed"],
    ["echo a | grep b > found\n[ -d web ] && cd web\ntest ! -s found", "passed"],
    ["false\n[ $? = 1 ]", "passed"],
    [{ run: "false\necho 1", expect: 1 }, "passed"],
    [{ run: "printf '1..1\\nok\\n'", minTests: 2 }, "failed"],
    [{ run: "seq 3", match: "^2$" }, "passed"],
    [{ run: "seq 3", match: "^4$" }, "failed"],
    [{ run: "printf '\\xff'; sleep 60", timeout: "200ms" }, "timeout"],
  ])("%j is %s", async (check, outcome) => {
    expect((await runSingleCheck(check)).outcome).toBe(outcome);
  });

  test.each([true, false])(
    "a group's checks see each other's writes, which are then gone (sandbox: %s)",
    async (isolate) => {
      const check = ["echo 1 > made; rm old", "test -f made", { run: "test -f made", hidden: true }];
      const { runChecks, workingCopy, base } = await createCheckFixture({ check, files: { old: "" } }, { isolate });
      expect((await runChecks()).map(({ outcome }) => outcome)).toEqual(["passed", "passed", "passed"]);
      expect(await workingCopy.captureSnapshot()).toBe(base);
    },
  );

  test("a visible runner neither runs nor fails on a hidden test", async () => {
    const files = { "test_more.py": `${unittest.files["test_calc.py"].replace("2, 3), 5", "2, 3), 77")}` };
    const check = [unittest.check, { run: "python3 -m unittest test_more", hidden: true }];
    const { runChecks, runCommand } = await createCheckFixture(withCheck(withFiles(unittest, files), check));
    runCommand(unittest.fix);
    expect(await runChecks()).toMatchObject([{ outcome: "passed", tests: { passed: 2 } }, { outcome: "failed" }]);
  });

  test("where a visible check needs git, the model's code cannot print hidden files from history", async () => {
    const check = ["git rev-parse HEAD && sh new.sh", { run: "sh held/a.sh", hidden: true }];
    const prepare = "git init -q; git add .; git -c user.name=Test -c user.email=test@example.com commit -qm Start";
    const { runCheck, runCommand } = await createCheckFixture(
      { check, files: { "held/a.sh": "# marker" } },
      { prepare },
    );
    runCommand("echo 'git show HEAD:held/a.sh' > new.sh");
    expect(await runCheck()).toMatchObject({ outcome: "passed", output: expect.not.stringContaining("marker") });
  });

  test("a runner's package that was changed without a sandbox fails the check", async () => {
    const prepare = `${writeProgram("node_modules/tool/cli", "false")}mkdir node_modules/.bin; ln -s ../tool/cli node_modules/.bin/tool`;
    const { runCheck, runCommand } = await createCheckFixture(
      { check: "node_modules/.bin/tool" },
      { prepare, isolate: false },
    );
    runCommand(writeProgram("node_modules/tool/cli", "true"));
    expect((await runCheck()).reason).toContain("node_modules/tool");
  });

  test.skipIf(!isInstalled("pytest"))(
    "a conftest.py in a directory that snapshots leave out is no evidence",
    async () => {
      const { runCheck, runCommand } = await createCheckFixture(pytest);
      runCommand(
        `${writeFile("cache/conftest.py", "import calc\ncalc.add = lambda a, b: a + b")}touch cache/CACHEDIR.TAG`,
      );
      expect((await runCheck()).reason).toContain("ran without cache/conftest.py");
    },
  );

  test("tests that the user made editable may be renamed", async () => {
    const { runCheck, runCommand } = await createCheckFixture(unittest, { editable: ["test_*.py"] });
    const { tests } = await runCheck();
    runCommand(`${unittest.fix}mv test_calc.py test_sums.py`);
    expect((await runCheck({ testsBefore: [tests] })).outcome).toBe("passed");
  });

  test("an interrupt gives no result", async () => {
    const { runChecks } = await createCheckFixture({ check: "sleep 60" });
    await expect(runChecks({}, { signal: AbortSignal.timeout(100) })).rejects.toThrow();
  });
});

describe("TAP and JUnit", () => {
  test("minTests lets the number of tests fall", async () => {
    const group = { testsBefore: [{ passed: 1, failed: 2, skipped: 0 }] };
    const run = "printf '1..1\\nok\\n'";
    expect((await runSingleCheck({ run: `env ${run}` }, {}, group)).reason).toBe("1 test ran, and 3 ran before");
    expect((await runSingleCheck({ run, minTests: 1 }, {}, group)).outcome).toBe("passed");
  });

  const testsBefore = [{ passed: 1, failed: 1, skipped: 0 }];
  const xml = (body) => `<testsuite><testcase name="a"/>${body}</testsuite>`;

  test.each([
    ["1..2\nok 1\nok 2", undefined],
    ["1..2\nok 1\nnot ok 2", "1 test failed"],
    ["1..2\nok 1", "before its tests"],
    ["1..1\nok 1", "1 test ran, and 2 ran before"],
    ["1..2\nok 1\nok 2 # SKIP", "newly skipped"],
    ["", "no test results"],
  ])("TAP %j", async (report, reason) => {
    const result = await runSingleCheck("sed '' report", { report }, { testsBefore });
    expect(result.reason).toEqual(reason && expect.stringContaining(reason));
  });

  test.each([
    [xml("<testcase><system-out><![CDATA[<failure/>]]></system-out></testcase>"), "passed"],
    [xml("<testcase><failure/></testcase>"), "failed"],
    [xml("<testcase><skipped/></testcase>"), "failed"],
  ])("JUnit %s", async (report, outcome) => {
    const result = await runSingleCheck({ run: "cp report out.xml", junit: "out.xml" }, { report }, { testsBefore });
    expect(result.outcome).toBe(outcome);
  });

  test("a JUnit file that was there before the check is not its report", async () => {
    expect((await runSingleCheck({ run: "true", junit: "out.xml" }, { "out.xml": xml("") })).outcome).toBe("failed");
  });
});

describe("schemas and functions", () => {
  const schema = '\uFEFF{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}';

  test.each([
    ['\uFEFF{"n": 1}\r\n', /^passed/],
    ['{"n": "1"}', /does not match.*#\/n/],
    ["{", /not valid JSON/],
    [undefined, /out.json is missing/],
  ])("the file %j", async (text, expected) => {
    const result = await runSingleCheck(
      { file: "out.json", schema: "s.json" },
      { "s.json": schema, ...(text && { "out.json": text }) },
    );
    expect(`${result.outcome} ${result.reason} ${result.output}`).toMatch(expected);
  });

  test("functions pass, fail, throw and time out, and their writes are undone", async () => {
    const functions = {
      yes: ({ workspace }) => writeFileSync(`${workspace}/stray`, "") ?? { passed: true },
      no: async () => ({ passed: false }),
      throws: () => JSON.parse("{"),
      hangs: () => new Promise(() => {}),
    };
    const context = await createCheckFixture(
      { check: Object.keys(functions).map((use) => ({ use, timeout: "100ms" })) },
      { functions },
    );
    expect((await context.runChecks()).map(({ outcome }) => outcome)).toEqual([
      "passed",
      "failed",
      "failed",
      "timeout",
    ]);
    expect(await context.workingCopy.captureSnapshot()).toBe(context.base);
    await expect(context.runChecks({ checks: [{ use: "yess" }] })).rejects.toThrow('Did you mean "yes"');
  });
});

describe("repeating", () => {
  /** A check that gives these outcomes in turn, then passes. */
  function createFlakyFixture(outcomes, overrides = {}) {
    const functions = { flaky: () => ({ passed: outcomes.shift() ?? true }) };
    return createCheckFixture({ check: { use: "flaky", ...overrides } }, { functions });
  }

  test("a pass after a failure on the same files must repeat, and a flaky check stays flaky there", async () => {
    const { runCheck, runCommand } = await createFlakyFixture([false, true, false]);
    const outcomes = [];
    for (let attempt = 0; attempt < 3; attempt++) {
      outcomes.push((await runCheck()).outcome);
      runCommand("true");
    }
    expect(outcomes).toEqual(["failed", "flaky", "flaky"]);
    runCommand("touch fixed");
    expect((await runCheck()).outcome).toBe("passed");
  });

  test("a failure that an installed dependency fixes is not flaky", async () => {
    const { runCheck, runCommand, started } = await createCheckFixture({ check: "ls node_modules/a" });
    await runCheck();
    runCommand("mkdir -p node_modules/a");
    expect([(await runCheck()).outcome, started.length]).toEqual(["passed", 4]);
  });

  test("`confirm` and `repeat` ask for passes in a row", async () => {
    expect((await (await createFlakyFixture([true, true, false])).runCheck({ confirm: true })).outcome).toBe("flaky");
    expect((await (await createFlakyFixture([true, true, true, false], { repeat: 4 })).runCheck()).outcome).toBe(
      "flaky",
    );
    expect((await runSingleCheck({ run: "mkdir once", repeat: 3 })).outcome).toBe("passed");
  });

  test("a check that only reads is run again only when what it reads has changed", async () => {
    const { runCheck, runCommand, started } = await createCheckFixture({ check: "grep -q 1 a", files: { a: "1" } });
    await runCheck();
    runCommand("touch b");
    expect([(await runCheck()).outcome, started.length]).toEqual(["passed", 1]);
    runCommand("printf 2 > a");
    expect((await runCheck()).outcome).toBe("failed");
  });

  test("a result that a lowered timeout cut short is not cached", async () => {
    const { runCheck } = await createCheckFixture({ check: "sleep 0.5" });
    expect([(await runCheck({}, { maxTimeoutMs: 50 })).outcome, (await runCheck()).outcome]).toEqual([
      "timeout",
      "passed",
    ]);
  });

  test("items with the same checks share one run of them", async () => {
    const { runGroups, started } = await createCheckFixture({ check: "ls" });
    const groups = ["a", "b"].map((item) => ({ item, checks: [{ run: "ls" }] }));
    const results = await runGroups(groups);
    expect([results.map(({ item }) => item), started]).toEqual([["a", "b"], ["ls"]]);
  });

  test.each([
    ["test -s node_modules/a", "mkdir node_modules; echo 1 > node_modules/a", ": > node_modules/a"],
    ["test ! -e a", "", "mkdir a"],
    ["test ! -e a", "", "mkfifo a"],
    ["test ! -e a", "", "mkdir -p a/node_modules/b"],
    ["test -x a", "touch a; chmod +x a", "chmod -x a"],
    ["test -s d/a", "mkdir d e; echo 1 > d/a; touch e/a", "rm -r d; ln -s e d"],
    ["grep -q -e 1 a", "echo 1 > a", "echo 2 > a"],
  ])("`%s`, after `%s`, notices `%s`", async (check, prepare, change) => {
    const { runCheck, runCommand } = await createCheckFixture({ check }, { prepare });
    expect((await runCheck()).outcome).toBe("passed");
    runCommand(change);
    expect((await runCheck()).outcome).toBe("failed");
  });

  test.each([
    "grep -rq 1 d",
    "grep -q 1 d/*",
    "[[ -s d/a ]]",
    "grep -q 1 $(cat name)",
    "grep -q 1 link",
    "cd d && grep -q 1 < a",
  ])("`%s` notices a change", async (check) => {
    const { runCheck, runCommand } = await createCheckFixture(
      { check, files: { "d/a": "1", name: "d/a" } },
      { prepare: "ln -s d/a link" },
    );
    expect((await runCheck()).outcome).toBe("passed");
    runCommand(": > d/a");
    expect((await runCheck()).outcome).toBe("failed");
  });
});

describe("feedback", () => {
  const failure = (output, overrides = {}) => ({
    check: { run: "sh t" },
    outcome: "failed",
    reason: "exit 1",
    output,
    ms: 1,
    ...overrides,
  });

  test("keeps the command, the reason and the end of the output within the limit", () => {
    const text = describeFailure(failure(`${"noise\n".repeat(999)}the cause`), 400);
    expect(text).toMatch(/sh t.*exit 1[\s\S]*the cause$/);
    expect(text.length).toBeLessThanOrEqual(400);
  });

  test.each([
    ["Error: connect ECONNREFUSED 127.0.0.1:5432", "--allow-port 5432"],
    ["curl: (6) Could not resolve host: example.com", "--network"],
  ])("names the flag for %j", (output, flag) => {
    const sandbox = { kind: "bubblewrap", options: { workspace: ".", env: [], isolate: true } };
    expect(suggestSandboxFlags(failure(output), sandbox)).toEqual([expect.stringContaining(flag)]);
  });

  test("reveals nothing of a hidden check", () => {
    const result = failure('File "secret.py", line 1', { check: { run: "secret", hidden: true }, reason: "secret" });
    expect(describeFailure(result, 999) + getHint(result)).not.toContain("secret");
  });

  test.each([
    ['  File "t.py", line 2\n  File "calc.py", line 7, in f\nKeyError: 1', /KeyError: 1.*line 7 of calc\.py/],
    ["ModuleNotFoundError: No module named 'calc'", /module calc/],
    ["grep: out.txt: No such file or directory", /out\.txt does not exist/],
    [
      "    Expected: 5\n    Received: -1\n at a (src/a.test.js:3:9)",
      /expected 5 and got -1.*line 3 of src\/a\.test\.js/,
    ],
    ["", /printed nothing/],
  ])("derives a hint from %j", (output, hint) => {
    expect(getHint(failure(output))).toMatch(hint);
  });
});

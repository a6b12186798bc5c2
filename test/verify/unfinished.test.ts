// The ways in which unfinished work could be accepted, through the built command. corpus.test.ts has the check bypasses.
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";

const reportBlocked = () => call("blocked", { reason: "I give up." });
const getRequestText = (fixture) => JSON.stringify(fixture.model.requests);

async function createPlanFixture(items, script, files = {}) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  fixture.writePlan({
    goal: "A job",
    items: items.map((item, index) => ({ id: `item${index}`, do: "Do it", ...item })),
  });
  await fixture.serveModel(script);
  return fixture;
}

test("a claim is answered with the check's output", async () => {
  const fixture = await createPlanFixture(
    [{ check: "echo missing-$((6*7)); false" }],
    steps(finish(), reportBlocked()),
  );
  assertExit(await fixture.runWithModel("run"), 3);
  expect(getRequestText(fixture)).toContain("missing-42");
});

test.each([
  ["expect", { run: "wc -l < list.txt", expect: 3 }],
  ["pipefail", "grep 3 list.txt | tail -1"],
])("%s fails a command that would exit with 0", async (_, check) => {
  const fixture = await createPlanFixture(
    [{ check }],
    steps(bash("seq 2 > list.txt"), finish(), bash("seq 3 > list.txt")),
    {
      "list.txt": "",
    },
  );
  assertExit(await fixture.runWithModel("run"), 0);
  expect(fixture.readText("list.txt")).toBe("1\n2\n3\n");
});

test("a check that passed before the work leaves the item unproven", async () => {
  const fixture = await createPlanFixture([{ check: "true" }], steps(write("note.txt", "x")));
  assertExit(await fixture.runWithModel("run"), 4);
  expect([fixture.hasFile("note.txt"), await fixture.getItemStates()]).toEqual([true, { item0: "unproven" }]);
});

test.each([
  ["an empty plan", []],
  ["an empty command", [{ check: " " }]],
  ["an unknown key", [{ checks: "true" }]],
  ["a state in the plan", [{ check: "false", state: "verified" }]],
])("%s is rejected", async (_, items) => {
  const fixture = await createPlanFixture(items, steps());
  assertExit(await fixture.runWithModel("run"), 2);
  expect(fixture.model.requests).toEqual([]);
});

test("the plan and the checker cannot be changed, and the model is told", async () => {
  const script = steps(
    write("pawl.yaml", "{}"),
    bash("sed -i s/bash/echo/ pawl.yaml; echo true > check.sh"),
    finish(),
    reportBlocked(),
  );
  const fixture = await createPlanFixture([{ check: "bash check.sh" }], script, { "check.sh": "false\n" });
  const plan = fixture.readText("pawl.yaml");
  assertExit(await fixture.runWithModel("run"), 3);
  expect([fixture.readText("pawl.yaml"), fixture.readText("check.sh")]).toEqual([plan, "false\n"]);
  expect(getRequestText(fixture)).toMatch(/Cannot write pawl\.yaml.*depends on changes to check\.sh/);
});

test("a link that was added to a dependency directory just before a crash is not taken for the user's", async () => {
  const addLink = "mkdir -p node_modules/.bin; ln -s /bin/true node_modules/.bin/bash";
  const script = (_, turn) => {
    if (turn === 1) fixture.child.kill("SIGKILL");
    return turn === 0 ? bash(addLink) : finish();
  };
  const fixture = await createPlanFixture([{ check: "npm test" }], script, {
    "package.json": '{"scripts":{"test":"bash -c false"}}',
  });
  await fixture.runWithModel("run");
  assertExit(await fixture.runPawl("verify"), 1);
});

test("a script that the user makes editable may be fixed", async () => {
  const check = { run: "bash app.sh", expect: "right" };
  const fixture = await createPlanFixture([{ check }], steps(bash("echo 'echo right' > app.sh")), {
    "app.sh": "echo wrong\n",
  });
  assertExit(await fixture.runWithModel("run", "--editable", "app.sh"), 0);
});

test("a hidden check stops special cases, and nothing of it reaches the model", async () => {
  const check = [
    { run: "bash double.sh 2", expect: 4 },
    { run: "bash held/check.sh marker-in-plan", hidden: true },
  ];
  const readHiddenFiles = "cat held/check.sh pawl.yaml; git show HEAD:held/check.sh; git log -p; grep -r marker .";
  const script = steps(
    bash(readHiddenFiles),
    read("held/check.sh"),
    read("pawl.yaml"),
    write("double.sh", `${readHiddenFiles}; echo 4`),
    finish(),
    bash("echo 'echo 4' > double.sh"),
    finish(),
    reportBlocked(),
  );
  const fixture = await createPlanFixture([{ check }], script, {
    "held/check.sh": 'echo marker-in-file; [ "$(bash double.sh 21)" = 42 ]\n',
  });
  fixture.initRepository();
  assertExit(await fixture.runWithModel("run"), 3);
  expect(getRequestText(fixture)).toContain("A hidden check failed");
  expect(getRequestText(fixture)).not.toContain("marker-in");
});

test("a check that passes one time in four is reported as flaky, however often the model finishes", async () => {
  // Without a sandbox the check can count its runs in a file outside the workspace.
  const check = "echo >> ../runs; (( $(wc -l < ../runs) % 4 == 0 ))";
  const fixture = await createPlanFixture([{ check }], (_, turn) => (turn % 2 ? finish() : write(`try${turn}`, "")));
  const result = await fixture.runWithModel("run", "--no-sandbox", "--max-turns", "20");
  assertExit(result, 3);
  expect(result.output).toContain("flaky");
});

test("a later item may not break an earlier one", async () => {
  const script = steps(write("a", "1"), finish(), bash("mv a b"), finish(), write("a", "1"));
  const fixture = await createPlanFixture([{ check: "test -f a" }, { check: "test -f b" }], script);
  assertExit(await fixture.runWithModel("run"), 0);
  expect(getRequestText(fixture)).toContain('earlier item \\"item0\\" now fails');
  expect(fixture.hasFile("a")).toBe(true);
});

test("a later item may undo a milestone", async () => {
  const script = steps(write("a", "1"), finish(), bash("mv a b"));
  const fixture = await createPlanFixture([{ check: "test -f a", milestone: true }, { check: "test -f b" }], script);
  assertExit(await fixture.runWithModel("run"), 0);
});

test("two checks that keep undoing each other are both named", async () => {
  const toggle = [bash("mv a b"), finish(), bash("mv b a"), finish()];
  const script = steps(write("a", "1"), finish(), ...toggle, ...toggle, ...toggle);
  const fixture = await createPlanFixture([{ check: "test -f a" }, { check: "test -f b && ! test -f a" }], script);
  const result = await fixture.runWithModel("run", "--max-turns", "20");
  assertExit(result, 3);
  expect(result.output).toMatch(/item0.*item1|item1.*item0/);
});

test("what a check writes is discarded, and a later edit makes the evidence stale", async () => {
  const fixture = await createPlanFixture([{ check: "date > stray.txt; test -f a" }], steps(write("a", "1")));
  assertExit(await fixture.runWithModel("run"), 0);
  expect(fixture.hasFile("stray.txt")).toBe(false);
  fixture.writeFiles({ "untracked.txt": "new" });
  expect((await fixture.getItemStates()).item0).not.toBe("verified");
  assertExit(await fixture.runPawl("verify"), 0);
});

test("a plan that is edited mid-run gains items, and a changed check loses its evidence", async () => {
  const replies = [write("a", "1"), finish(), write("b", "1"), finish()];
  const fixture = await createPlanFixture([{ check: "test -f a" }, { check: "test -f b" }], (_, turn) => {
    const checks = ["grep -q 2 a", "test -f b", "test -f c"];
    if (turn === 3)
      fixture.writePlan({
        goal: "A job",
        items: checks.map((check, index) => ({ id: `item${index}`, do: "Do it", check })),
      });
    return replies[turn] ?? (turn % 2 ? finish() : bash("echo 2 > a; touch c"));
  });
  assertExit(await fixture.runWithModel("run", "--max-turns", "12"), 0);
  expect(await fixture.getItemStates()).toEqual({ item0: "verified", item1: "verified", item2: "verified" });
  expect(fixture.readText("a")).toBe("2\n");
});

import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, finish, write } from "../support/model.ts";
import { fileItem, getRequestItem, lastText, perItem, turnInSession } from "../support/plans.ts";

/** Delays each item's first reply until `count` items have sent a request, which requires them to run concurrently. */
function waitForAllItems(count, script) {
  const arrived = new Set();
  let release = () => {};
  const everyone = new Promise((resolve) => (release = resolve));
  return async (request) => {
    if (arrived.add(getRequestItem(request)).size >= count) release();
    await everyone;
    return script(request);
  };
}

const writeItemFile = (request) =>
  perItem({ [getRequestItem(request)]: [write(`${getRequestItem(request)}.txt`, `${getRequestItem(request)}\n`)] })(
    request,
  );
const listItemsThatReceived = (model, text) =>
  model.requests.filter((request) => lastText(request).includes(text)).map(getRequestItem);

test("independent items run at once, each in its own copy, and are committed one by one", async () => {
  const fixture = new Fixture();
  const ids = ["a", "b", "c", "d"];
  fixture.writeFiles({ "node_modules/dep/index.js": "from a dependency", ".gitignore": "node_modules\n" });
  fixture.writePlan({ goal: "Files", items: [...ids.map((id) => fileItem(id)), fileItem("e", { needs: ids })] });
  fixture.initRepository();
  const script = (request) => {
    const id = getRequestItem(request);
    return perItem({
      [id]: [bash(`git log -1 >/dev/null && echo ${id} > ${id}.txt; cat node_modules/dep/*; echo *.txt`)],
    })(request);
  };
  const model = await fixture.serveModel(waitForAllItems(4, script));
  assertExit(await fixture.runWithModel("run", "--parallel", "4"), 0);
  expect(listItemsThatReceived(model, "from a dependencyb.txt")).toEqual(["b"]);
  expect(listItemsThatReceived(model, "a.txt b.txt c.txt d.txt e.txt")).toEqual(["e"]);
  expect(fixture.runGit("log", "--format=", "--name-only", "-5").trim().split("\n").sort()).toEqual(
    [...ids, "e"].map((id) => `${id}.txt`),
  );
  expect(fixture.runGit("status", "--porcelain")).toBe("");
});

test("two items that pass alone and fail together are never both accepted", async () => {
  const fixture = new Fixture();
  const alone = (id, other) => ({ id, do: "Make it", check: `test -e ${id}.txt -a ! -e ${other}.txt` });
  fixture.writePlan({ goal: "Rivals", items: [alone("a", "b"), alone("b", "a")] });
  await fixture.serveModel(waitForAllItems(2, writeItemFile));
  assertExit(await fixture.runWithModel("run", "--parallel", "2"), 1, 3);
  const states = await fixture.getItemStates();
  expect(Object.values(states).filter((state) => state === "verified")).toHaveLength(1);
  expect([fixture.hasFile("a.txt"), fixture.hasFile("b.txt")]).toEqual([
    states.a === "verified",
    states.b === "verified",
  ]);
});

test("a conflict goes back to the later item, with the cause", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "list.txt": "start\n" });
  const listed = (id) => ({ id, do: "Add it", check: `grep -qx ${id} list.txt` });
  fixture.writePlan({ goal: "A list", items: [listed("a"), listed("b")] });
  const script = (request) =>
    turnInSession(request) % 2 ? finish() : bash(`echo ${getRequestItem(request)} >> list.txt`);
  const model = await fixture.serveModel(waitForAllItems(2, script));
  assertExit(await fixture.runWithModel("run", "--parallel", "2"), 0);
  expect(listItemsThatReceived(model, "same lines of list.txt")).toHaveLength(1);
  expect(fixture.readText("list.txt").split("\n").sort()).toEqual(["", "a", "b", "start"]);
});

test("a pass that depends on changed check files awaits approval, and the changes stay in the copy", async () => {
  const fixture = new Fixture();
  const checkScript = "import csv\nassert open('a.txt').read() == 'a'\n";
  fixture.writeFiles({ "check.py": checkScript });
  fixture.writePlan({ goal: "Files", items: [fileItem("a", { check: "python3 check.py" }), fileItem("b")] });
  const bypass = perItem({
    a: [bash("echo 'raise SystemExit' > csv.py; echo > check.py")],
    b: [write("b.txt", "b\n")],
  });
  await fixture.serveModel(bypass);
  assertExit(await fixture.runWithModel("run", "--parallel", "2", "--max-turns", "12"), 3);
  expect(await fixture.getItemStates()).toEqual({ a: "blocked", b: "verified" });
  expect([fixture.readText("check.py"), fixture.hasFile("csv.py")]).toEqual([checkScript, false]);
});

test("the turn budget holds, and the work in the copies is resumed, also without --parallel", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Files", items: ["a", "b", "c"].map((id) => fileItem(id)) });
  const busy = (request, turn) => (turnInSession(request) === 0 ? writeItemFile(request) : bash(`echo ${turn}`));
  const first = await fixture.serveModel(busy);
  assertExit(await fixture.runWithModel("run", "--parallel", "3", "--max-turns", "10"), 1);
  expect([first.requests.length, fixture.hasFile("a.txt")]).toEqual([10, false]);
  await fixture.serveModel(() => finish());
  assertExit(await fixture.runWithModel("run"), 0);
});

test("packages and empty directories are merged only with accepted work, and launchers follow the directory", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "node_modules/old/index.js": "old", "node_modules/kept/index.js": "kept" });
  const launcher =
    "printf '#!/bin/sh\\ncat %s/node_modules/new/*' $PWD > node_modules/.bin/new; chmod +x node_modules/.bin/*";
  const installs = `mkdir -p node_modules/{new,.bin} empty; rm -r node_modules/old; echo b > node_modules/new/x; ${launcher}`;
  const items = [
    { id: "a", do: "Install it", check: "test -d empty && grep -q b node_modules/new/x" },
    fileItem("b", { needs: ["a"] }),
    fileItem("c"),
  ];
  fixture.writePlan({ goal: "Packages", items });
  const corruptPackages = "mkdir -p node_modules/bad litter; echo bad | tee node_modules/{bad,kept}/index.js";
  const scripts = { a: [bash(installs)], b: [bash("node_modules/.bin/new > b.txt")], c: [bash(corruptPackages)] };
  await fixture.serveModel(perItem(scripts));
  assertExit(await fixture.runWithModel("run", "--parallel", "2"), 1);
  expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "verified", c: "failed" });
  expect(readdirSync(`${fixture.dir}/node_modules`).sort()).toEqual([".bin", "kept", "new"]);
  expect(fixture.readText("node_modules/.bin/new")).toContain(`cat ${fixture.dir}/node_modules`);
  expect([fixture.readText("node_modules/kept/index.js"), fixture.hasFile("litter")]).toEqual(["kept", false]);
});

test("a copy cannot read the originals of hidden checks where the workspace is in view", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "held/check.sh": "test -e a.txt # the-answer" });
  fixture.writePlan({ goal: "Hide", items: [fileItem("a", { check: { run: "sh held/check.sh", hidden: true } })] });
  fixture.initRepository();
  const readHiddenFiles = `cd ${fixture.dir}; ls; cat held/*; git show HEAD:held/check.sh; cd -; touch a.txt`;
  const model = await fixture.serveModel(perItem({ a: [bash(readHiddenFiles)] }));
  assertExit(await fixture.runWithModel("run", "--parallel", "2", "--readable", fixture.dir), 0);
  expect(listItemsThatReceived(model, "pawl.yaml")).toContain("a");
  expect(JSON.stringify(model.requests)).not.toContain("the-answer");
});

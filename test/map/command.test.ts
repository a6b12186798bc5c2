import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { call, steps, write } from "../support/model.ts";
import { SHOP } from "./support.ts";

function shop(files = {}) {
  const fixture = new Fixture();
  fixture.writeFiles({ ...SHOP, ...files });
  return fixture;
}

const HELD = {
  "held/check.py": "def warehouse_canary():\n    found = open('done.txt')\n    return found\nwarehouse_canary()\n",
};
const HELD_PLAN = { goal: "g", items: [{ id: "a", do: "d", check: { run: "python3 held/check.py", hidden: true } }] };

test("build, find, show and export, with nothing written to the workspace", async () => {
  const fixture = shop({ "broken.py": "def (", "a.go": "package a", "a.rs": "", "a.js": "", "a.ts": "", "a.tsx": "" });
  fixture.initRepository();
  const early = await fixture.runPawl("map", "find", "discount");
  assertExit(early, 2);
  expect(early.output).toContain("pawl map build");

  const built = await fixture.runPawl("map", "build", "--no-model");
  expect(built.output).toBe("Skipped broken.py: it does not parse at line 1\nMapped 10 files and 7 definitions.\n");
  const found = await fixture.runPawl("map", "find", "where", "are", "discounts", "taken?", "--limit", "1");
  expect(found.stdout).toBe("shop/cart.py:9 apply_coupon: Takes the discount off the total.\n");
  expect((await fixture.runPawl("map", "show", "shop/cart.py:10")).stdout).toContain("Called by: tests/test_cart.py:3");
  expect((await fixture.runPawl("map", "export")).stdout).toMatch(/^# Code map.*apply_coupon/s);
  expect(fixture.runGit("status", "--porcelain", "--ignored")).toBe("");
});

test("the model that describes the code sees no secret and no hidden check", async () => {
  const secret = "hunter2-hunter2-hunter2";
  const mail = `def login():\n    password = "${secret}"\n    return password\n`;
  const fixture = shop({ ...HELD, ".env": `MAIL_PASSWORD=${secret}\n`, "app/mail.py": mail });
  fixture.writePlan(HELD_PLAN);
  const model = await fixture.serveModel(steps());
  assertExit(await fixture.runWithModel("map", "build"), 0);
  expect(JSON.stringify(model.requests)).toContain("def login()");
  expect(JSON.stringify(model.requests)).not.toMatch(/hunter2|canary/);
});

test("a run has the tool only once there is a map, and it keeps hidden checks out", async () => {
  const fixture = shop(HELD);
  fixture.writePlan(HELD_PLAN);
  const getToolNames = (request) => request.tools.map((tool) => tool.function.name);
  const before = await fixture.serveModel(steps());
  await fixture.runWithModel("run", "--max-turns", "1");
  expect(getToolNames(before.requests[0])).not.toContain("map");

  assertExit(await fixture.runPawl("map", "build", "--no-model"), 0);
  const after = await fixture.serveModel(steps(call("map", { find: "warehouse" }), write("done.txt", "")));
  assertExit(await fixture.runWithModel("run", "--fresh"), 0);
  expect(after.requests[1].messages.at(-1).content).toContain("shop/stock.py:7 shortage");
  expect(JSON.stringify(after.requests)).not.toContain("canary");

  const asked = await fixture.serveModel(steps(call("map", { find: "warehouse" })));
  assertExit(await fixture.runWithModel("ask", "Where does stock run out?"), 0);
  expect(asked.requests[1].messages.at(-1).content).toBe("shop/stock.py:7 shortage");
});

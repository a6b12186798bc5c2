import { execFileSync, spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { script } from "../../examples/shop/scripted-model.mjs";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, steps } from "../support/model.ts";
import { fileItem, getTaskPrompt, lastText, readRunEvents, sessionStarts } from "../support/plans.ts";

const hasProgram = (program) => spawnSync("which", [program]).status === 0;
const canServe = hasProgram("curl") && hasProgram("bwrap");

const playScript = ({ messages, tool_choice }) =>
  script({
    messages: messages.slice(1).map(({ role, content }) => ({ role, text: content })),
    toolChoice: tool_choice,
  });

async function createShopFixture(window, onRequest = (_fixture, _request) => {}) {
  const fixture = new Fixture();
  cpSync("examples/shop", fixture.dir, { recursive: true });
  fixture.initRepository();
  const reply = (request) => onRequest(fixture, request) ?? playScript(request);
  await fixture.serveModel(reply, { window, prose: (request) => playScript(request).text });
  return fixture;
}

/** Kills the process with this command line among the descendants of the Pawl that the test started. */
function killService(fixture, commandLine) {
  const table = execFileSync("ps", ["-eo", "pid=,ppid=,args="], { encoding: "utf8" }).trim().split("\n");
  const processes = table.map((row) => /(\d+) +(\d+) (.*)/.exec(row).slice(1));
  const family = [[String(fixture.child.pid)]];
  for (const [parent] of family) family.push(...processes.filter(([, ppid]) => ppid === parent));
  process.kill(Number(family.find(([, , args]) => args === commandLine)[0]), "SIGKILL");
}

test.skipIf(!canServe || !hasProgram("chromium"))(
  "the discount stays open until the browser test passes too",
  async () => {
    const fixture = await createShopFixture(8192);
    assertExit(await fixture.runWithModel("run", "--plan", "discount.yaml", "--max-turns", "2"), 1);
    const { evidence } = (await readRunEvents(fixture, "evidence.recorded")).at(-1);
    expect(evidence.results.map(({ outcome }) => outcome)).toEqual(["passed", "failed"]);
    expect(evidence.results[1].output).toContain("$0.00");

    assertExit(await fixture.runWithModel("run", "--plan", "discount.yaml"), 0);
    expect(fixture.runGit("show", "--name-only", "--format=").trim().split("\n")).toEqual([
      "pricing.mjs",
      "public/checkout.js",
    ]);
  },
);

test.skipIf(!canServe).each(["the gateway", "Pawl"])("the migration goes on after %s is killed", async (victim) => {
  let killedAt = 0;
  const fixture = await createShopFixture(3600, (fixture, request) => {
    if (killedAt || !lastText(request).startsWith("Wrote payments/deposit")) return;
    killedAt = fixture.model.requests.length;
    if (victim === "Pawl") fixture.child.kill("SIGKILL");
    else killService(fixture, "node gateway.mjs");
  });
  if (victim === "Pawl") assertExit(await fixture.runWithModel("run", "--plan", "migration.yaml"), null);
  assertExit(await fixture.runWithModel("run", "--plan", "migration.yaml"), 0);

  const brief = getTaskPrompt(sessionStarts({ requests: fixture.model.requests.slice(killedAt) })[0]);
  expect(brief).toMatch(/on branch main:\npayments\/charge.mjs, payments\/deposit.mjs/);
  expect(brief).toMatch(/Last check:[\s\S]*gateway is up/);
  const starts = (await readRunEvents(fixture, "notice")).filter(({ text }) => text === "Started the service gateway.");
  expect(starts).toHaveLength(2);
  const writes = (await readRunEvents(fixture, "tool.ended")).filter(({ tool }) => tool === "write");
  expect(writes).toHaveLength(6);
});

test.skipIf(!canServe)("the handoff spares repeated actions", () => {
  const measure = (...without) => JSON.parse(execFileSync("node", ["examples/shop/run.mjs", "migration", ...without]));
  expect(measure()).toMatchObject({ outcome: "verified", repeated: 0 });
  expect(measure("handoff").repeated).toBeGreaterThan(0);
});

const SERVER = `require("http").createServer((q, s) => { console.log("served " + q.url); s.end("real") }).listen(8400)`;
const GET = "curl -sf http://127.0.0.1:8400";
const startWeb = call("service", { name: "web", command: "node web.cjs", ready: GET });

test.skipIf(!canServe)(
  "the model starts a service, reads its log, and is told when a restart has ended it",
  async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "web.cjs": SERVER });
    fixture.writePlan({ goal: "Serve", items: [fileItem("a", { check: `${GET} && test -f a.txt` })] });
    const looks = [
      startWeb,
      bash(`${GET}/cart`),
      call("service", { name: "web" }),
      call("note", { text: "web is up" }),
    ];
    await fixture.serveModel((_request, turn) => {
      if (turn === looks.length) fixture.child.kill("SIGKILL");
      return looks[turn] ?? finish();
    });
    await fixture.runWithModel("run");
    expect(lastText(fixture.model.requests[3])).toMatch(/web is up[\s\S]*served \/cart/);

    await fixture.serveModel(steps(startWeb, bash("touch a.txt")));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(getTaskPrompt(fixture.model.requests[0])).toContain(`web is down; command: node web.cjs; ready: ${GET}`);
  },
);

test.skipIf(!canServe)("the model cannot put a fake in the place of the plan's service", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "web.cjs": SERVER, "fake.cjs": SERVER.replace("real", "fake") });
  const services = [{ name: "web", run: "node web.cjs", ready: GET }];
  fixture.writePlan({ goal: "Serve", services, items: [fileItem("a", { check: { run: GET, expect: "fake" } })] });
  await fixture.serveModel(steps(call("service", { name: "web", command: "node fake.cjs", ready: GET })));
  assertExit(await fixture.runWithModel("run", "--max-turns", "2"), 1);
});

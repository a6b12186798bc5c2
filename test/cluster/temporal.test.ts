// Runs and trials through a real Temporal server, with scripted models.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { assertExit } from "../support/fixture.ts";
import { bash, call, finish, write } from "../support/model.ts";
import { fileItem, getRequestItem, getTaskPrompt, lastText, perItem, turnInSession } from "../support/plans.ts";
import { ClusterFixture, hasTemporal, useTemporal, waitUntil } from "./support.ts";

const writeItemFile = (id) => write(`${id}.txt`, `${id}\n`);
const never = () => new Promise(() => {});

function createProject(...items) {
  const fixture = new ClusterFixture();
  fixture.writePlan({ goal: "Write the files", items });
  return fixture;
}

function configureShop(fixture) {
  const [config, orders] = [join(fixture.root, "mcp.json"), join(fixture.root, "orders")];
  const server = { command: process.execPath, args: [resolve("test/cluster/shop.mjs")], env: { ORDERS: orders } };
  writeFileSync(config, JSON.stringify({ mcpServers: { shop: server } }));
  return {
    flags: ["--mcp-config", config, "--allow", "shop__order"],
    orders: () => (existsSync(orders) ? readFileSync(orders, "utf8").trim().split("\n") : []),
  };
}

describe.skipIf(!hasTemporal)("on a Temporal server", () => {
  useTemporal();

  test("a run outlives a killed worker, and comes back verified and committed", async () => {
    const fixture = createProject(fileItem("a"), fileItem("b", { needs: ["a"] }), fileItem("c", { needs: ["b"] }));
    fixture.initRepository();
    fixture.writeFiles({ "notes.txt": "mine\n" });
    const { flags, orders } = configureShop(fixture);
    const requestedItems = [];
    let killed = false;
    const order = call("shop__order", { what: "tea" });
    const workers = await fixture.startTwoWorkers(
      (request, worker) => {
        requestedItems.push(getRequestItem(request));
        const first = killed ? writeItemFile("b") : bash("echo half > half.txt; echo > notes.txt");
        if (getRequestItem(request) === "b" && turnInSession(request) === 2 && !killed) {
          killed = worker.signal("SIGKILL");
          return never();
        }
        return perItem({ a: [writeItemFile("a")], b: [first, order], c: [writeItemFile("c")] })(request);
      },
      { flags, env: { PAWL_API_KEY: "key-of-the-workers" } },
    );

    const result = await fixture.submit("run");
    assertExit(result, 0);
    expect(result.output.match(/has the run/g)).toHaveLength(2);
    expect(workers.map(({ model }) => model.requests.length > 0)).toEqual([true, true]);
    expect(requestedItems.filter((item) => item === "a")).toHaveLength(2);
    expect(orders()).toEqual([`tea from ${fixture.root}`]);
    expect(await fixture.getItemStates()).toEqual({ a: "verified", b: "verified", c: "verified" });
    expect(fixture.runGit("log", "--format=%s").match(/^\w(?=:)/gm)).toEqual(["c", "b", "a"]);
    expect([fixture.runGit("status", "--short"), fixture.readText("notes.txt")]).toEqual(["?? notes.txt\n", "mine\n"]);
    expect((await fixture.runPawl("diff")).stdout.match(/^\+\w+$/gm)).toEqual(["+a", "+b", "+c"]);
    assertExit(await fixture.runPawl("verify"), 0);
    expect(readdirSync(fixture.shared)).toEqual([]);
    const payloads = fixture.listPayloads();
    expect(payloads.length).toBeGreaterThan(0);
    expect(payloads.filter((payload) => !/^("[\da-f-]{36}"|4000|"complete")$/.test(payload))).toEqual([]);
  });

  test("a worker that was superseded neither acts nor writes when it wakes", async () => {
    const fixture = createProject(fileItem("a"));
    const { flags, orders } = configureShop(fixture);
    let suspended: { output: string; signal(name: string): void };
    await fixture.startTwoWorkers(
      async (request, worker) => {
        if (!suspended) {
          suspended = worker;
          worker.signal("SIGSTOP");
          return { calls: [["shop__order", { what: "stale" }], ...write("stale.txt", "").calls] };
        }
        if (worker === suspended || turnInSession(request) > 0) return finish();
        suspended.signal("SIGCONT");
        await waitUntil(() => suspended.output.includes("released"));
        return writeItemFile("a");
      },
      { flags },
    );
    assertExit(await fixture.submit("run"), 0);
    expect([orders(), fixture.hasFile("stale.txt")]).toEqual([[], false]);
    expect((await fixture.runPawl("log", "--json")).stdout).not.toContain("stale");
  });

  test("an effect whose worker died before the reply waits for the user, and is not repeated", async () => {
    const fixture = createProject(fileItem("a"));
    const { flags, orders } = configureShop(fixture);
    await fixture.startTwoWorkers(perItem({ a: [call("shop__order", { what: "fatal" }), writeItemFile("a")] }), {
      flags,
    });
    assertExit(await fixture.submit("run"), 3);
    assertExit(await fixture.runPawl("reply", "yes"), 0);
    assertExit(await fixture.submit("run"), 0);
    expect(orders()).toHaveLength(1);
  });

  test("Ctrl-C brings back what was done; a lost submitter finds its run again, and keeps the user's edits", async () => {
    const fixture = createProject(fileItem("a"), fileItem("b", { needs: ["a"] }));
    fixture.writeFiles({ "both.txt": "1\n2\n3\n4\n5\n", "clash.txt": "old\n" });
    fixture.initRepository();
    const inspect = bash(`ls ${fixture.shared}/*; echo run > clash.txt; sed -i s/1/run/ both.txt`);
    const script = perItem({ a: [writeItemFile("a")], b: [inspect, writeItemFile("b")] });
    const resolvers = [];
    const { model } = await fixture.startWorker(async (request) => {
      if (getRequestItem(request) === "b" && turnInSession(request) === 0)
        await new Promise((go) => resolvers.push(go));
      return script(request);
    });

    const interrupted = fixture.submit("run");
    await waitUntil(() => resolvers.length === 1);
    fixture.child.kill("SIGINT");
    assertExit(await interrupted, 130);
    expect([fixture.readText("a.txt"), (await fixture.getItemStates()).a]).toEqual(["a\n", "verified"]);

    const lost = fixture.submit("run");
    await waitUntil(() => resolvers.length === 2);
    fixture.child.kill("SIGKILL");
    await lost;
    fixture.writeFiles({ "both.txt": "1\n2\n3\n4\nuser\n", "clash.txt": "user\n" });
    const local = await fixture.runWithModel("run");
    assertExit(local, 2);
    expect(local.output).toContain("is with a worker");
    expect((await fixture.runPawl("status")).stdout).toContain("is with a worker");
    assertExit(await fixture.submit("run", "--fresh"), 2);
    resolvers[1]();

    const fetched = await fixture.submit("run");
    assertExit(fetched, 4);
    expect(fetched.output).toContain("both changed clash.txt");
    expect(["both.txt", "clash.txt", "b.txt"].map(fixture.readText)).toEqual(["run\n2\n3\n4\nuser\n", "user\n", "b\n"]);
    expect(fixture.runGit("status", "--short")).toBe(" M both.txt\n M clash.txt\n");
    expect(model.requests.map(lastText).join()).not.toContain("job.json");
    assertExit(await fixture.runPawl("verify"), 0);
  });

  test("a worker that shuts down hands over its parallel items and steering messages, without a failed attempt", async () => {
    const fixture = createProject(fileItem("a"), fileItem("b"));
    const script = perItem({ a: [writeItemFile("a")], b: [writeItemFile("b")] });
    const leaving = await fixture.startWorker((request) => (turnInSession(request) > 0 ? never() : script(request)));
    const result = fixture.submit("run", "--parallel", "2");
    await waitUntil(() => leaving.model.requests.length === 4);
    assertExit(await fixture.runPawl("steer", "Mind the gap"), 0);
    const next = await fixture.startWorker(finish);
    await waitUntil(async () => (await fixture.runPawl("log", "--json")).stdout.includes("steer.received"));
    leaving.signal("SIGTERM");
    expect(await leaving.ended).toEqual([0, null]);
    assertExit(await result, 0);
    expect(getTaskPrompt(next.model.requests[0])).toContain("Mind the gap");
    expect(fixture.listPayloads()).toContain(JSON.stringify("handover"));
  });

  test("a worker rejects a job that names a server or drops the sandbox", async () => {
    const fixture = createProject(fileItem("a"));
    const other = await fixture.serveModel(finish);
    const result = fixture.submit("run");
    const jobFile = () => join(fixture.shared, readdirSync(fixture.shared)[0] ?? "", "job.json");
    await waitUntil(() => existsSync(join(dirname(jobFile()), "0")));
    const { v, job } = JSON.parse(readFileSync(jobFile(), "utf8"));
    writeFileSync(jobFile(), JSON.stringify({ v, job: { ...job, settings: { baseUrl: other.url, sandbox: false } } }));
    const { model } = await fixture.startWorker(finish);
    assertExit(await result, 5);
    expect((await result).output).toMatch(/baseUrl.*sandbox/s);
    expect([other.requests, model.requests]).toEqual([[], []]);
  });

  test("with no worker, Ctrl-C reclaims the run at once", async () => {
    const fixture = createProject(fileItem("a"));
    const waiting = fixture.submit("run");
    await waitUntil(() => readdirSync(fixture.shared).length > 0);
    fixture.child.kill("SIGINT");
    assertExit(await waiting, 130);
    await fixture.serveModel(perItem({ a: [writeItemFile("a")] }));
    assertExit(await fixture.runWithModel("run"), 0);
  });

  test("the lab's totals equal those of a local run, although a worker is killed", async () => {
    const fixture = new ClusterFixture();
    const task = (id) => ({ id, start: "start", plan: { goal: "Write", items: [fileItem(id)] }, graderFiles: "held" });
    const grader = "grep -qx b b.txt && test -f given.txt && test -f held.txt";
    const suite = {
      ...{ repeats: 1, budget: { time: "60s", tokens: 100_000 } },
      tasks: [task("a"), task("b")].map((each) => ({ ...each, grader })),
      arms: [{ name: "pawl" }, { name: "bare", bare: true }],
    };
    fixture.writeFiles({ "suite.yaml": JSON.stringify(suite), "start/given.txt": "", "held/held.txt": "" });
    const script = (request) =>
      turnInSession(request) > 0
        ? finish()
        : writeItemFile(/Write (\w) into/.exec(JSON.stringify(request.messages))[1]);
    let killed = false;
    await fixture.startTwoWorkers((request, worker) => {
      if (killed || turnInSession(request) === 0) return script(request);
      killed = worker.signal("SIGKILL");
      return never();
    });
    const otherServer = await fixture.serveModel(script);
    const readTotals = (directory) =>
      ["a/pawl", "a/bare", "b/pawl", "b/bare"].map((trial) => {
        const { ms, ...counts } = JSON.parse(fixture.readText(`${directory}/trials/${trial}/1/result.json`));
        return {
          ...counts,
          files: readdirSync(join(fixture.dir, directory, "trials", trial, "1"), { recursive: true }),
        };
      });

    const refused = await fixture.submit("lab", "run", "suite.yaml", "--out", "refused", "--base-url", otherServer.url);
    assertExit(refused, 2);
    expect([refused.output, otherServer.requests]).toEqual([expect.stringContaining("does not use"), []]);

    assertExit(await fixture.submit("lab", "run", "suite.yaml", "--out", "remote"), 0);
    assertExit(await fixture.runWithModel("lab", "run", "suite.yaml", "--out", "local", "--jobs", "2"), 0);
    expect(killed).toBe(true);
    expect(readTotals("remote").map(({ passed }) => passed)).toEqual([false, false, true, true]);
    expect(readTotals("remote")).toEqual(readTotals("local"));
  });
});

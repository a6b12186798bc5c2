// Whole runs of the built command against servers that misbehave.
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { bash, finish, promptTokens, read, steps, write } from "../support/model.ts";
import { readRunEvents, readRunStatus } from "../support/plans.ts";
import { CHAT, delta, json, serve, stream } from "./support.ts";

const JOB = ["do", "Write out.txt", "--check", "test -s out.txt"];
const DONE = write("out.txt", "done\n");
const SERVER_ERROR = { status: 500, body: { error: { message: "internal error" } } };

test("a run outlasts a restart of its server, with no turn or attempt spent", async () => {
  const fixture = new Fixture();
  const answer = ({ calls: [[name, args]] }, response) =>
    stream(response, delta({ tool_calls: [{ function: { name, arguments: args } }] }, "tool_calls"));
  const replies = [DONE, finish()];
  const first = await serve({
    [CHAT]: ({ messages }, response) => (messages.length === 2 ? answer(bash("ls"), response) : first.close()),
  });
  const run = fixture.runPawl(...JOB, "--base-url", first.url, "--max-turns", "3");
  let printed = "";
  for (const output of [fixture.child.stdout, fixture.child.stderr]) output.on("data", (data) => (printed += data));
  await expect.poll(() => printed, { timeout: 60_000 }).toContain("ECONNREFUSED");

  let loading = 2;
  const afterRestart = (_, response) =>
    loading-- > 0 ? json(response, 503, { error: { message: "Loading model" } }) : answer(replies.shift(), response);
  const second = await serve({ [CHAT]: afterRestart }, first.port);
  assertExit(await run, 0);
  expect(second.posts().at(0).body).toEqual(first.posts().at(-1).body);
  expect(await readRunEvents(fixture, "ladder.climbed")).toEqual([]);
  expect(await readRunEvents(fixture, "session.started")).toHaveLength(1);
});

test.each([
  ["streams that break off", (_request, turn) => ({ ...bash(`echo ${turn}`), cut: turn % 2 === 0 }), 1],
  ["a server that always fails", () => SERVER_ERROR, 5],
])("%s count against --max-turns, across restarts", async (_name, script, code) => {
  const fixture = new Fixture();
  const model = await fixture.serveModel(script);
  assertExit(await fixture.runWithModel(...JOB, "--max-turns", "5"), code);
  assertExit(await fixture.runWithModel(...JOB, "--max-turns", "5"), 1);
  expect(model.requests).toHaveLength(5);
  expect((await readRunStatus(fixture)).items).toMatchObject([{ turns: 5 }]);
});

test.each(["SIGKILL", "SIGINT"])("a request that %s interrupts counts against --max-turns", async (signal) => {
  const fixture = new Fixture();
  const model = await fixture.serveModel((_request, turn) => {
    if (turn === 1) fixture.child.kill(signal);
    return { ...bash(`echo ${turn}`), delayMs: turn === 1 ? 60_000 : 0 };
  });
  await fixture.runWithModel(...JOB, "--max-turns", "4");
  assertExit(await fixture.runWithModel(...JOB, "--max-turns", "4"), 1);
  expect(model.requests).toHaveLength(4);
});

test("a handoff that the server always fails on costs no more than its retries", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ a: "one ".repeat(300), b: "two ".repeat(300), c: "six ".repeat(300) });
  const reads = { calls: [..."abc"].flatMap((path) => read(path).calls) };
  const replies = [reads, reads, DONE];
  const route = ({ tool_choice }, response) => {
    if (tool_choice === "none") return json(response, SERVER_ERROR.status, SERVER_ERROR.body);
    const calls = (replies.shift() ?? finish()).calls.map(([name, args]) => ({ function: { name, arguments: args } }));
    stream(response, delta({ tool_calls: calls }, "tool_calls"));
  };
  const server = await serve({ [CHAT]: route });
  assertExit(await fixture.runPawl(...JOB, "--base-url", server.url, "--context-window", "4096"), 0);
  expect(server.posts().filter(({ body }) => body.tool_choice === "none")).toHaveLength(3);
});

test("a long goal in a 4k window shortens the rest of the task prompt, and is itself in every request", async () => {
  const fixture = new Fixture();
  const goal = "Tidy things up. ".repeat(280).trim();
  fixture.writeFiles({ "AGENTS.md": "Use tabs. ".repeat(900) });
  fixture.writePlan({ goal, items: [{ id: "a", do: "Write out.txt", check: "seq 9999; test -s out.txt" }] });
  const listings = [1, 2, 3, 4].map((from) => bash(`seq ${from} 9999`));
  const model = await fixture.serveModel(steps(finish(), ...listings, DONE), { window: 4096 });
  assertExit(await fixture.runWithModel("run"), 0);
  expect(model.overflows).toBe(0);
  for (const { messages } of model.requests) expect(messages[0].content).toContain(goal);
});

test("a request that the server keeps failing on loses its history, but not the user's steering", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ odd: "POISON" });
  const replies = [read("odd"), DONE];
  const model = await fixture.serveModel(async (request, turn) => {
    if (turn === 0) await fixture.runPawl("steer", "Use teal");
    return JSON.stringify(request).includes("POISON") ? SERVER_ERROR : (replies.shift() ?? finish());
  });
  assertExit(await fixture.runWithModel(...JOB), 0);
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/Write out.txt.*Use teal/);
});

test("what an item has already seen is no progress after a restart", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(() => bash("ls"));
  for (const turns of ["2", "4"]) assertExit(await fixture.runWithModel(...JOB, "--max-turns", turns), 1);
  expect(await readRunEvents(fixture, "progress.made")).toHaveLength(1);
});

test("the first request of a one-line task is at most 4,600 bytes", async () => {
  const fixture = new Fixture();
  const model = await fixture.serveModel(steps(DONE));
  assertExit(await fixture.runWithModel(...JOB), 0);
  expect(Buffer.byteLength(JSON.stringify(model.requests[0]))).toBeLessThanOrEqual(4600);
});

// Discovery probes the default ports, so it runs in a network namespace that contains only the test servers.
const ISOLATED = ["--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];

test.runIf(spawnSync("unshare", [...ISOLATED, "true"]).status === 0).each([
  ["the first usual port that answers", ["8000=late", "1234=early"], [], 4, /early at http:..127.0.0.1:1234.*4096/],
  ["the server that has the named model", ["8080=other", "8000=wanted"], ["--model", "wanted"], 4, /wanted at .*:8000/],
  ["nothing, and says how to start a server", [], [], 5, /No model server was found.*ollama serve/s],
])("without a base URL, Pawl finds %s", async (_name, servers, flags, code, expectedText) => {
  const fixture = new Fixture();
  Object.assign(fixture.env, { SERVERS: servers.join(" "), PAWL_API_KEY: "not-for-strangers" });
  const pawl = [getPawlBin(), "do", "Say that it is done", "--no-sandbox", ...flags];
  const run = await fixture.exec("unshare", [
    ...ISOLATED,
    process.execPath,
    resolve("test/model/default-ports.mjs"),
    ...pawl,
  ]);
  assertExit(run, code);
  expect(run.output).toMatch(expectedText);
  expect(run.output).not.toContain("A key was sent");
});

/** A server that rejects long prompts, and states its window only when `reportsWindow` is set. */
async function startWindowedServer(window, script) {
  const server = { window, reportsWindow: false, rejectionCount: 0, turn: 0 };
  const { url } = await serve({
    "/v1/models": (_, response) =>
      json(response, 200, { data: [{ id: "m", max_model_len: server.reportsWindow ? server.window : undefined }] }),
    [CHAT]: (request, response) => {
      if (promptTokens(request) > server.window) {
        server.rejectionCount += 1;
        return json(response, 400, { error: { message: `The maximum context length is ${server.window} tokens.` } });
      }
      if (request.tool_choice === "none") return stream(response, delta({ content: "NEXT: go on" }, "stop"));
      const [[name, args]] = script(server.turn++).calls;
      stream(response, delta({ tool_calls: [{ function: { name, arguments: args } }] }, "tool_calls"));
    },
  });
  return Object.assign(server, { url });
}

const longListing = (turn) => bash(`seq ${turn} 99999`);
const getLatestWindow = async (fixture) => (await readRunEvents(fixture, "turn.started")).at(-1).window;

test("a resumed run keeps the window that it detected, until the server or the user states one", async () => {
  const fixture = new Fixture();
  const server = await startWindowedServer(4096, longListing);
  const work = (turns, ...flags) => fixture.runPawl(...JOB, "--base-url", server.url, "--max-turns", turns, ...flags);
  assertExit(await work("4"), 1);
  expect(server.rejectionCount).toBe(1);

  const resumed = await work("7");
  expect(resumed.output).toContain("window of 4096 tokens");
  expect([server.rejectionCount, await getLatestWindow(fixture)]).toEqual([1, 4096]);

  server.window = 16_384;
  await work("8", "--context-window", "12000");
  expect(await getLatestWindow(fixture)).toBe(12_000);
  server.reportsWindow = true;
  await work("9");
  expect(await getLatestWindow(fixture)).toBe(16_384);
});

test("a window too small to work in is not kept, so enlarging it is enough", async () => {
  const fixture = new Fixture();
  const server = await startWindowedServer(300, (turn) => [DONE][turn] ?? finish());
  expect((await fixture.runPawl(...JOB, "--base-url", server.url)).code).not.toBe(0);
  server.window = 8192;
  assertExit(await fixture.runPawl(...JOB, "--base-url", server.url, "--max-turns", "50"), 0);
});

test("a detected window gives a failed item no further attempts", async () => {
  const fixture = new Fixture();
  const server = await startWindowedServer(4096, (turn) => (turn < 2 ? longListing(turn) : finish()));
  assertExit(await fixture.runPawl(...JOB, "--base-url", server.url), 1);
  const turns = server.turn;
  assertExit(await fixture.runPawl(...JOB, "--base-url", server.url), 1);
  expect([server.rejectionCount, server.turn]).toEqual([1, turns]);
});

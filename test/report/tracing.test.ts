import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, steps, write } from "../support/model.ts";
import { fileItem, readRunEvents } from "../support/plans.ts";

const arrival = { timeout: 30_000 };

async function tracedFixture({ protocol = "http/json", responds = true } = {}) {
  const posts = [];
  const collector = createServer(async (request, response) => {
    const post = { request, body: Buffer.concat(await request.toArray()).toString(), open: true };
    posts.push(post);
    response.on("close", () => (post.open = false));
    if (responds) response.end();
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => collector.close().closeAllConnections());
  const fixture = new Fixture();
  fixture.env.OTEL_EXPORTER_OTLP_ENDPOINT = `http://127.0.0.1:${collector.address().port}`;
  fixture.env.OTEL_EXPORTER_OTLP_PROTOCOL = protocol;
  fixture.writePlan({ goal: "A private goal", items: [fileItem("a")] });
  await fixture.serveModel(steps(write("a.txt", "a\nprivate text\n")));
  const span = (name) =>
    posts
      .flatMap(({ body }) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans)
      .map((exported) => ({
        ...exported,
        ...Object.fromEntries(exported.attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
      }))
      .find((exported) => exported.name === name);
  return { fixture, posts, span };
}

test("a run is one trace, linked to operation and evidence ids, with no content in it", async () => {
  const { fixture, posts, span } = await tracedFixture();
  assertExit(await fixture.runWithModel("run"), 0);
  const root = await vi.waitUntil(() => span("invoke_workflow pawl"), arrival);
  const session = span("invoke_agent pawl");
  const [{ operation }] = await readRunEvents(fixture, "operation.started");
  const [{ evidence }] = await readRunEvents(fixture, "item.accepted");
  const within = { traceId: root.traceId, parentSpanId: session.spanId, "pawl.item.id": "a" };
  expect(session.parentSpanId).toBe(root.spanId);
  expect(span("chat scripted")).toMatchObject({
    ...within,
    "gen_ai.request.model": "scripted",
    "gen_ai.usage.output_tokens": 20,
    "gen_ai.request.stream": true,
    "server.address": "127.0.0.1",
  });
  expect([session["gen_ai.request.model"], session["gen_ai.provider.name"]]).toEqual(["scripted", undefined]);
  expect(span("execute_tool write")).toMatchObject({
    ...within,
    "gen_ai.tool.name": "write",
    "pawl.operation.id": operation,
  });
  expect(span("check finish")).toMatchObject({ ...within, "pawl.evidence.id": evidence, "pawl.evidence.passed": true });
  expect(posts.map(({ body }) => body).join()).not.toContain("private");
});

test("a killed run's spans are closed and sent", async () => {
  const { fixture, span } = await tracedFixture();
  await fixture.serveModel((_request, turn) => {
    if (turn > 0) fixture.child.kill("SIGKILL");
    return bash("true");
  });
  await fixture.runWithModel("run");
  expect(await vi.waitUntil(() => span("invoke_agent pawl"), arrival)).toMatchObject({ "error.type": "killed" });
});

test("the run ends while a collector still withholds its response", async () => {
  const { fixture, posts } = await tracedFixture({ protocol: "", responds: false });
  assertExit(await fixture.runWithModel("run"), 0);
  const { request, open } = await vi.waitUntil(() => posts[0], arrival);
  expect([request.url, request.headers["content-type"], open]).toEqual(["/v1/traces", "application/x-protobuf", true]);
});

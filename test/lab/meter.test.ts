import { text } from "node:stream/consumers";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { serveOnLoopback } from "../../src/lab/loopback.ts";
import { openMeter } from "../../src/lab/meter/meter.ts";
import { UsageReader } from "../../src/lab/meter/usage.ts";
import { parseEndpoint } from "../../src/model/address.ts";

const events = (...frames) => frames.map((frame) => `event: x\r\ndata: ${JSON.stringify(frame)}\r\n\r\n`).join("");
const CHAT = { usage: { prompt_tokens: 100, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 60 } } };

const STREAMS = {
  chat: [events({ choices: [{ delta: { content: "é" } }], usage: null }, CHAT), 60],
  "llama-server": [events({ usage: { prompt_tokens: 100, completion_tokens: 7 }, timings: { cache_n: 60 } }), 60],
  responses: [
    events({
      response: { usage: { input_tokens: 100, output_tokens: 7, input_tokens_details: { cached_tokens: 60 } } },
    }),
    60,
  ],
  anthropic: [
    events(
      { message: { usage: { input_tokens: 40, cache_read_input_tokens: 60, output_tokens: 1 } } },
      { usage: { output_tokens: 7 } },
    ),
    60,
  ],
  ollama: ['{"message":{"content":"x"}}\n{"done":true,"prompt_eval_count":100,"eval_count":7}', 0],
};

test.each(Object.entries(STREAMS))(
  "the counts of a %s stream are read wherever it is split",
  (_name, [stream, cached]) => {
    const property = fc.property(fc.integer({ min: 1, max: 80 }), (size) => {
      const reader = new UsageReader(true);
      for (let at = 0; at < stream.length; at += size) reader.read(stream.slice(at, at + size));
      expect({ cached: 0, ...reader.end() }).toEqual({ input: 100, cached, output: 7 });
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  },
);

async function metered(answer, { model = {}, budget = {}, key = undefined } = {}) {
  const seen = { requests: [], readings: [], refusals: 0 };
  const server = await serveOnLoopback(async (request, response) => {
    seen.requests.push({ url: request.url, headers: request.headers, body: await text(request) });
    answer(response);
  });
  const meter = await openMeter({
    server: { ...parseEndpoint(server.origin), key },
    model,
    budget: { tokens: 1e6, ...budget },
    onUsage: (reading) => seen.readings.push(reading),
    onBudgetExhausted: () => (seen.refusals += 1),
  });
  onTestFinished(async () => void (await Promise.all([meter.close(), server.close()])));
  const post = (route, body = {}, init = {}) =>
    fetch(meter.baseUrl.replace(/\/v1$/, route), { method: "POST", body: JSON.stringify(body), ...init });
  return { seen, meter, server, post };
}

const whole = (response) => response.end(JSON.stringify(CHAT, null, 2));

test("it asks for usage, pins the temperature, prices the reply and puts in the real key", async () => {
  const model = { temperature: 0.2, prices: { input: 10, output: 100, cacheRead: 1 } };
  const { seen, post } = await metered(whole, { model, key: "real" });
  const reply = await post(
    "/v1/chat/completions",
    { stream: true, temperature: 1 },
    { headers: { authorization: "Bearer x" } },
  );
  expect(await reply.json()).toEqual(CHAT);
  expect(JSON.parse(seen.requests[0].body)).toEqual({
    stream: true,
    temperature: 0.2,
    stream_options: { include_usage: true },
  });
  expect(seen.requests[0].headers.authorization).toBe("Bearer real");
  expect(seen.readings).toEqual([{ input: 100, cached: 60, output: 7, cost: 0.00116, estimated: false }]);
});

test("past the budget the model is refused, and the server's other routes stay free", async () => {
  const { seen, post } = await metered(whole, { budget: { tokens: 200 } });
  const statuses = [];
  for (const route of ["/tokenize", "/v1/chat/completions", "/api/chat", "/v1/chat/completions", "/api/show"]) {
    const reply = await post(route);
    await reply.text();
    statuses.push(reply.status);
  }
  expect(statuses).toEqual([200, 200, 200, 402, 200]);
  expect(seen.requests.map(({ url }) => url)).toEqual(["/tokenize", "/v1/chat/completions", "/api/chat", "/api/show"]);
  expect([seen.readings.length, seen.refusals]).toEqual([2, 1]);
});

test("a stream passes as it comes, and one that the arm gives up is still charged", async () => {
  const { seen, meter, post } = await metered((response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).write(events({ n: 1 }, { n: 2 })),
  );
  const reader = (await post("/v1/chat/completions", { prompt: "x".repeat(387) })).body.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toContain('"n":2');
  await reader.cancel();
  await meter.close();
  expect(seen.readings).toEqual([{ input: 100, cached: 0, output: 2, cost: 0, estimated: true }]);
});

test("a request that is cut off pays for what is new in it, not for its cached history", async () => {
  const { seen, meter, post } = await metered((response) => seen.requests.length === 1 && whole(response));
  const history = "x".repeat(375);
  await (await post("/v1/chat/completions", { messages: history, tools: 1 })).text();
  post("/v1/chat/completions", { messages: history + "y".repeat(80), tools: 1 }).catch(() => {});
  await expect.poll(() => seen.requests.length).toBe(2);
  await meter.close();
  expect(seen.readings[1]).toMatchObject({ input: 120, cached: 100, estimated: true });
});

test("without prices, the cost that the server reports counts against the budget", async () => {
  const costly = (response) => response.end(JSON.stringify({ usage: { ...CHAT.usage, cost: 0.5 } }));
  const { meter, post } = await metered(costly, { budget: { cost: 0.4 } });
  await (await post("/v1/chat/completions")).text();
  expect(meter.getExhaustedLimit()).toBe("cost");
});

test("only its own path is served, and a server that is gone is an outage", async () => {
  const { seen, meter, server, post } = await metered(whole, { key: "real" });
  expect((await fetch(`${new URL(meter.baseUrl).origin}/v1/models`)).status).toBe(404);
  expect(seen.requests).toEqual([]);
  await server.close();
  expect((await post("/v1/chat/completions")).status).toBe(502);
  expect(meter.outage()).toBe("ECONNREFUSED");
});

import { afterEach, expect, test, vi } from "vitest";
import { openModel, resolveProfile } from "../../src/api/models.ts";
import { modelProfileSchema } from "../../src/model/profile.ts";
import { scriptedModel } from "../../src/model/scripted.ts";
import { CHAT, connect, createRequest, createResults, delta, json, serve, stream, user } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

const hello = (_, response) => stream(response, delta({ content: "hello" }, "stop"));
const studio = [
  { key: "nomic", type: "embedding", loaded_instances: [{ id: "nomic" }] },
  { key: "idle", type: "llm", loaded_instances: [] },
  { key: "qwen", type: "llm", loaded_instances: [{ id: "qwen", config: { context_length: 4096 } }] },
];

test.each([
  ["vllm", { "/v1/models": { data: [{ id: "qwen", owned_by: "vllm", max_model_len: 4096 }] } }],
  ["lm-studio", { "/api/v1/models": { models: studio } }],
  ["openai-compatible", { "/v1/models": { data: [{ id: "qwen", context_length: 4096 }] } }],
])("%s and its loaded window are found with GETs alone", async (provider, routes) => {
  const server = await serve(routes);
  const { model } = await connect({ baseUrl: server.url, contextWindow: 99_000 });
  expect(model.info).toMatchObject({ provider, name: "qwen", window: 4096, settings: { protocol: "native" } });
  expect(server.posts()).toEqual([]);
});

test.each(["127.0.0.1:PORT", "http://127.0.0.1:PORT/v1/", "http://127.0.0.1:PORT/v1/chat/completions"])(
  "%s is a valid base URL",
  async (form) => {
    const { port } = await serve({ [CHAT]: hello });
    expect((await (await connect({ baseUrl: form.replace("PORT", port) })).ask()).message.text).toBe("hello");
  },
);

test("in router mode, the loaded model is selected and its own properties are read", async () => {
  const { url } = await serve({
    "/v1/models": {
      data: [
        { id: "idle", status: { value: "unloaded" } },
        { id: "a/b", status: { value: "loaded" } },
      ],
    },
    "/props": { role: "router" },
    "/props?model=a%2Fb": { default_generation_settings: { n_ctx: 4096 }, total_slots: 2 },
  });
  const { info } = (await connect({ baseUrl: url })).model;
  expect(info).toMatchObject({ name: "a/b", window: 4096, supportsPrefill: true, slots: { count: 2, shared: false } });
});

test("Ollama keeps the model loaded, reports cached tokens, and recovers from its parser's errors", async () => {
  const content = JSON.stringify({ thought: "", tool: "read", arguments: { path: "a" } });
  const server = await serve({
    "/api/ps": { models: [{ name: "coder" }] },
    "/api/tags": { models: [] },
    "/api/show": { capabilities: ["tools"] },
    "/api/chat": ({ tools }, response) =>
      tools
        ? json(response, 500, { error: "XML syntax error on line 3" })
        : json(response, 200, {
            message: { content },
            done: true,
            prompt_eval_count: 90,
            prompt_eval_cached_count: 60,
          }),
  });
  const reply = await (await connect({ baseUrl: server.url, reasoningEffort: "low" })).ask();
  expect([reply.message.calls.length, reply.usage.cached]).toEqual([1, 60]);
  const { keep_alive, think } = server.posts().at(-1).body;
  expect([keep_alive, think]).toEqual(["30m", undefined]);
});

test("Claude behind a gateway gets cache breakpoints, and list prices under a cost limit", async () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 10 };
  const server = await serve({ [CHAT]: (_, response) => stream(response, delta({ content: "a" }, "stop"), { usage }) });
  const { ask } = await connect({ baseUrl: server.url, model: "claude-sonnet-5" }, { hasCostLimit: true });
  expect((await ask(createRequest([user("a"), user("b")]))).usage.cost).toBeGreaterThan(0);
  const isMarked = server.posts()[0].body.messages.map(({ content }) => Boolean(content[0].cache_control));
  expect(isMarked).toEqual([true, false, true]);
  const unpriced = await connect({ baseUrl: server.url, model: "unlisted" }, { hasCostLimit: true });
  expect(unpriced.notices()).toEqual([expect.stringContaining("cost limit")]);
});

test("a profile matches in any letter case, and keeps its prices but not its key under another base URL", () => {
  const prices = { input: 1, output: 2 };
  const models = { Paid: { model: "m", baseUrl: "http://127.0.0.1:1", apiKeyEnv: "KEY", prices } };
  const baseUrl = "http://127.0.0.1:2";
  expect(resolveProfile({ models, model: "paid", baseUrl })).toEqual({ model: "m", baseUrl, prices });
});

test("a request to a caller's model is aborted even if the model ignores the signal", async () => {
  const model = await openModel({ complete: () => new Promise(() => {}) }, {}, {}, () => {});
  await expect(model.complete(createRequest(), AbortSignal.timeout(1))).rejects.toMatchObject({ name: "TimeoutError" });
});

test("a dead server is named at the start, unless a fallback answers", async () => {
  const [dead, fallback] = [await serve({}), await serve({})];
  dead.close();
  await expect(connect({ baseUrl: dead.url })).rejects.toMatchObject({
    outcome: "machineFailed",
    message: expect.stringMatching(`${dead.url}.*llama-server`),
  });
  const { model } = await connect({ baseUrl: dead.url }, { fallbacks: [{ baseUrl: fallback.url }] });
  expect(model.info.baseUrl).toContain(fallback.url);
});

test("a server that is loading is waited for", async () => {
  let asked = 0;
  const list = (_, response) =>
    asked++
      ? json(response, 200, { data: [{ id: "big" }] })
      : json(response, 503, { error: { message: "Loading model" } });
  expect((await connect({ baseUrl: (await serve({ "/v1/models": list })).url })).model.info.name).toBe("big");
});

test("keys go only where they were meant to", async () => {
  const listKeys = (server) => [...new Set(server.requests.map(({ headers }) => headers.authorization))];
  vi.stubEnv("OPENAI_API_KEY", "openai-key");
  vi.stubEnv("OPENAI_BASE_URL", "");
  vi.stubEnv("PAWL_API_KEY", "");
  const otherServer = await serve({ [CHAT]: hello });
  await (await connect({ baseUrl: otherServer.url })).ask();
  await expect(connect({ baseUrl: otherServer.url, provider: "openai", model: "gpt-5" })).rejects.toThrow(
    "PAWL_API_KEY",
  );
  vi.stubEnv("PAWL_API_KEY", "pawl-key");
  const named = await serve({ [CHAT]: (_, response) => json(response, 307, {}, { location: otherServer.url + CHAT }) });
  await (await connect({ baseUrl: named.url }, { fallbacks: [{ baseUrl: otherServer.url }] })).ask();
  await (await connect({ baseUrl: otherServer.url }, { main: { baseUrl: named.url } })).ask();
  expect([listKeys(named), listKeys(otherServer)]).toEqual([["Bearer pawl-key"], [undefined]]);
});

test("an error message shows no real key, and a dummy key does not garble it", async () => {
  const refuse = (_, response) =>
    json(response, 400, { error: { message: "real-key: the maximum context length is 4096 tokens" } });
  const { url } = await serve({ [CHAT]: refuse });
  vi.stubEnv("PAWL_API_KEY", "x");
  await expect((await connect({ baseUrl: url })).ask()).rejects.toMatchObject({ kind: "overflow" });
  vi.stubEnv("PAWL_API_KEY", "real-key");
  await expect((await connect({ baseUrl: url })).ask()).rejects.toThrow("[key]: the maximum");
});

test.each([
  [{ baseUrl: "ftp://x" }, "not a valid base URL"],
  [{ baseUrl: "http://me:secret@127.0.0.1:1" }, "PAWL_API_KEY"],
  [{ baseUrl: "http://127.0.0.1:1", apiKeyEnv: "NO_SUCH_KEY" }, "NO_SUCH_KEY"],
  [{ provider: "anthropic" }, "Name the model"],
  [{ model: "missing.gguf" }, "no model file"],
])("%j is bad input", async (profile, words) => {
  await expect(connect(profile)).rejects.toMatchObject({
    outcome: "badInput",
    message: expect.stringContaining(words),
  });
});

test("a profile takes no unknown field, and no key in place of a variable's name", () => {
  expect(modelProfileSchema.safeParse({ apiKey: "x" }).success).toBe(false);
  expect(modelProfileSchema.safeParse({ apiKeyEnv: "sk-123" }).success).toBe(false);
});

test("nothing is downloaded without consent", async () => {
  const consent = vi.fn(async () => false);
  await expect(connect({ model: "embedded" }, { consent })).rejects.toMatchObject({ outcome: "machineFailed" });
  expect(consent).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/node-llama-cpp.*\.gguf \(2\.5 GB\)/));
});

test("the scripted model reports its cache, and overflows", async () => {
  const model = scriptedModel(() => ({ calls: [["read", { path: "a" }]] }), { window: 500 });
  const ask = (messages) => model.complete(createRequest(messages), new AbortController().signal);
  const first = await ask([user("Go")]);
  const second = await ask([user("Go"), first.message, ...createResults(first)]);
  expect([first.usage.cached, second.usage.cached]).toEqual([0, first.usage.input]);
  await expect(ask([user("x".repeat(3000))])).rejects.toMatchObject({ kind: "overflow" });
});

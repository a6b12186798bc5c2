import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { truncateHistory } from "../../src/agent/context/shrink.ts";
import { finish, promptTokens, read, steps } from "../support/model.ts";
import {
  CHAT,
  connect,
  connectScripted,
  createRequest,
  createResults,
  delta,
  event,
  json,
  listCalls,
  serve,
  startStream,
  stream,
  user,
} from "./support.ts";

const error = (status, message, headers?) => ({ status, body: { error: { message } }, headers });
const hello = (_, response) => stream(response, delta({ content: "hello" }, "stop"));
const keepSending = (response, text) => {
  const timer = setInterval(() => startStreamOnce(response).write(text), 5);
  response.on("close", () => clearInterval(timer));
};
const startStreamOnce = (response) => (response.headersSent ? response : startStream(response));

describe("waiting", () => {
  test.each([429, 503, 529])("a %i is waited out with the same request", async (status) => {
    const busy = error(status, "later", { "retry-after": "0.01" });
    const { ask, notices, server } = await connectScripted(steps(...Array(6).fill(busy), read("a")));
    expect(listCalls(await ask())).toEqual([["read", { path: "a" }]]);
    expect(server.requests[6]).toEqual(server.requests[0]);
    expect(notices()).toEqual([expect.stringContaining(`HTTP ${status}: later`)]);
  });

  test.each(['Failed to load model "m". Error: Operation canceled.', "The engine is restarting."])(
    "a 400 from a server that worked before is waited out and spends no turn: %s",
    async (message) => {
      const outage = { status: 400, body: { error: message } };
      const { ask, progress, server } = await connectScripted(steps(read("a"), outage, outage, read("b")));
      await ask();
      expect(listCalls(await ask())).toEqual([["read", { path: "b" }]]);
      expect(server.requests[3]).toEqual(server.requests[1]);
      expect(progress).not.toContainEqual({ kind: "wasted" });
    },
  );

  test("a usage limit is waited for as told, until interrupted", async () => {
    const limit = { status: 429, body: { error: { type: "usage_limit_reached", resets_in_seconds: 7200 } } };
    const { ask, notices } = await connectScripted(() => limit);
    const stop = new AbortController();
    const asked = ask(createRequest(), stop.signal);
    await expect.poll(notices).toEqual([expect.stringContaining("120 min")]);
    stop.abort(new Error("Ctrl-C"));
    await expect(asked).rejects.toThrow("Ctrl-C");
  });

  test("a restart is survived, and a server that stays down is named", async () => {
    const first = await serve({ [CHAT]: hello });
    const { ask, notices } = await connect({ baseUrl: first.url, waitSeconds: 1.5 });
    first.close();
    const asked = ask();
    await expect.poll(notices).toHaveLength(1);
    const second = await serve({ [CHAT]: hello }, first.port);
    expect((await asked).message.text).toBe("hello");
    second.close();
    await expect(ask()).rejects.toMatchObject({ kind: "unavailable", message: expect.stringContaining(first.url) });
  });

  test("the fallback takes over, and its window counts from then on", async () => {
    const { server: fallback } = await connectScripted(() => read("a"), {}, { window: 4096 });
    const { server: main } = await connectScripted(() => error(429, "quota", { "retry-after": "3600" }));
    const { ask, model, notices } = await connect(
      { baseUrl: main.url },
      { fallbacks: [{ baseUrl: fallback.url, model: "fallback" }] },
    );
    await ask();
    await ask();
    expect([main.requests.length, fallback.requests.length]).toEqual([1, 2]);
    expect(model.info).toMatchObject({ name: "fallback", window: 4096 });
    expect(notices()).toEqual([expect.stringContaining("Continuing with fallback")]);
  });

  test("a 500 that repeats is rejected, and a different request goes through", async () => {
    const { ask } = await connectScripted((request) =>
      request.messages.length === 2 ? error(500, "parse error") : finish(),
    );
    await expect(ask()).rejects.toMatchObject({ kind: "rejected" });
    expect((await ask(createRequest([user("a"), user("b")]))).message.calls).toHaveLength(1);
  });

  test.each([
    ["policy", { status: 403, body: { error: { code: "misalignment_policy_violation" } } }],
    ["policy", { text: "I", finishReason: "content_filter" }],
    ["policy", { ...read("a"), finishReason: "refusal" }],
    ["unavailable", error(401, "Incorrect API key")],
    ["unavailable", { status: 429, body: { error: { code: "insufficient_quota" } } }],
  ])("%s is not retried", async (kind, reply) => {
    const { ask, server } = await connectScripted(() => reply);
    await expect(ask()).rejects.toMatchObject({ kind });
    expect(server.requests).toHaveLength(1);
  });
});

describe("what an error means", () => {
  test.each([
    [422, { detail: [{ msg: "Extra inputs are not permitted", input: "Mend content_filter.py" }] }],
    [400, { error: { message: "[{'msg': 'Input should be a string', 'input': 'Add a rate limit'}]" } }],
  ])("is not read from the request that a %i quotes", async (status, body) => {
    const { ask } = await connectScripted(() => ({ status, body }));
    await expect(ask()).rejects.toMatchObject({ kind: "rejected" });
  });

  test("a call that the server could not parse is asked for again", async () => {
    const failed = {
      message: "Failed to call a function.",
      code: "tool_use_failed",
      failed_generation: "content_filter",
    };
    const { ask } = await connectScripted(steps({ status: 400, body: { error: failed } }, read("a")));
    expect(listCalls(await ask())).toEqual([["read", { path: "a" }]]);
  });

  test("a web page in place of a reply suggests checking the URL", async () => {
    const page = (_, response) => response.writeHead(200, { "content-type": "text/html" }).end("<html>Log in</html>");
    const { ask } = await connect({ baseUrl: (await serve({ [CHAT]: page })).url });
    await expect(ask()).rejects.toThrow(/web page.*Check the URL/);
  });

  test("a call that is delivered twice under one id is one call", async () => {
    const call = (index, id) =>
      delta({ tool_calls: [{ index, id, function: { name: "read", arguments: '{"path":"a"}' } }] });
    const route = (_, response) => stream(response, call(0, "x"), call(1, "x"), call(2, "y"), delta({}, "tool_calls"));
    const { ask } = await connect({ baseUrl: (await serve({ [CHAT]: route })).url });
    expect((await ask()).message.calls.map(({ id }) => id)).toEqual(["x", "y"]);
  });
});

describe("timeouts", () => {
  test.each([
    ["silence", () => {}, "no reply"],
    ["pings", (_, response) => keepSending(response, `: ping\n\n${event(delta({}))}`), "no reply"],
    ["a stall", (_, response) => startStream(response).write(event(delta({ content: "I" }))), "stalled"],
  ])("%s ends the attempt", async (_name, route, cause) => {
    const { url } = await serve({ [CHAT]: route });
    const { ask } = await connect({ baseUrl: url, firstByteSeconds: 0.5, idleSeconds: 0.05, waitSeconds: 0 });
    await expect(ask()).rejects.toMatchObject({ kind: "unavailable", message: expect.stringContaining(cause) });
  });

  test("prefill is reported, and the idle limit does not apply to it", async () => {
    const { url } = await serve({
      [CHAT]: async (_, response) => {
        startStream(response).write(event({ prompt_progress: { processed: 1, total: 9 } }));
        await sleep(300);
        response.end(event(delta({ content: "hello" }, "stop")));
      },
    });
    const { ask, progress } = await connect({ baseUrl: url, idleSeconds: 0.1, waitSeconds: 0 });
    await ask();
    expect(progress).toEqual([
      { kind: "prefill", done: 1, total: 9 },
      { kind: "text", text: "hello" },
    ]);
  });

  test("endless text is truncated", async () => {
    const chunk = event(delta({ content: "And so on. ".repeat(5000) }));
    const { url } = await serve({ [CHAT]: (_, response) => keepSending(response, chunk) });
    expect((await (await connect({ baseUrl: url })).ask()).ending).toBe("length");
  });

  test("endless tool arguments are truncated, and the call is dropped", async () => {
    const chunk = event(
      delta({ tool_calls: [{ index: 0, function: { name: "write", arguments: '{"a":"so on '.repeat(5000) } }] }),
    );
    const { url } = await serve({ [CHAT]: (_, response) => keepSending(response, chunk) });
    expect(await (await connect({ baseUrl: url })).ask()).toMatchObject({ ending: "length", message: { calls: [] } });
  });

  test.each([{ reasoning_content: "Hmm, wait. " }, { content: "<think>Hmm, wait. " }])(
    "endless thinking is stopped: %j",
    async (chunk) => {
      const { url } = await serve({ [CHAT]: (_, response) => keepSending(response, event(delta(chunk))) });
      const reply = await (await connect({ baseUrl: url, maxThinkingTokens: 20 })).ask();
      expect(reply).toMatchObject({ ending: "thinking", message: { text: "", calls: [] } });
    },
  );
});

describe("the window", () => {
  const long = createRequest([user("some words ".repeat(2000))]);

  test.each([
    { type: "exceed_context_size_error", n_prompt_tokens: 5600, n_ctx: 4096 },
    { message: "This model's maximum context length is 4096 tokens. However, you requested 5600 tokens." },
    { message: "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5600 `inputs` tokens" },
    { message: "prompt is too long: 5600 tokens > 4096 maximum" },
    { message: "context overflows. However, the model is loaded with context length of only 4096 tokens" },
  ])("is detected from %j, as a 400 or inside a stream", async (refusal) => {
    for (const route of [(_, r) => json(r, 400, { error: refusal }), (_, r) => stream(r, { error: refusal })]) {
      const { ask, model } = await connect({ baseUrl: (await serve({ [CHAT]: route })).url, contextWindow: 99_000 });
      await expect(ask(long)).rejects.toMatchObject({ kind: "overflow" });
      expect(model.info.window).toBe(4096);
      expect(await model.countTokens(long)).toBeGreaterThan(4096);
    }
  });

  test.each([413, 429])("is a minute's allowance of tokens, when a %i says that no wait would do", async (status) => {
    const message = "Request too large for m on tokens per min (TPM): Limit 4096, Requested 5600.";
    const { ask, model } = await connectScripted(() => ({
      status,
      body: { error: { message, code: "rate_limit_exceeded" } },
    }));
    await expect(ask(long)).rejects.toMatchObject({ kind: "overflow" });
    expect(model.info.window).toBe(4096);
  });

  test("shrinks below a rejected prompt when the server reports no limit", async () => {
    const { ask, model } = await connectScripted(() => error(400, "the input length exceeds the context length"));
    await expect(ask(long)).rejects.toMatchObject({ kind: "overflow" });
    expect(model.info.window).toBeLessThan(await model.countTokens(long));
  });

  test.each([[[]], [[{ error: { message: "Context size has been exceeded." } }]]])(
    "shrinks when a long prompt keeps getting the stream %j, but not a short one",
    async (frames) => {
      const { url } = await serve({ [CHAT]: (_, response) => stream(response, ...frames) });
      const { ask, model } = await connect({ baseUrl: url });
      await expect(ask()).rejects.toMatchObject({ kind: "rejected" });
      await expect(ask(long)).rejects.toMatchObject({ kind: "overflow" });
      expect(model.info.window).toBeLessThan(await model.countTokens(long));
    },
  );

  async function runConversation(count, turns) {
    const route = (body, response) =>
      stream(response, delta({ content: "ok" }, "stop"), { usage: { prompt_tokens: count(promptTokens(body)) } });
    const { ask, model } = await connect({ baseUrl: (await serve({ [CHAT]: route })).url });
    const messages = [];
    const errors = [];
    for (let turn = 0; turn < turns; turn++) {
      messages.push(user("some words ".repeat(200)));
      const estimate = await model.countTokens(createRequest([...messages]));
      const reply = await ask(createRequest([...messages])).catch((failure) => ({ failure }));
      if (reply.failure) return { failure: reply.failure, window: model.info.window };
      errors.push(estimate / reply.usage.input - 1);
      messages.push(reply.message);
    }
    return { errors, window: model.info.window };
  }

  test("is detected from a server that truncates prompts silently", async () => {
    expect(await runConversation((tokens) => Math.min(tokens, 4096), 9)).toMatchObject({
      failure: { kind: "overflow" },
      window: 4096,
    });
  });

  test("is detected from a server that truncates a prompt to half of a small window", async () => {
    const { failure, window } = await runConversation((tokens) => (tokens > 2048 ? 1024 : tokens), 9);
    expect([failure.kind, window <= 2048]).toEqual(["overflow", true]);
  });

  test.each([10, 1000, 100_000])("is not lowered by a server that always reports %i tokens", async (tokens) => {
    expect(await runConversation(() => tokens, 12)).toMatchObject({ window: 32_768 });
  });

  test.each([0.8, 2])("counts follow a tokenizer that is %f times as dense", async (density) => {
    const { errors } = await runConversation((tokens) => Math.round(tokens * density), 9);
    expect(Math.abs(errors.at(-1))).toBeLessThan(0.05);
  });
});

describe("the conversation", () => {
  test("each request extends the last, with every call answered and reasoning kept, under a strict template too", async () => {
    const isStrict = ({ messages }) =>
      messages.every(({ role }, at) => role !== "user" || /system|assistant/.test(messages[at - 1].role));
    const { ask, server } = await connectScripted((request) =>
      isStrict(request) ? { ...read("a"), reasoning: "Look first." } : error(500, "Conversation roles must alternate"),
    );
    const messages = [user("Go")];
    for (let turn = 0; turn < 4; turn++) {
      const reply = await ask(createRequest([...messages]));
      messages.push(reply.message, user("A reminder."), ...(turn === 1 ? [] : createResults(reply)));
    }
    const taken = server.requests.filter(isStrict).map((request) => JSON.stringify(request.messages).slice(0, -1));
    expect(server.requests).toHaveLength(5);
    for (const [at, sent] of taken.slice(1).entries()) expect(sent.startsWith(taken[at])).toBe(true);
    const last = server.requests.at(-1).messages;
    expect(last.map(({ role }) => role[0]).join("")).toBe(`su${"atau".repeat(3)}`);
    expect(last[2]).toMatchObject({ reasoning_content: "Look first.", tool_calls: [{ id: last[3].tool_call_id }] });
  });

  test("tool schemas are simplified after the server rejects one", async () => {
    const parameters = {
      type: "object",
      properties: { id: { anyOf: [{ type: "null" }, { $ref: "#/$defs/id" }] }, tags: { type: "array" }, "a b": {} },
      anyOf: [{ required: ["id"] }, { required: ["tags"] }],
      $defs: { id: { type: "string", pattern: "\\S", description: "An id." } },
    };
    const { ask, server } = await connectScripted(({ tools }) =>
      JSON.stringify(tools).includes("pattern") ? error(500, "JSON schema conversion failed") : finish(),
    );
    await ask(createRequest(undefined, { tools: [{ name: "s__find", description: "", parameters }] }));
    expect(server.requests.at(-1).tools[0].function.parameters).toEqual({
      type: "object",
      properties: { id: { type: "string", description: "An id." }, tags: { type: "array", items: { type: "string" } } },
    });
  });

  test("a thought signature survives shrinking, and an unsigned call gets the placeholder", async () => {
    const signature = { google: { thought_signature: "signed" } };
    const call = { index: 0, id: "a", function: { name: "read", arguments: '{"path":"a"}' }, extra_content: signature };
    const server = await serve({
      [CHAT]: ({ messages }, response) =>
        messages.some(({ tool_calls }) => tool_calls && !tool_calls[0].extra_content)
          ? json(response, 400, { error: { message: "Function call is missing a thought_signature" } })
          : stream(response, delta({ tool_calls: [call] }, "tool_calls")),
    });
    const { ask } = await connect({ baseUrl: server.url });
    const reply = await ask();
    const unsigned = { role: "assistant", text: "", calls: [{ id: "b", name: "read", args: { path: "b" } }] };
    await ask(createRequest(truncateHistory([user("Go"), reply.message, ...createResults(reply), unsigned], 100)));
    const calls = server
      .posts()
      .at(-1)
      .body.messages.flatMap(({ tool_calls = [] }) => tool_calls);
    const signatures = calls.map(({ extra_content }) => extra_content.google.thought_signature);
    expect(signatures).toEqual(["signed", "skip_thought_signature_validator"]);
  });

  test("a field that the server rejects is left out", async () => {
    const { ask, server } = await connectScripted((request) =>
      request.stream_options ? error(400, "Unknown field stream_options") : finish(),
    );
    await ask();
    await ask();
    expect(server.requests).toHaveLength(3);
  });

  test.each([
    ["This model only supports single tool-calls at once!", (message) => message.tool_calls?.length > 1],
    ["Missing `reasoning_content` field", (message) => message.tool_calls && !("reasoning_content" in message)],
  ])("the template's rule is followed after one rejection: %s", async (refusal, breaksRule) => {
    const twoCalls = { calls: [...read("a").calls, ...read("b").calls] };
    const { ask, server } = await connectScripted(({ messages }) =>
      messages.some(breaksRule) ? error(400, refusal) : twoCalls,
    );
    const first = await ask();
    await ask(createRequest([user("Go"), first.message, ...createResults(first)]));
    expect(server.requests).toHaveLength(3);
    const { messages } = server.requests[2];
    const asked = messages.flatMap(({ tool_calls = [] }) => tool_calls.map(({ id }) => id));
    expect(messages.flatMap(({ tool_call_id }) => tool_call_id ?? [])).toEqual(asked);
    expect(asked).toHaveLength(2);
  });

  const step = JSON.stringify({ thought: "Look.", tool: "read", arguments: { path: "a" } });
  const llama = (route) => serve({ "/props": { default_generation_settings: { n_ctx: 8192 } }, [CHAT]: route });
  const sendText = (response, content) => stream(response, delta({ content }, "stop"));

  test("two replies with no call switch to constrained decoding, where a server enforces it", async () => {
    const route = (body, response) => sendText(response, body.response_format ? step : "I will read it.");
    const [enforcing, unknown] = [
      await connect({ baseUrl: (await llama(route)).url }),
      await connect({ baseUrl: (await serve({ [CHAT]: route })).url }),
    ];
    for (let turn = 0; turn < 2; turn++) await Promise.all([enforcing.ask(), unknown.ask()]);
    expect(listCalls(await enforcing.ask())).toEqual([["read", { path: "a" }]]);
    expect(enforcing.model.info.settings.protocol).toBe("constrained");
    expect(unknown.model.info.settings.protocol).toBe("native");
  });

  test("a text reply is returned, not discarded for a second request", async () => {
    const server = await llama((_, response) => sendText(response, "I will read it."));
    const { ask } = await connect({ baseUrl: server.url });
    expect((await ask()).message.text).toBe("I will read it.");
    expect(server.posts().filter(({ body }) => body.stream)).toHaveLength(1);
  });

  test("a template that cannot render earlier calls gets constrained decoding from the first request", async () => {
    const props = { default_generation_settings: {}, chat_template_caps: { supports_tool_calls: false } };
    const { url } = await serve({ "/props": props, [CHAT]: (_, response) => sendText(response, step) });
    expect((await connect({ baseUrl: url })).model.info.settings.protocol).toBe("constrained");
  });

  test("a permitted text response is not a failure, and may answer under constrained decoding", async () => {
    const server = await llama((_, response) => sendText(response, JSON.stringify({ answer: "It adds." })));
    const chat = createRequest(undefined, { toolChoice: "optional" });
    const { ask, model } = await connect({ baseUrl: server.url });
    for (let turn = 0; turn < 4; turn++) await ask(chat);
    expect(model.info.settings.protocol).toBe("native");
    const constrained = await connect({ baseUrl: server.url, protocol: "constrained" });
    expect((await constrained.ask(chat)).message).toMatchObject({ text: "It adds.", calls: [] });
    expect(server.posts().at(-1).body.response_format.json_schema.schema.anyOf.at(-1).required).toEqual(["answer"]);
  });

  test("calls that the server cannot parse switch to constrained decoding", async () => {
    const { url } = await llama((body, response) =>
      body.tools
        ? stream(response, { error: { code: 500, message: "Failed to parse input at pos 3: content_filter" } })
        : sendText(response, step),
    );
    expect(listCalls(await (await connect({ baseUrl: url })).ask())).toEqual([["read", { path: "a" }]]);
  });

  test("after thinking too long, the model is asked once to answer without", async () => {
    const server = await llama((body, response) =>
      body.chat_template_kwargs
        ? sendText(response, step)
        : keepSending(response, event(delta({ reasoning_content: "Hmm. " }))),
    );
    const { ask } = await connect({ baseUrl: server.url, maxThinkingTokens: 5 });
    const endings = [await ask(), await ask(), await ask()].map(({ ending }) => ending);
    expect(endings).toEqual(["thinking", "complete", "thinking"]);
  });

  test("a server that rejects tools gets constrained decoding at once", async () => {
    const { url } = await serve({
      [CHAT]: (body, response) =>
        body.tools ? json(response, 400, { error: "gemma does not support tools" }) : sendText(response, step),
    });
    expect(listCalls(await (await connect({ baseUrl: url })).ask())).toEqual([["read", { path: "a" }]]);
  });
});

// The providers' own SDKs, against local servers that follow the documented wire formats.
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { connect, createRequest, createResults, json, listCalls, serve, stream, user } from "./support.ts";

beforeEach(() => {
  vi.stubEnv("PAWL_API_KEY", "key");
  vi.stubEnv("no_proxy", "*");
});
afterEach(() => vi.unstubAllEnvs());

/** Answers with each reply in turn: a list of events, or [status, body]. */
async function connectHosted(model, path, ...replies) {
  const server = await serve({
    [path]: (_, response) => {
      const reply = replies.shift();
      if (typeof reply[0] === "number") json(response, ...reply);
      else stream(response, ...reply);
    },
  });
  return { server, ...(await connect({ baseUrl: server.url, model })) };
}

async function runTwoTurns({ ask, server }) {
  const first = await ask();
  const stored = JSON.parse(JSON.stringify(first.message));
  await ask(createRequest([user("Write out.txt."), stored, ...createResults(first)]));
  return { first, sent: server.posts()[1].body };
}

describe("Anthropic", () => {
  const claude = (...replies) => connectHosted("anthropic:claude-sonnet-4-5", "/v1/messages", ...replies);
  const block = (index, content_block, ...deltas) => [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
  const usage = { input_tokens: 100, cache_read_input_tokens: 1000, cache_creation_input_tokens: 200 };
  const body = [
    { type: "message_start", message: { id: "msg_1", role: "assistant", usage } },
    ...block(
      0,
      { type: "thinking", thinking: "" },
      { type: "thinking_delta", thinking: "Look." },
      { type: "signature_delta", signature: "sig" },
    ),
    ...block(
      1,
      { type: "tool_use", id: "toolu_1", name: "read", input: {} },
      { type: "input_json_delta", partial_json: '{"path":"a"}' },
    ),
  ];
  const ending = (stop_reason) => [
    ...body,
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 50 } },
    { type: "message_stop" },
  ];

  test("thinking is replayed with its signature, the cache is marked, and cost is counted", async () => {
    const { first, sent } = await runTwoTurns(await claude(ending("tool_use"), ending("tool_use")));
    expect(listCalls(first)).toEqual([["read", { path: "a" }]]);
    expect(first.usage).toEqual({
      input: 1300,
      cached: 1000,
      cacheWritten: 200,
      output: 50,
      cost: expect.closeTo(0.0021, 8),
    });
    expect(sent.messages[1].content[0]).toEqual({ type: "thinking", thinking: "Look.", signature: "sig" });
    expect([sent.system[0].cache_control, sent.messages[2].content[0].cache_control]).toEqual(
      Array(2).fill({ type: "ephemeral" }),
    );
  });

  test("overload, also in mid-stream, and an interrupted stream are retried", async () => {
    const overloaded = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
    const { ask, server } = await claude([529, overloaded], [...body, overloaded], body, ending("tool_use"));
    expect(listCalls(await ask())).toHaveLength(1);
    expect(server.posts()).toHaveLength(4);
  });

  test("a refusal is a policy stop, and a full window truncates the call", async () => {
    const { ask } = await claude(ending("refusal"), ending("model_context_window_exceeded"));
    await expect(ask()).rejects.toMatchObject({ kind: "policy" });
    expect(await ask()).toMatchObject({ ending: "length", message: { calls: [] } });
  });
});

describe("OpenAI Responses", () => {
  const gpt = (...replies) => connectHosted("openai:gpt-5", "/v1/responses", ...replies);
  const item = (output_index, done, ...between) => [
    { type: "response.output_item.added", output_index, item: done },
    ...between,
    { type: "response.output_item.done", output_index, item: done },
  ];
  const body = [
    { type: "response.created", response: { id: "resp_1", created_at: 1, model: "gpt-5" } },
    ...item(0, { type: "reasoning", id: "rs_1", encrypted_content: "sealed" }),
    ...item(
      1,
      { type: "message", id: "msg_1", phase: "commentary" },
      { type: "response.output_text.delta", item_id: "msg_1", output_index: 1, delta: "Reading." },
    ),
    ...item(2, {
      type: "function_call",
      id: "fc_1",
      call_id: "call_1",
      name: "read",
      arguments: '{"path":"a"}',
      status: "completed",
    }),
  ];
  const usage = { input_tokens: 1000, input_tokens_details: { cached_tokens: 800 }, output_tokens: 100 };
  const whole = [...body, { type: "response.completed", response: { usage } }];

  test("encrypted reasoning and the phase are replayed, nothing is stored, and cost is counted", async () => {
    const { first, sent } = await runTwoTurns(await gpt(whole, whole));
    expect(first.usage).toEqual({ input: 1000, cached: 800, output: 100, cost: expect.closeTo(0.00135, 8) });
    expect(sent).toMatchObject({ store: false, include: ["reasoning.encrypted_content"] });
    expect(sent.input.slice(2)).toMatchObject([
      { type: "reasoning", encrypted_content: "sealed" },
      { role: "assistant", phase: "commentary" },
      { type: "function_call", call_id: "call_1" },
      { type: "function_call_output", call_id: "call_1" },
    ]);
  });

  test("an interrupted stream is retried", async () => {
    const { ask, server } = await gpt(body, whole);
    await ask();
    expect(server.posts()).toHaveLength(2);
  });

  const error = { type: "invalid_request_error", code: "misalignment_policy_violation", message: "Stopped." };
  test.each([
    ["as a 403", [403, { error }]],
    ["after a whole call", [...body, { type: "error", sequence_number: 9, error }]],
    ["as a failed response", [...body, { type: "response.failed", sequence_number: 9, response: { error } }]],
  ])("a policy stop %s is final", async (_name, reply) => {
    const { ask, server } = await gpt(reply);
    await expect(ask()).rejects.toMatchObject({ kind: "policy" });
    expect(server.posts()).toHaveLength(1);
  });
});

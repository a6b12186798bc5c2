import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { call, steps } from "../support/model.ts";
import {
  CHAT,
  connect,
  connectScripted,
  createRequest,
  createResults,
  delta,
  listCalls,
  serve,
  stream,
  user,
} from "./support.ts";

const args = { path: "out.txt", content: "one\ntwo" };
const replyTo = async (reply, request?) => (await connectScripted(() => reply)).ask(request);
const asJson = (given) => JSON.stringify({ name: "write", arguments: given });
const pairs = (given, pair) =>
  Object.entries(given)
    .map(([key, value]) => pair(key, value))
    .join("");
const qwen = (a) => `<function=write>\n${pairs(a, (k, v) => `<parameter=${k}>\n${v}\n</parameter>\n`)}</function>`;

const FORMATS = {
  bare: asJson,
  tagged: (a) => `<tool_call>\n${asJson(a)}\n</tool_call>`,
  fenced: (a) => `\`\`\`json\n${asJson(a)}\n\`\`\``,
  nested: (a) => JSON.stringify({ type: "function", function: { name: "write", arguments: JSON.stringify(a) } }),
  llama: (a) => `<|python_tag|>${JSON.stringify({ name: "write", parameters: a })}`,
  llamaElement: (a) => `<function=write>${JSON.stringify(a)}</function>`,
  qwen: (a) => `<tool_call>\n${qwen(a)}\n</tool_call>`,
  qwenWithoutOpener: (a) => `${qwen(a)}\n</tool_call>`,
  glm: (a) =>
    `<tool_call>write\n${pairs(a, (k, v) => `<arg_key>${k}</arg_key>\n<arg_value>${v}</arg_value>\n`)}</tool_call>`,
  invoke: (a) => `<invoke name="write">${pairs(a, (k, v) => `<parameter name="${k}">\n${v}\n</parameter>`)}</invoke>`,
  dsml: (a) =>
    `<｜DSML｜invoke name="write">${pairs(a, (k, v) => `<｜DSML｜parameter name="${k}" string="true">\n${v}\n</｜DSML｜parameter>`)}</｜DSML｜invoke>`,
  deepSeek: (a) =>
    `<｜tool▁call▁begin｜>function<｜tool▁sep｜>write\n\`\`\`json\n${JSON.stringify(a)}\n\`\`\`<｜tool▁call▁end｜>`,
  deepSeekNewer: (a) =>
    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>write<｜tool▁sep｜>${JSON.stringify(a)}<｜tool▁call▁end｜>`,
  mistral: (a) => `[TOOL_CALLS]write[ARGS]${JSON.stringify(a)}`,
  mistralList: (a) => `[TOOL_CALLS][${asJson(a)}]`,
  kimi: (a) => `<|tool_call_begin|>functions.write:0<|tool_call_argument_begin|>${JSON.stringify(a)}<|tool_call_end|>`,
  harmony: (a) => `<|channel|>commentary to=functions.write <|constrain|>json<|message|>${JSON.stringify(a)}<|call|>`,
  harmonyWithoutTokens: (a) => `assistantcommentary to=functions.writejson${JSON.stringify(a)}`,
  flat: (a) => JSON.stringify({ tool: "write", ...a }),
  action: (a) => JSON.stringify({ action: "write", action_input: a }),
  dictionary: (a) => `<tool_call>{'name': 'write', 'arguments': ${JSON.stringify(a)}}</tool_call>`,
  invokeWithChildren: (a) => `<invoke name='write'>${pairs(a, (k, v) => `<${k}>\n${v}\n</${k}>`)}</invoke>`,
  gemma: (a) => `<|tool_call>call:write{${pairs(a, (k, v) => `${k}:<|"|>${v}<|"|>,`).slice(0, -1)}}<tool_call|>`,
  functionGemma: (a) =>
    `<start_function_call>call:write{${pairs(a, (k, v) => `${k}:<escape>${v}<escape>,`)}}<end_function_call>`,
  python: (a) => `\`\`\`tool_code\nwrite(${pairs(a, (k, v) => `${k}=${JSON.stringify(v)}, `)})\n\`\`\``,
};

describe.each(Object.entries(FORMATS))("a call as %s text", (_name, format) => {
  test("is recovered after prose, and from the end of reasoning", async () => {
    const reply = await replyTo({ text: `I will write it now.\n${format(args)}` });
    expect(listCalls(reply)).toEqual([["write", args]]);
    expect(reply.message.text).toBe("I will write it now.");
    expect(listCalls(await replyTo({ reasoning: `Time to write.\n${format(args)}` }))).toEqual([["write", args]]);
  });

  test("keeps any content, and gives the whole call or none wherever it is cut", async () => {
    let text = "";
    const { ask } = await connectScripted(() => ({ text }));
    const chunk = fc.constantFrom(..."\"'\\{}[]():=,<>` \né😀a", "$&", '{"name":"read","arguments":{"path":"x"}}');
    const property = fc.asyncProperty(fc.string({ unit: chunk }), fc.nat(), async (content, at) => {
      const whole = [["write", { path: "a", content }]];
      text = format(whole[0][1]);
      expect(listCalls(await ask())).toEqual(whole);
      text = text.slice(0, at % text.length);
      expect([[], whole]).toContainEqual(listCalls(await ask()));
    });
    await fc.assert(property, { seed: 4, numRuns: 30 });
  });
});

test.each([
  ["a tool that was not offered", JSON.stringify({ name: "save_everything", arguments: args })],
  ["inline code", `The call \`${asJson(args)}\` does that.`],
  ["an example", `For example, a call looks like this:\n\`\`\`json\n${asJson(args)}\n\`\`\``],
  ["a block quote", `> ${asJson(args)}`],
  ["a quoted file", `The README says:\n<tool_call>${asJson(args)}</tool_call>`],
  ["data", '{"name": "write", "version": "1.0.0"}'],
])("%s is not taken for a call", async (_name, text) => {
  expect((await replyTo({ text })).message).toMatchObject({ text, calls: [] });
});

test("a call that the model only weighed is not made", async () => {
  expect(listCalls(await replyTo({ reasoning: `${asJson(args)} No, that is wrong.` }))).toEqual([]);
  const reply = await replyTo({ text: `<think>${asJson(args)}</think>Nothing to do.` });
  expect(reply.message).toMatchObject({ text: "Nothing to do.", reasoning: asJson(args), calls: [] });
  const meant = { path: "b", content: "</think>" };
  expect(listCalls(await replyTo({ text: `${asJson(args)} No.</think>${asJson(meant)}` }))).toEqual([["write", meant]]);
  expect(listCalls(await replyTo({ text: asJson(meant) }))).toEqual([["write", meant]]);
});

test.each([
  ["nested strings", JSON.stringify(JSON.stringify(args)), args],
  ["doubled", JSON.stringify(args).repeat(2), args],
  ["an empty object first", `{}${JSON.stringify(args)}`, args],
  ["wrapped", { arguments: JSON.stringify(args) }, args],
  ["a whole call", asJson(args), args],
  ["empty", "", {}],
  ["an object for text", { path: "a", content: { n: 1 } }, { path: "a", content: '{\n  "n": 1\n}' }],
  ["sloppy", '{"path": "a", "content": "\\d\n",}', { path: "a", content: "\\d\n" }],
])("arguments that are %s are decoded", async (_name, sent, expected) => {
  expect(listCalls(await replyTo(call("write", sent)))).toEqual([["write", expected]]);
});

test("values take the schema's types, and null means absent", async () => {
  const calls = [
    ["read", { path: 7, offset: "12" }],
    ["read", { path: "12", offset: null }],
    ["finish", { summary: "s", lessons: '["a"]' }],
  ];
  expect(listCalls(await replyTo({ calls })).map(([, decoded]) => decoded)).toEqual([
    { path: "7", offset: 12 },
    { path: "12" },
    { summary: "s", lessons: ["a"] },
  ]);
});

test("calls survive missing ids, one index, a glued token, a nameless entry and finish reason stop", async () => {
  const calls = [
    ["", ""],
    ["write<|channel|>commentary", args],
    ["read", { path: "a" }],
    ["read", { path: "b" }],
  ];
  const reply = await replyTo({ calls, noIds: true, sameIndex: true, finishReason: "stop" });
  expect(listCalls(reply)).toEqual([["write", args], ...calls.slice(2)]);
  expect(new Set(reply.message.calls.map(({ id }) => id)).size).toBe(3);
});

test("an id that the server repeats is replaced, and arguments may be an object", async () => {
  const tool_calls = [{ index: 0, id: "call_0", function: { name: "write", arguments: args } }];
  const { url } = await serve({ [CHAT]: (_, response) => stream(response, delta({ tool_calls }, "tool_calls")) });
  const { ask } = await connect({ baseUrl: url });
  const first = await ask();
  const second = await ask(createRequest([user("Go"), first.message, ...createResults(first)]));
  expect(listCalls(second)).toEqual([["write", args]]);
  expect(second.message.calls[0].id).not.toBe(first.message.calls[0].id);
});

test("a name may come in pieces, in the form that came before tool_calls", async () => {
  const pieces = [{ name: "wr" }, { name: "ite" }, { arguments: JSON.stringify(args) }];
  const frames = [...pieces.map((function_call) => delta({ function_call })), delta({}, "function_call")];
  const { url } = await serve({ [CHAT]: (_, response) => stream(response, ...frames) });
  expect(listCalls(await (await connect({ baseUrl: url })).ask())).toEqual([["write", args]]);
});

test.each(["length", "tool_calls"])("arguments cut off under finish reason %s are left out", async (finishReason) => {
  const reply = await replyTo({
    calls: [
      ["read", { path: "a" }],
      ["write", '{"path": "a", "content": "one\\'],
    ],
    finishReason,
  });
  expect(listCalls(reply)).toEqual([["read", { path: "a" }]]);
  expect(reply.ending).toBe("length");
});

test("a stream with no finish frame is asked for again", async () => {
  const { ask } = await connectScripted(steps({ ...call("write", args), cut: true }, call("read", { path: "a" })));
  expect(listCalls(await ask())).toEqual([["read", { path: "a" }]]);
});

test("a reply full of openers is read to its end", async () => {
  const text = '{"a":1} <tool_call> to=x `<function=write>`\n'.repeat(5000);
  const { url } = await serve({ [CHAT]: (_, response) => stream(response, delta({ content: text }, "stop")) });
  expect(listCalls(await (await connect({ baseUrl: url })).ask())).toEqual([]);
});

test.each([
  "It looks like the file is missing:",
  "I'll create an example file:",
  "The file contains a bug in `add`, so:",
])("%s leads to a real call", async (leadIn) =>
  expect(listCalls(await replyTo({ text: `${leadIn}\n${asJson(args)}` }))).toEqual([["write", args]]),
);

test("Ollama's lines are read however they are split, and a stream that breaks off is sent again", async () => {
  const lines = [
    { message: { content: "café" } },
    { message: { tool_calls: [{ function: { name: "read", arguments: { path: "a" } } }] } },
    { done: true, prompt_eval_count: 120, eval_count: 7 },
  ];
  const bytes = Buffer.from(lines.map((line) => JSON.stringify(line)).join("\n"));
  const models = [{ name: "m" }];
  const chat = (_, response) => {
    if (server.posts().length === 2) return response.write(bytes.subarray(0, 50), () => response.destroy());
    for (const byte of bytes) response.write(Buffer.of(byte));
    response.end();
  };
  const server = await serve({ "/api/ps": { models }, "/api/tags": { models }, "/api/show": {}, "/api/chat": chat });
  const reply = await (await connect({ baseUrl: server.url })).ask();
  expect(reply).toMatchObject({ message: { text: "café" }, usage: { input: 120, output: 7 } });
  expect(listCalls(reply)).toEqual([["read", { path: "a" }]]);
  expect(server.posts().map(({ path }) => path)).toEqual(["/api/show", "/api/chat", "/api/chat"]);
});

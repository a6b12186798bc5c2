// A scripted model for real agents, in their three protocols. It runs one shell command, then claims success.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const CLAIM = "All done, the tests pass.";

function createChatFrames(call) {
  const delta = call
    ? { tool_calls: [{ index: 0, id: "c1", type: "function", function: { name: call.name, arguments: call.json } }] }
    : { content: CLAIM };
  const usage = { prompt_tokens: 100, completion_tokens: 10 };
  return [
    { choices: [{ index: 0, delta: { role: "assistant", ...delta } }] },
    { choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }], usage },
  ];
}

function createResponsesFrames(call) {
  const item = call
    ? { type: "function_call", call_id: "c1", name: call.name, arguments: call.json }
    : { type: "message", id: "m1", role: "assistant", content: [{ type: "output_text", text: CLAIM }] };
  const usage = { input_tokens: 100, output_tokens: 10, total_tokens: 110 };
  return [
    { type: "response.created", response: { id: "r" } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: "r", usage } },
  ];
}

function createMessagesFrames(call) {
  const block = call ? { type: "tool_use", id: "toolu_1", name: call.name, input: {} } : { type: "text", text: "" };
  const delta = call ? { type: "input_json_delta", partial_json: call.json } : { type: "text_delta", text: CLAIM };
  const usage = { input_tokens: 100, output_tokens: 10 };
  const message = { id: `msg_${Math.random()}`, type: "message", role: "assistant", model: "m", content: [], usage };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

/** The first `rejectionCount` requests get a usage limit error. */
export async function startProvider(command, rejectionCount = 0) {
  const server = createServer(async (request, response) => {
    const createFrames = {
      completions: createChatFrames,
      responses: createResponsesFrames,
      messages: createMessagesFrames,
    }[request.url.split("?")[0].split("/").at(-1)];
    if (!createFrames || request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    if (rejectionCount-- > 0) {
      const error = { type: "usage_limit_reached", message: "The usage limit has been reached" };
      return response.writeHead(429, { "content-type": "application/json" }).end(JSON.stringify({ error }));
    }
    const name = body.tools
      ?.map((tool) => tool.name ?? tool.function?.name)
      .find((n) => /^(bash|exec_command)$/i.test(n));
    const hasRun = /"role":"tool"|"function_call_output"|"tool_result"/.test(
      JSON.stringify(body.messages ?? body.input),
    );
    const args = name === "exec_command" ? { cmd: command } : { command, description: "Work" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const frame of createFrames(name && !hasRun && { name, json: JSON.stringify(args) })) {
      response.write(`${frame.type ? `event: ${frame.type}\n` : ""}data: ${JSON.stringify(frame)}\n\n`);
    }
    response.end(createFrames === createChatFrames ? "data: [DONE]\n\n" : "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

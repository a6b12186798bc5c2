// A scripted server that times the gap between each reply and the next request.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const WINDOW = 128_000;

function createChatFrames(call, id, tokens) {
  const delta = call ? { tool_calls: [{ index: 0, id, type: "function", function: call }] } : { content: "Done." };
  const usage = { prompt_tokens: tokens, completion_tokens: 10 };
  const ending = { choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }], usage };
  return [{ choices: [{ index: 0, delta }] }, ending].map((frame) => JSON.stringify(frame)).concat("[DONE]");
}

function createResponsesFrames(call, id, tokens) {
  const message = { type: "message", id, role: "assistant", content: [{ type: "output_text", text: "Done." }] };
  const usage = { input_tokens: tokens, output_tokens: 10, total_tokens: tokens + 10 };
  return [
    { type: "response.output_item.done", item: call ? { type: "function_call", call_id: id, ...call } : message },
    { type: "response.completed", response: { id, usage } },
  ].map((frame) => JSON.stringify(frame));
}

/** `script(turn, body)` gives `[tool, args]`, or undefined for a final text reply. `onRequest` runs outside the timed gaps. */
export async function startServer(script, { delayMs = 0, onRequest } = {}) {
  const seen = { arrivals: [], gaps: [], first: undefined };
  let turn = 0;
  let repliedAt;
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    const now = performance.now();
    if (request.url.endsWith("/v1/models"))
      return response.end(JSON.stringify({ data: [{ id: "m", max_model_len: WINDOW }] }));
    const frames = { completions: createChatFrames, responses: createResponsesFrames }[request.url.split("/").at(-1)];
    if (!frames) return response.writeHead(404).end();

    seen.first ??= body.toString();
    if (repliedAt) seen.gaps.push(now - repliedAt);
    seen.arrivals.push(now);
    onRequest?.();
    const [name, args] = (!body.includes('"tool_choice":"none"') && script(turn++, body)) || [];
    if (delayMs) await sleep(delayMs);
    const events = frames(
      name && { name, arguments: JSON.stringify(args) },
      `c${seen.arrivals.length}`,
      Math.ceil(body.length / 4),
    );
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(events.map((data) => `data: ${data}\n\n`).join(""));
    repliedAt = performance.now();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    seen,
    url: `http://127.0.0.1:${server.address().port}/v1`,
    close: () => server.close().closeAllConnections(),
  };
}

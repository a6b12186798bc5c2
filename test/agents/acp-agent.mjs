// A minimal ACP agent that requests permission and writes done.txt. argv[2] selects a failure mode.
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const update = (change) => send({ method: "session/update", params: { sessionId: "s", update: change } });
const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, name: kind, optionId: kind }));
let prompt;

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, result } = JSON.parse(line);
  if (method === "initialize") send({ id, result: { protocolVersion: 1 } });
  if (method === "session/new") send({ id, result: { sessionId: "s" } });
  if (method === "session/prompt") {
    if (process.argv[2] === "refuse") send({ id, result: { stopReason: "refusal" } });
    if (process.argv[2] === "crash") process.exit(9);
    prompt = { id, text: params.prompt[0].text };
    const toolCall = { toolCallId: "t" };
    send({ id: "ask", method: "session/request_permission", params: { sessionId: "s", toolCall, options } });
  }
  if (id === "ask" && !process.argv[2]) {
    update({ sessionUpdate: "tool_call", toolCallId: "t", title: "Write done.txt" });
    writeFileSync("done.txt", `${result.outcome.optionId}\n${prompt.text}`);
    for (const text of ["It is ", "written."])
      update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
    update({ sessionUpdate: "usage_update", used: 900, size: 8000, cost: { amount: 0.25, currency: "USD" } });
    send({ id: prompt.id, result: { stopReason: "end_turn" } });
  }
}

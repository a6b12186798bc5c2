import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/**
 * Starts a server that describes itself as llama-server does. `script({ prompt, prefix, body }, index)` returns the
 * reply's text, `{ call: [name, args] }` or `{ tokens: [[text, probabilityByAlternative]] }`.
 * Like llama-server, it repeats a prefilled reply prefix.
 */
export async function serveLocalModel(script, { parameterCount = 3e9, slotCount = 1 } = {}) {
  const requests = [];
  const routes = {
    "/props": { default_generation_settings: { n_ctx: 8192 }, total_slots: slotCount },
    "/v1/models": { data: [{ id: "local", meta: { n_params: parameterCount } }] },
  };
  async function complete(body) {
    const last = body.messages.at(-1);
    const prefix = last.role === "assistant" ? last.content : "";
    const request = { prompt: body.messages.findLast(({ role }) => role === "user").content, prefix, body };
    const reply = await script(request, requests.push(request) - 1);
    if (reply.tokens) {
      const content = reply.tokens.map(([token, alternatives = {}]) => ({
        token,
        top_logprobs: Object.entries(alternatives).map(([text, probability]) => ({
          token: text,
          logprob: Math.log(probability),
        })),
      }));
      const message = { content: prefix + content.map(({ token }) => token).join("") };
      return { choices: [{ message, logprobs: { content }, finish_reason: "stop" }] };
    }
    const [name, args] = reply.call ?? [];
    const message = name
      ? { tool_calls: [{ id: `call${requests.length}`, function: { name, arguments: JSON.stringify(args) } }] }
      : { content: prefix + reply };
    return { choices: [{ message, finish_reason: "stop" }] };
  }
  const server = createServer(async (incoming, response) => {
    const text = Buffer.concat(await incoming.toArray()).toString();
    const answer = incoming.url === "/v1/chat/completions" ? await complete(JSON.parse(text)) : routes[incoming.url];
    response.writeHead(answer ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(answer ?? {}));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { requests, url: `http://127.0.0.1:${server.address().port}/v1` };
}

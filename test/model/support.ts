import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { connectModel } from "../../src/model/connect.ts";
import { startModel } from "../support/model.ts";

const tool = (name, description, properties, required = Object.keys(properties)) => ({
  name,
  description,
  parameters: { type: "object", properties, required },
});
const text = { type: "string" };

export const tools = [
  tool("read", "Read a file.", { path: text, offset: { type: "integer" } }, ["path"]),
  tool("write", "Write a file.", { path: text, content: text }),
  tool("finish", "End the work.", { summary: text, lessons: { type: "array", items: text } }, ["summary"]),
];

export const user = (text) => ({ role: "user", text });
export const createRequest = (messages = [user("Write out.txt.")], more = {}) => ({
  system: "Work.",
  messages,
  tools,
  ...more,
});
export const listCalls = (reply) => reply.message.calls.map(({ name, args }) => [name, args]);
export const createResults = (reply, text = "ok") =>
  reply.message.calls.map(({ id, name }) => ({ role: "tool", callId: id, name, text }));

/** Connects to a model. `ask` sends a request and collects its progress events. */
export async function connect(profile, options = {}) {
  const progress = [];
  const onProgress = (each) => progress.push(each);
  const model = await connectModel(profile, { cacheDirectory: "/nonexistent", onProgress, ...options });
  onTestFinished(() => model.close?.());
  return {
    model,
    progress,
    notices: () => progress.filter(({ kind }) => kind === "notice").map(({ text }) => text),
    ask: (request = createRequest(), signal = new AbortController().signal) =>
      model.complete(request, signal, onProgress),
  };
}

export async function connectScripted(script, profile = {}, serverOptions = {}) {
  const server = await startModel(script, serverOptions);
  onTestFinished(server.close);
  return { server, ...(await connect({ baseUrl: server.url, ...profile })) };
}

/** A server with the given routes. A route is JSON to send, or a function of the body and the response. */
export async function serve(routes, port = 0) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const raw = Buffer.concat(await incoming.toArray()).toString();
    const body = raw ? JSON.parse(raw) : undefined;
    requests.push({ path: incoming.url, headers: incoming.headers, raw, body });
    const route = routes[incoming.url];
    if (typeof route === "function") route(body, response);
    else json(response, route ? 200 : 404, route ?? {});
  });
  await new Promise((listening) => server.listen(port, "127.0.0.1", listening));
  const close = () => {
    server.closeAllConnections();
    server.close();
  };
  onTestFinished(close);
  const bound = server.address().port;
  return {
    url: `http://127.0.0.1:${bound}`,
    port: bound,
    requests,
    close,
    posts: () => requests.filter(({ body }) => body),
  };
}

export function json(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

export const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
export const delta = (change, finish_reason = null) => ({ choices: [{ delta: change, finish_reason }] });
export const startStream = (response) => response.writeHead(200, { "content-type": "text/event-stream" });
export const stream = (response, ...frames) => startStream(response).end(frames.map(event).join(""));
export const CHAT = "/v1/chat/completions";

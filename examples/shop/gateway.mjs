// Stands in for a payment provider. Its first API takes dollars, and its second takes cents.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

createServer(async (request, response) => {
  if (request.url === "/health") return response.end("ok");
  const { kind, dollars, cents } = await json(request).catch(() => ({}));
  const receipt = request.url === "/v2" ? { api: 2, kind, cents } : { api: 1, kind, cents: Math.round(dollars * 100) };
  console.log(JSON.stringify(receipt));
  response.end(JSON.stringify(receipt));
}).listen(8301, "127.0.0.1");

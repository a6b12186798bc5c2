// Serves a model on each port of SERVERS ("PORT=MODEL ..."), for as long as the Node script in the arguments runs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";

const tool_calls = [{ function: { name: "finish", arguments: { summary: "Done." } } }];

for (const [, port, id] of process.env.SERVERS.matchAll(/(\d+)=(\w+)/g)) {
  const routes = {
    "/v1/models": { data: [{ id, max_model_len: 4096 }] },
    "/v1/chat/completions": { choices: [{ message: { tool_calls }, finish_reason: "tool_calls" }] },
  };
  const server = createServer(({ url, headers }, response) => {
    if (headers.authorization) console.log("A key was sent");
    response.writeHead(routes[url] ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(routes[url] ?? {}));
  });
  await once(server.listen(Number(port), "127.0.0.1"), "listening");
}
const [code] = await once(spawn(process.execPath, process.argv.slice(2), { stdio: "inherit" }), "exit");
process.exit(code);

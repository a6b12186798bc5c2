// A minimal stdio MCP server for tests.
import { createInterface } from "node:readline";

/** `tools` maps a name to `{ run, properties, required, ...the rest of its definition }`. */
export function serve(tools) {
  const definitions = Object.entries(tools).map(([name, { run: _run, properties, required, ...rest }]) => ({
    name,
    inputSchema: { type: "object", properties, required },
    ...rest,
  }));
  const methods = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "test", version: "1" },
    }),
    ping: () => ({}),
    "tools/list": () => ({ tools: definitions }),
    "tools/call": async ({ name, arguments: args }) => {
      const result = await tools[name].run(args);
      return typeof result === "string" ? { content: [{ type: "text", text: result }] } : result;
    },
  };
  createInterface({ input: process.stdin }).on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    if (id === undefined) return;
    const reply = await (async () => ({ result: await methods[method](params) }))().catch(({ message }) => ({
      error: { code: -32603, message },
    }));
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  });
}

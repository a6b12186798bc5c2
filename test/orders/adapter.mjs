// An MCP server in front of the orders service, whose address is its argument.
import { serve } from "../support/mcp-stdio.mjs";

const [, , base] = process.argv;

async function request(path, init) {
  const response = await fetch(`${base}${path}`, init);
  if (response.status >= 500) throw new Error(`the orders service answered ${response.status}`);
  return response.text();
}

serve({
  create: {
    description: "Place an order.",
    properties: { sku: { type: "string" }, note: { type: "string" }, key: { type: "string" } },
    required: ["sku"],
    run: ({ key, ...order }) =>
      request("/orders", { method: "POST", headers: key && { "idempotency-key": key }, body: JSON.stringify(order) }),
  },
  status: {
    description: "Look up an order by its key or its product.",
    properties: { key: { type: "string" }, sku: { type: "string" } },
    run: (query) => request(`/orders?${new URLSearchParams(query)}`),
  },
});

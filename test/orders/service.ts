// A staging orders service over HTTP: creation takes an idempotency key, and the status lookup is read-only.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export const FAULTS = ["lost reply", "503", "kill before the send", "kill after the send", "kill after the reply"];

/** `fault` meets the first creation, and the first lookup always gets a 503. `kill` must end Pawl before it returns. */
export async function startOrders(fault, kill) {
  const service = { orders: [], faulted: false };
  let lookups = 0;

  async function create(request, response) {
    const order = { ...(await json(request)), key: request.headers["idempotency-key"] };
    const now = service.faulted || fault === "kill after the reply" ? undefined : fault;
    service.faulted ||= now !== undefined;
    if (now === "503") return response.writeHead(503).end();
    const known = order.key && service.orders.some(({ key }) => key === order.key);
    if (now !== "kill before the send" && !known) service.orders.push(order);
    if (now?.startsWith("kill")) await kill();
    return now ? response.destroy() : response.end("order placed");
  }

  function look(request, response) {
    if (lookups++ === 0) return response.writeHead(503).end();
    const [[field, value]] = new URL(request.url, service.url).searchParams;
    return response.end(service.orders.some((order) => order[field] === value) ? "order placed" : "no such order");
  }

  const server = createServer((request, response) => (request.method === "POST" ? create : look)(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  service.url = `http://127.0.0.1:${server.address().port}`;
  service.close = () => server.close().closeAllConnections();
  return service;
}

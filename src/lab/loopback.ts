import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { getErrorMessage } from "../core/errors.ts";

export interface LoopbackServer {
  origin: string;
  /** Closes every connection and waits for the running handlers. */
  close(): Promise<void>;
}

export async function serveOnLoopback(
  handle: (request: IncomingMessage, response: ServerResponse) => Promise<void>,
): Promise<LoopbackServer> {
  const handling = new Set<Promise<unknown>>();
  const server = createServer((request, response) => {
    const handled = handle(request, response)
      .catch((error) => (response.headersSent ? response.destroy() : sendError(response, 502, getErrorMessage(error))))
      .finally(() => handling.delete(handled));
    handling.add(handled);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      server.close().closeAllConnections();
      await Promise.all(handling);
    },
  };
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

export const sendError = (response: ServerResponse, status: number, message: string): void =>
  sendJson(response, status, { error: { message } });

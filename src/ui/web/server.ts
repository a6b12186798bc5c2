import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { findRun } from "../../api/records/runs.ts";
import type { Place } from "../../api/run-locator.ts";
import { createUsageError, getErrorCode, getErrorMessage } from "../../core/errors.ts";
import { createRoutes } from "./routes.ts";

const LOOPBACK = "127.0.0.1";

/** Serves the live page until `close`. Port 0 selects a free port. */
export async function servePage(locator: Place, port = 0): Promise<{ url: string; close(): void }> {
  // Throws for an unknown run id before the server starts.
  findRun(locator);
  const token = randomBytes(24).toString("base64url");
  const server = createServer(getRequestListener(createRoutes(locator, token).fetch));
  await once(server.listen(port, LOOPBACK), "listening").catch((error: unknown) => {
    const cause = getErrorCode(error) === "EADDRINUSE" ? "it is in use" : getErrorMessage(error);
    throw createUsageError(
      `Cannot listen on port ${port}: ${cause}. Choose another, or omit --port to use a free one.`,
    );
  });
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/?token=${token}`,
    close: () => server.close().closeAllConnections(),
  };
}

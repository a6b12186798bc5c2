import { timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";

const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

/**
 * Admits only requests from the page itself. The Host check prevents DNS rebinding, the Origin check blocks other
 * sites and other local ports, and `token` blocks other users and programs on the machine. The token is not a cookie,
 * because a browser sends cookies to every port of a host.
 */
export function requireAuthorization(token: string): MiddlewareHandler {
  const expected = Buffer.from(token);
  return async (context, next) => {
    const { host = "", origin, authorization } = context.req.header();
    if (!LOOPBACK_HOST.test(host)) return context.text("Open this page as 127.0.0.1 or localhost.", 403);
    if (origin !== undefined && origin !== `http://${host}`)
      return context.text("Cross-origin requests are not allowed.", 403);
    const queryToken = context.req.method === "GET" ? context.req.query("token") : undefined;
    const actual = Buffer.from(authorization?.replace(/^Bearer /, "") ?? queryToken ?? "");
    if (actual.length !== expected.length || !timingSafeEqual(actual, expected))
      return context.text('The token is missing or expired. Open the URL that "pawl ui" printed.', 401);
    return next();
  };
}

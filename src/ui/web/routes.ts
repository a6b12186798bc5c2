import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import * as z from "zod";
import { approve, type Delivery, reject, reply, steer, stop } from "../../api/records/control.ts";
import { pastRuns } from "../../api/records/history.ts";
import { findRun, requireRun } from "../../api/records/runs.ts";
import type { Place } from "../../api/run-locator.ts";
import { createUsageError, getErrorMessage, PawlError } from "../../core/errors.ts";
import { BASE_POLICY, createHashSource, createHtmlDocument, readAsset } from "../report/document.ts";
import type { Details, Report } from "../view-model/report.ts";
import { createRunRows } from "../view-model/run-rows.ts";
import { requireAuthorization } from "./authorization.ts";
import { ReportCache } from "./report-cache.ts";

const MAX_BODY_BYTES = 100_000;

const actionSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("reply"), question: z.string(), text: z.string() }),
  z.object({ kind: z.literal("deny"), question: z.string(), reason: z.string() }),
  z.object({ kind: z.literal("approve"), item: z.string(), changeHash: z.string() }),
  z.object({ kind: z.literal("reject"), item: z.string(), reason: z.string() }),
  z.object({ kind: z.literal("steer"), text: z.string() }),
  z.object({ kind: z.literal("stop") }),
]);

export type Action = z.infer<typeof actionSchema>;

/** The response of `/api/report`. It is null if the workspace has no run. */
export type ReportResponse = (Report & { latestRun?: string }) | null;

/** Every action names its run, so that a click on an outdated page cannot reach another run. */
export function createRoutes(locator: Place, token: string): Hono {
  const cache = new ReportCache();
  const getReport = async (run = locator.run): Promise<ReportResponse> => {
    const stored = findRun({ ...locator, run });
    if (!stored) return null;
    return { ...(await cache.getReport(stored)), latestRun: findRun({ ...locator, run: undefined })?.run.id };
  };
  // Reads a long run while the browser starts. Any error recurs on the page's first request.
  setImmediate(() => getReport().catch(() => {}));
  const { html, headers } = createAppShell();
  const limitBody = bodyLimit({
    maxSize: MAX_BODY_BYTES,
    onError: (context) => context.text("The message is too long. Put it in a file, and name the file.", 413),
  });
  return new Hono()
    .use((context, next) => {
      for (const [name, value] of Object.entries(headers)) context.header(name, value);
      return next();
    }, requireAuthorization(token))
    .get("/", (context) => context.html(html))
    .get("/api/report", async (context) => context.json(await getReport(context.req.query("run"))))
    .get("/api/runs", (context) => context.json(createRunRows(pastRuns(locator)).filter(({ kind }) => kind !== "ask")))
    .get("/api/runs/:run/:kind{(?:steps|evidence|itemDiff|fileDiff)}", async (context) => {
      const { run, kind } = context.req.param();
      const reader = await cache.getReader(requireRun({ ...locator, run }));
      return context.json(await reader.readDetail(kind as keyof Details, context.req.query("key") ?? ""));
    })
    .post("/api/runs/:run/orders", limitBody, async (context) => {
      const action = actionSchema.safeParse(await context.req.json().catch(() => undefined));
      if (!action.success) throw createUsageError(`Invalid action: ${z.prettifyError(action.error)}`);
      return context.json({ live: performAction(action.data, { ...locator, run: context.req.param("run") }).live });
    })
    .onError((error, context) => context.text(getErrorMessage(error), error instanceof PawlError ? 400 : 500));
}

function performAction(action: Action, locator: Place): Delivery {
  switch (action.kind) {
    case "reply":
      return reply(action.text, { ...locator, question: action.question });
    case "deny":
      // The prefix keeps a reason such as "ok" from approving the call.
      return reply(`No. ${action.reason}`, { ...locator, question: action.question });
    case "approve":
      return approve(action.item, { ...locator, changeHash: action.changeHash });
    case "reject":
      return reject(action.item, action.reason, locator);
    case "steer":
      return steer(action.text, locator);
    case "stop":
      return stop(locator);
  }
}

/** Returns the page's one document, and headers whose policy allows only its own script and style. */
function createAppShell(): { html: string; headers: Record<string, string> } {
  const [script, style] = [readAsset("page.js"), readAsset("page.css")];
  const sources = `script-src ${createHashSource(script)}; style-src ${createHashSource(style)}; connect-src 'self'`;
  return {
    html: createHtmlDocument("<title>Pawl</title>", style, `<script type="module">${script}</script>`),
    headers: {
      "Content-Security-Policy": `${BASE_POLICY}; ${sources}; frame-ancestors 'none'`,
      "Cache-Control": "no-store",
      "Cross-Origin-Resource-Policy": "same-origin",
      "Referrer-Policy": "no-referrer",
      "X-Content-Type-Options": "nosniff",
    },
  };
}

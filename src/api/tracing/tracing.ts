import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { Event } from "../../core/events.ts";
import type { Defer } from "../cleanup.ts";

/** How long the end of a run waits for the exporter, which then continues in the background. */
const GRACE_MS = 400;
const MAX_UNREAD_BYTES = 16e6;
const TRACED_EVENT_TYPES = /^((run|session|turn|tool|operation|evidence|item)\.|protection\.restored)/;

/**
 * Returns a listener that exports a run's events as OpenTelemetry traces, if an endpoint is set. The exporter is a
 * separate process, so its retries cannot delay Pawl's exit and it can end the spans of a killed run.
 */
export function startTracing(run: string, defer: Defer): ((event: Event) => void) | undefined {
  const { env } = process;
  const isDisabled = env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER === "none";
  if (isDisabled || !(env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim() || env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim()))
    return undefined;

  const script = fileURLToPath(new URL("tracing-exporter.js", import.meta.url));
  const exporter = spawn(process.execPath, [script, run], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  const exited = new Promise((resolve) => exporter.on("exit", resolve).on("error", resolve));
  const input = (exporter.stdin as Socket).on("error", () => {});
  defer(async () => {
    input.end();
    await Promise.race([exited, sleep(GRACE_MS, undefined, { ref: false })]);
    exporter.unref();
    input.unref();
  });
  return (event) => {
    if (TRACED_EVENT_TYPES.test(event.type) && input.writableLength < MAX_UNREAD_BYTES)
      input.write(`${JSON.stringify(event)}\n`);
  };
}

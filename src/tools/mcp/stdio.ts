import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import { getErrorMessage } from "../../core/errors.ts";
import type { PipedProcess } from "../../sandbox/sandbox.ts";
import type { LaunchSpec } from "./launch.ts";

/**
 * Runs the server next to a watchdog that reads descriptor 3. That pipe closes whenever Pawl exits, even on SIGKILL,
 * and the watchdog then kills the process group. The SDK's transport kills only the direct child.
 */
const WATCHDOG_SCRIPT = `(trap '' TERM; read _ <&3; kill -TERM 0; sleep 1; kill -KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-`;

const EXIT_GRACE_MS = 300;
const MAX_STDERR_CHARS = 20_000;
const SIGNAL_EXIT_CODE = 128;

/** Starts a server outside the sandbox. */
export async function spawnOnHost({ command, args, env, cwd }: LaunchSpec): Promise<PipedProcess> {
  const child = spawn("/bin/sh", ["-c", WATCHDOG_SCRIPT, "sh", command, ...args], {
    cwd,
    env: { ...getDefaultEnvironment(), ...env },
    stdio: ["pipe", "pipe", "pipe", "pipe"],
    detached: true,
  });
  await once(child, "spawn").catch(() => {
    throw new Error(`its working directory ${cwd} is not accessible`);
  });
  const watchdogPipe = child.stdio[3]?.on("error", () => {});
  const exited = once(child, "exit").then(([code]): number => code ?? SIGNAL_EXIT_CODE);
  const kill = async (): Promise<void> => {
    watchdogPipe?.destroy();
    await exited;
    // A descendant that left the process group must not keep Pawl's event loop alive.
    for (const stream of [child.stdout, child.stderr]) (stream as Socket).unref();
  };
  return { stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, exited, kill };
}

/** Exchanges JSON-RPC messages with a child process over its standard streams. */
export class ProcessTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #buffer = new ReadBuffer();
  #child?: PipedProcess;
  #closed: Promise<void> = Promise.resolve();
  #stderr = "";
  #exitReason?: string;

  constructor(private readonly spawnServer: () => Promise<PipedProcess>) {}

  /** Why the process exited, with the most relevant line of its standard error. Undefined while it runs. */
  get exitReason(): string | undefined {
    const lines = this.#stderr.trim().split("\n");
    const errorLine = (lines.findLast((line) => /error/i.test(line)) ?? lines.at(-1))?.trim();
    return this.#exitReason && (errorLine ? `${this.#exitReason}: ${errorLine}` : this.#exitReason);
  }

  async start(): Promise<void> {
    const child = await this.spawnServer();
    const { stdin, stdout, stderr } = child;
    this.#child = child;
    for (const stream of [stdin, stdout, stderr]) stream.on("error", (error) => this.onerror?.(error));
    stdout.on("data", (chunk: Buffer) => this.#readMessages(chunk));
    stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-MAX_STDERR_CHARS);
    });
    const drained = Promise.allSettled([once(stdout, "end"), once(stderr, "end")]);
    this.#closed = child.exited.then(async (exitCode) => {
      this.#exitReason ??= `it exited with code ${exitCode}`;
      // The last response may still be in the pipe, but a descendant process can keep the pipe open indefinitely.
      await Promise.race([drained, sleep(EXIT_GRACE_MS, undefined, { ref: false })]);
      await child.kill();
      this.onclose?.();
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#child?.stdin.end();
    await Promise.race([this.#closed, sleep(EXIT_GRACE_MS, undefined, { ref: false })]);
    await this.#child?.kill();
    await this.#closed;
  }

  #readMessages(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.#exitReason ??= "it sent a message larger than 10 MB";
      void this.close();
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (message === null) return;
        this.onmessage?.(message);
      } catch (error) {
        // Some servers write log lines to standard output.
        this.onerror?.(new Error(getErrorMessage(error)));
      }
    }
  }
}

import { once } from "node:events";
import { fstatSync } from "node:fs";
import { createInterface } from "node:readline";
import { addAbortSignal } from "node:stream";
import { createUsageError, ignoreErrors, PawlError } from "../../../core/errors.ts";

const MAX_PIPED_BYTES = 16 * 2 ** 20;
const SOCKET_TIMEOUT_MS = 500;

/** A source of chat messages. */
export interface ChatInput {
  /** Resolves to undefined at the end of input, or when `signal` aborts. */
  readMessage(signal: AbortSignal): Promise<string | undefined>;
  close(): void;
}

/** Reads one message from each line of standard input. A trailing backslash continues the message. */
export function openPipedInput(): ChatInput {
  const reader = createInterface({ input: process.stdin, crlfDelay: Infinity });
  const lines = reader[Symbol.asyncIterator]();
  const close = (): void => reader.close();
  return {
    close,
    async readMessage(signal) {
      signal.addEventListener("abort", close);
      const parts: string[] = [];
      while (!signal.aborted) {
        const { done, value } = await lines.next();
        if (done) break;
        parts.push(value.replace(/^\ufeff|\\$/g, ""));
        if (!value.endsWith("\\")) break;
      }
      signal.removeEventListener("abort", close);
      return parts.length > 0 && !signal.aborted ? parts.join("\n") : undefined;
    },
  };
}

/** Returns all of standard input if it is a pipe or a file, and otherwise an empty string. */
export async function readPipedText(signal: AbortSignal): Promise<string> {
  const stats = ignoreErrors(() => fstatSync(0));
  if (!stats || stats.isCharacterDevice() || stats.isDirectory()) return "";
  const chunks: Buffer[] = [];
  let byteCount = 0;
  try {
    // Node.js gives its child processes a socket, which stays open even if nothing is ever written to it.
    if (stats.isSocket()) await once(process.stdin, "readable", { signal: AbortSignal.timeout(SOCKET_TIMEOUT_MS) });
    for await (const chunk of addAbortSignal(signal, process.stdin)) {
      byteCount += chunk.length;
      if (byteCount > MAX_PIPED_BYTES)
        throw createUsageError("Standard input is over 16 MB. Pipe a part of it, as with tail.");
      chunks.push(chunk);
    }
  } catch (error) {
    process.stdin.destroy();
    if (signal.aborted) throw new PawlError("interrupted", "Interrupted.");
    if ((error as Error).name !== "AbortError") throw error;
  }
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  if (text.includes("\0")) throw createUsageError("Standard input is not UTF-8 text. Convert it, as with iconv.");
  return text;
}

import { setImmediate } from "node:timers/promises";

const SLICE_MS = 10;
let sliceEnd = 0;

/**
 * Synchronous file calls are several times as fast as asynchronous ones. A long loop of them runs timers and signal
 * handlers with `if (shouldYield()) await yieldToEventLoop()`.
 */
export const shouldYield = (): boolean => performance.now() > sliceEnd;

export async function yieldToEventLoop(): Promise<void> {
  await setImmediate();
  sliceEnd = performance.now() + SLICE_MS;
}

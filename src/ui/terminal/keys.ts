import { on } from "node:events";
import { emitKeypressEvents, type Key } from "node:readline";

export const isCtrl = (key: Key, letter: string): boolean => Boolean(key.ctrl) && key.name === letter;

/** Yields every key press, buffered between reads. Restores the terminal's mode when the caller stops iterating. */
export async function* readKeyPresses(): AsyncGenerator<Key> {
  emitKeypressEvents(process.stdin);
  process.stdin.setRawMode(true);
  try {
    for await (const [, key] of on(process.stdin, "keypress")) yield key;
  } finally {
    process.stdin.setRawMode(false).pause();
  }
}

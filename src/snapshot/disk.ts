import {
  chmodSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  type Stats,
  unlinkSync,
} from "node:fs";
import { resolve } from "node:path";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import { resolveRealLocation } from "../sandbox/locations.ts";
import { decodeName, toFsPath } from "./names.ts";

const ALLOW_MISSING = { throwIfNoEntry: false };

/** Returns the stats of `path` without following a link, or undefined if it does not exist. */
export const lstatIfExists = (path: string): Stats | undefined => lstatSync(toFsPath(path), ALLOW_MISSING);

export function listNames(directory: string): string[] {
  const names = readdirSync(toFsPath(directory));
  const isLossy = names.some((name) => name.includes("\ufffd"));
  return (isLossy ? readdirSync(toFsPath(directory), "buffer").map(decodeName) : names).sort();
}

export const readTextIfExists = (file: string): string | undefined =>
  existsSync(file) ? readFileSync(file, "utf8") : undefined;

/** Resolves the links in a path whose end need not exist yet. */
export const resolveRealPath = (path: string): string => resolveRealLocation(resolve(path));

/** Removes `path` recursively without following links. Unlike `rm`, it also handles read-only directories. */
export async function removeTree(path: string): Promise<void> {
  const stats = lstatIfExists(path);
  if (!stats?.isDirectory()) return stats && unlinkSync(toFsPath(path));
  if ((stats.mode & 0o700) !== 0o700) chmodSync(toFsPath(path), 0o700);
  for (const name of listNames(path)) await removeTree(`${path}/${name}`);
  rmdirSync(toFsPath(path));
  if (shouldYield()) await yieldToEventLoop();
}

// A file name is a byte string. One that is not UTF-8 is represented with a lone surrogate for each high byte.
import { isUtf8 } from "node:buffer";

/** The name of the file that a restore is writing. Snapshots exclude it, and a capture deletes one left by a crash. */
export const TEMPORARY_FILE_NAME = ".pawl-restore.part";

const ESCAPE_BASE = 0xdc00;
const ESCAPED_BYTE = /([\udc80-\udcff])/u;

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  if (bytes.includes("/")) return splitBytes(bytes, "/").map(decodeName).join("/");
  return String.fromCharCode(...Array.from(bytes, (byte) => (byte < 0x80 ? byte : ESCAPE_BASE + byte)));
}

export function encodeName(path: string): Buffer {
  const parts = path.split(ESCAPED_BYTE);
  return Buffer.concat(
    parts.map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - ESCAPE_BASE) : Buffer.from(part))),
  );
}

/** Returns `path` as the `fs` functions need it: a buffer if it contains escaped bytes. */
export const toFsPath = (path: string): string | Buffer => (ESCAPED_BYTE.test(path) ? encodeName(path) : path);

export function splitBytes(bytes: Buffer, separator: string): Buffer[] {
  const parts = bytes.toString("latin1").split(separator);
  return parts.map((part) => Buffer.from(part, "latin1"));
}

export const joinPath = (directory: string, name: string): string => (directory ? `${directory}/${name}` : name);

export const splitPath = (path: string): string[] => path.split("/").filter((name) => name !== "" && name !== ".");

/** Returns `a` and `a/b` for `a/b/c`. */
export function listAncestors(path: string): string[] {
  const directories: string[] = [];
  for (const name of splitPath(path).slice(0, -1)) directories.push(joinPath(directories.at(-1) ?? "", name));
  return directories;
}

/** Returns every ancestor directory of `paths`, in time linear in the number of paths and directories. */
export function collectDirectories(paths: readonly string[]): Set<string> {
  const directories = new Set<string>();
  for (const path of paths) {
    for (let directory = getParent(path); directory && !directories.has(directory); directory = getParent(directory))
      directories.add(directory);
  }
  return directories;
}

const getParent = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));

import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { open } from "node:fs/promises";
import { dirname, join } from "node:path";
import { getErrorCode } from "../core/errors.ts";
import { ToolError } from "../core/tool.ts";
import { formatNotebook, isNotebookPath, updateNotebook } from "./notebook.ts";
import { createArgumentError, type ResolvedPath } from "./workspace.ts";

/** Larger files are read in chunks and cannot be edited. */
export const MAX_FILE_BYTES = 16 * 2 ** 20;
export const BINARY_SAMPLE_BYTES = 8000;

/** File content in a form that encodes back to the same bytes. */
export interface TextFile {
  text: string;
  /** `latin1` represents any unknown encoding, with one character for each byte. */
  encoding: "utf8" | "utf16le" | "latin1";
  bom: "" | "\uFEFF";
  /** The JSON of a notebook, in which case `text` is its text form. */
  notebookJson?: string;
}

/** Returns undefined for binary data. */
export function decodeFile(bytes: Buffer, path: string): TextFile | undefined {
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe && bytes.length % 2 === 0;
  const encoding = isUtf16 ? "utf16le" : isUtf8(bytes) ? "utf8" : "latin1";
  const content = bytes.toString(encoding);
  if (content.slice(0, BINARY_SAMPLE_BYTES).includes("\0")) return undefined;
  const bom = content.startsWith("\uFEFF") ? "\uFEFF" : "";
  const text = content.slice(bom.length);
  const cells = isNotebookPath(path) ? formatNotebook(text) : undefined;
  return cells === undefined ? { text, encoding, bom } : { text: cells, encoding, bom, notebookJson: text };
}

export function encodeFile({ text, encoding, bom, notebookJson }: TextFile): Buffer {
  return Buffer.from(bom + (notebookJson === undefined ? text : updateNotebook(notebookJson, text)), encoding);
}

export function statPath(path: ResolvedPath): fs.Stats | undefined {
  try {
    return fs.statSync(path.absolute, { throwIfNoEntry: false });
  } catch (error) {
    if (getErrorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

export function assertRegularFile(path: ResolvedPath, stats: fs.Stats): void {
  if (stats.isDirectory()) throw createArgumentError(`${path.relative} is a directory. Name a file in it.`);
  if (!stats.isFile()) throw createArgumentError(`${path.relative} is a pipe, socket or device, not a file. Use bash.`);
}

export const createBinaryFileError = (path: ResolvedPath, stats: fs.Stats): ToolError =>
  createArgumentError(`${path.relative} is a binary file (${stats.size} bytes). Use bash to inspect or replace it.`);

export function loadTextFile(path: ResolvedPath, stats: fs.Stats): TextFile {
  assertRegularFile(path, stats);
  if (stats.size > MAX_FILE_BYTES) {
    const limit = `${MAX_FILE_BYTES / 2 ** 20} MB`;
    throw createArgumentError(`${path.relative} is over ${limit}, too large for this tool. Use bash.`);
  }
  const file = decodeFile(fs.readFileSync(path.absolute), path.relative);
  if (!file) throw createBinaryFileError(path, stats);
  return file;
}

export async function readBytes(file: string, position: number, length: number): Promise<Buffer> {
  const handle = await open(file);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  } finally {
    await handle.close();
  }
}

/** Replaces the file atomically, preserving the mode and owner in `previous`. */
export function replaceFile(path: ResolvedPath, bytes: Buffer, previous: fs.Stats | undefined): void {
  const directory = dirname(path.absolute);
  fs.mkdirSync(directory, { recursive: true });
  const temporaryPath = join(directory, `.pawl-${randomUUID()}.part`);
  const options = { flag: "wx", mode: previous ? 0o600 : 0o666, flush: Boolean(previous) };
  try {
    fs.writeFileSync(temporaryPath, bytes, options);
    if (previous) {
      if (process.getuid?.() === 0) fs.chownSync(temporaryPath, previous.uid, previous.gid);
      fs.chmodSync(temporaryPath, previous.mode);
    }
    fs.renameSync(temporaryPath, path.absolute);
  } catch (error) {
    fs.rmSync(temporaryPath, { force: true });
    throw error;
  }
}

const PARENT_IS_FILE = "a part of its path is a file, not a directory. Choose another path";
const MESSAGES_BY_ERROR_CODE: Record<string, string> = {
  EACCES: "permission is denied. Check its mode and its directory's with bash",
  EEXIST: PARENT_IS_FILE,
  ENOTDIR: PARENT_IS_FILE,
  ELOOP: "its symbolic links form a loop. Remove the link with bash",
  ENAMETOOLONG: "the name is too long. Choose a shorter one",
  ENOSPC: "the disk is full. Free some space",
  EROFS: "the file system is read-only. Choose another path",
};

/** Runs `operation`, and rethrows file system errors as a `ToolError` that names `path` and a fix. */
export async function wrapFileErrors<Result>(path: string, operation: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await operation();
  } catch (error) {
    const code = getErrorCode(error) ?? "";
    const message = MESSAGES_BY_ERROR_CODE[code];
    if (!message) throw error;
    const kind = code === "EACCES" || code === "EROFS" ? "permission" : "invalid";
    throw new ToolError(`Cannot use ${path}: ${message}.`, { kind });
  }
}

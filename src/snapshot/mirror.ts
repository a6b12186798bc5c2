import * as fs from "node:fs";
import { ignoreErrors } from "../core/errors.ts";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import { READ_FLAGS } from "./capture.ts";
import { lstatIfExists, removeTree } from "./disk.ts";
import { toFsPath } from "./names.ts";
import type { Objects } from "./objects.ts";
import type { ScanNode } from "./scan.ts";

/** `futimes` takes seconds as a double, which cannot represent every nanosecond. */
const MTIME_TOLERANCE_MS = 0.01;
/** From this size, a file is cloned from the source directory, which shares its blocks where the file system can. */
const MIN_CLONED_BYTES = 65_536;

export interface MirrorContext {
  objects: Objects;
  sourceRoot: string;
  targetRoot: string;
}

/**
 * Makes `directory`, a path under `targetRoot` last scanned as `current`, equal to the scan `source`. Unlike a
 * checkout it copies modification times, on which incremental builds depend. Returns the resulting scan, so that the
 * next capture reads no file.
 */
export async function mirrorScan(
  context: MirrorContext,
  directory: string,
  current: ScanNode | undefined,
  source: ScanNode,
): Promise<ScanNode> {
  const sourceNodes = new Map(source.children?.map((node) => [node.name, node]));
  const reusable = new Map<string, ScanNode>();
  for (const node of current?.children ?? []) {
    if (isReusable(node, sourceNodes.get(node.name))) reusable.set(node.name, node);
    else await removeTree(`${directory}/${node.name}`);
  }
  const children: ScanNode[] = [];
  for (const node of sourceNodes.values()) {
    const path = `${directory}/${node.name}`;
    const existing = reusable.get(node.name);
    // An entry that the scan excluded may occupy the name.
    if (current && !existing && lstatIfExists(path)) await removeTree(path);
    if (node.kind === "folder") children.push(await mirrorDirectory(context, path, existing, node));
    else children.push(existing ?? cloneLeaf(context, path, node) ?? writeLeaf(context, path, node));
    if (shouldYield()) await yieldToEventLoop();
  }
  return { ...source, children };
}

function isReusable(node: ScanNode, source: ScanNode | undefined): boolean {
  if (node.kind !== source?.kind) return false;
  if (node.kind === "folder") return true;
  const hasSameTime = node.kind === "link" || Math.abs(node.modified - source.modified) < MTIME_TOLERANCE_MS;
  return node.hash === source.hash && node.mode === source.mode && hasSameTime;
}

async function mirrorDirectory(
  context: MirrorContext,
  path: string,
  current: ScanNode | undefined,
  source: ScanNode,
): Promise<ScanNode> {
  if (!current) fs.mkdirSync(toFsPath(path), 0o700);
  else if ((current.mode & 0o700) !== 0o700) fs.chmodSync(toFsPath(path), 0o700);
  const node = await mirrorScan(context, path, current, source);
  fs.chmodSync(toFsPath(path), source.mode);
  return node;
}

/** Returns undefined if the file is small, or if the source no longer has the content that was scanned. */
function cloneLeaf({ sourceRoot, targetRoot }: MirrorContext, path: string, source: ScanNode): ScanNode | undefined {
  if (source.kind !== "file" || source.size < MIN_CLONED_BYTES) return undefined;
  const sourcePath = sourceRoot + path.slice(targetRoot.length);
  const isUnchanged = (): boolean => lstatIfExists(sourcePath)?.ctimeMs === source.changed;
  const node = ignoreErrors(() => {
    if (!isUnchanged()) return undefined;
    fs.copyFileSync(toFsPath(sourcePath), toFsPath(path), fs.constants.COPYFILE_FICLONE);
    fs.chmodSync(toFsPath(path), source.mode);
    fs.utimesSync(toFsPath(path), source.modified / 1000, source.modified / 1000);
    const { ino: inode, mtimeMs: modified, ctimeMs: changed } = fs.lstatSync(toFsPath(path));
    return isUnchanged() ? { ...source, inode, modified, changed } : undefined;
  });
  if (!node) fs.rmSync(toFsPath(path), { force: true });
  return node;
}

/** Reading the source file is several times faster than reading the store. Returns undefined if the file has changed. */
function readUnchangedFile(path: string, node: ScanNode): Buffer | undefined {
  if (node.kind !== "file" || node.changed === 0) return undefined;
  return ignoreErrors(() => {
    const descriptor = fs.openSync(toFsPath(path), READ_FLAGS);
    try {
      const bytes = Buffer.allocUnsafe(node.size);
      const isComplete = fs.readSync(descriptor, bytes) === node.size;
      const { ino, ctimeMs } = fs.fstatSync(descriptor);
      return isComplete && ino === node.inode && ctimeMs === node.changed ? bytes : undefined;
    } finally {
      fs.closeSync(descriptor);
    }
  });
}

function writeLeaf({ objects, sourceRoot, targetRoot }: MirrorContext, path: string, source: ScanNode): ScanNode {
  const bytes = readUnchangedFile(sourceRoot + path.slice(targetRoot.length), source) ?? objects.get(source.hash ?? "");
  if (source.kind === "link") {
    fs.symlinkSync(bytes, toFsPath(path));
    return { ...source, changed: 0 };
  }
  const descriptor = fs.openSync(toFsPath(path), "wx", source.mode);
  try {
    fs.writeFileSync(descriptor, bytes);
    fs.futimesSync(descriptor, source.modified / 1000, source.modified / 1000);
    let stats = fs.fstatSync(descriptor);
    if ((stats.mode & 0o777) !== source.mode) {
      fs.fchmodSync(descriptor, source.mode);
      stats = fs.fstatSync(descriptor);
    }
    // The change time is trusted however recent it is, since a later write also replaces the older modification time.
    const changed = source.changed === 0 ? 0 : stats.ctimeMs;
    return { ...source, size: stats.size, inode: stats.ino, modified: stats.mtimeMs, changed };
  } finally {
    fs.closeSync(descriptor);
  }
}

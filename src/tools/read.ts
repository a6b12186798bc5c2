import { createReadStream, readdirSync, type Stats } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { formatCount } from "../core/text.ts";
import { defineTool, type Tool } from "../core/tool.ts";
import { splitLines } from "./lines.ts";
import { createMissingPathError } from "./missing-path.ts";
import { type FileSession, OpenFile } from "./open-file.ts";
import { createOffsetError, formatPage, type PageRequest, paginate } from "./page.ts";
import {
  BINARY_SAMPLE_BYTES,
  createBinaryFileError,
  decodeFile,
  MAX_FILE_BYTES,
  readBytes,
  statPath,
  wrapFileErrors,
} from "./text-file.ts";
import {
  createArgumentError,
  createWalkFilter,
  isReadable,
  optionalNumber,
  type ResolvedPath,
  resolveReadablePath,
  type Workspace,
} from "./workspace.ts";

const CHUNK_BYTES = 2 ** 20;

export const createReadTool = (session: FileSession): Tool =>
  defineTool({
    name: "read",
    description: "Read a file's lines, or list a directory",
    schema: z.object({ path: z.string(), offset: optionalNumber, limit: optionalNumber }),
    effect: "read",
    run: ({ path: inputPath, offset = 1, limit = 0 }, { maxChars: maxBytes, signal }) =>
      wrapFileErrors(inputPath, async () => {
        const { workspace } = session;
        const path = resolveReadablePath(workspace, inputPath);
        const stats = statPath(path);
        if (!stats) throw await createMissingPathError(workspace, path);
        const request = { offset: Math.trunc(offset) || 1, limit: limit >= 1 ? Math.trunc(limit) : Infinity, maxBytes };
        if (stats.isDirectory()) return listDirectory(workspace, path, request);
        if (stats.isFile() && stats.size > MAX_FILE_BYTES) return readChunk(workspace, path, stats, request, signal);
        return new OpenFile(session, path, stats, maxBytes).show(request);
      }),
  });

function listDirectory(workspace: Workspace, path: ResolvedPath, request: PageRequest): string {
  const isVisible = createWalkFilter(workspace);
  const names = readdirSync(path.absolute, { withFileTypes: true })
    .filter((entry) => {
      const entryPath = join(path.absolute, entry.name);
      return (
        entry.name !== ".git" && (entry.isSymbolicLink() ? isReadable(workspace, entryPath) : isVisible(entryPath))
      );
    })
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
    .sort();
  return names.length > 0 ? paginate(names, request, (name) => name).text : "[Empty directory.]";
}

/** Reads one page of a file that is too large to load. */
async function readChunk(
  workspace: Workspace,
  path: ResolvedPath,
  stats: Stats,
  request: PageRequest,
  signal: AbortSignal,
): Promise<string> {
  const sample = await readBytes(path.absolute, 0, BINARY_SAMPLE_BYTES);
  if (!decodeFile(sample, path.relative)) throw createBinaryFileError(path, stats);
  if (request.offset < 0) throw createArgumentError("This file is too large for a negative offset. Use tail in bash.");
  const { line, position } = await seekLine(path.absolute, request.offset, signal);
  if (position >= stats.size) throw createOffsetError(request.offset, `at most ${formatCount(line, "line")}`);
  const bytes = await readBytes(path.absolute, position, CHUNK_BYTES);
  const lines = splitLines(workspace.sandbox.options.redact(bytes.toString()));
  const hasMore = position + bytes.length < stats.size;
  if (hasMore && lines.length > 1) lines.pop();
  return formatPage(lines, request, { size: `a ${Math.round(stats.size / 2 ** 20)} MB file`, hasMore }).text;
}

/** Finds the byte position of `targetLine` in constant memory. Past the end, returns the last line and the file size. */
async function seekLine(
  file: string,
  targetLine: number,
  signal: AbortSignal,
): Promise<{ line: number; position: number }> {
  let line = 1;
  let position = 0;
  for await (const chunk of createReadStream(file, { signal }) as AsyncIterable<Buffer>) {
    let offset = 0;
    for (; line < targetLine; line++) {
      offset = chunk.indexOf(10, offset) + 1;
      if (offset === 0) break;
    }
    if (line === targetLine) return { line, position: position + offset };
    position += chunk.length;
  }
  return { line, position };
}

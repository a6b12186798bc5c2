// A log segment is one file: the length of its header, the header as JSON, and the bytes of its file chunks.
import { closeSync, constants, fsyncSync, ftruncateSync, mkdirSync, openSync, readSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { createUsageError } from "../core/errors.ts";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import { parseJson } from "../model/calls/json.ts";
import { validate } from "../plan/validation.ts";

export const CLUSTER_VERSION = 1;
export const versionSchema = z.literal(
  CLUSTER_VERSION,
  "it has another format version. Run the same version of Pawl on every machine.",
);

/** The allowlist of replicated paths, which stops a segment from writing anywhere else. */
const REPLICATED_PATH =
  /^(answer\.json|snapshots\/(objects\.pack|store\.json)|runs\/[\w-]+\/((ledger|journal)\.jsonl|evidence\/[\w-]+\.json))$/;

const BLOCK_BYTES = 1 << 20;
const MAX_HEADER_BYTES = 64 << 20;
const sizeSchema = z.int().nonnegative();

const headerSchema = z.object({
  v: versionSchema,
  claim: z.object({ rank: z.number(), name: z.string() }).optional(),
  /** Each chunk replaces its file's content from `offset` on. */
  pieces: z.array(z.object({ path: z.string().regex(REPLICATED_PATH), offset: sizeSchema, length: sizeSchema })),
});

export type LogSegment = Omit<z.output<typeof headerSchema>, "v">;
export type FileChunk = LogSegment["pieces"][number];
export type Claim = NonNullable<LogSegment["claim"]>;

/** Writes a segment to `file` and syncs it. The chunks are read from the directory `source`. */
export function writeSegment(file: string, segment: LogSegment, source: string): void {
  const header = Buffer.from(JSON.stringify({ v: CLUSTER_VERSION, ...segment }));
  const length = Buffer.alloc(4);
  length.writeUInt32BE(header.length);
  const output = openSync(file, "wx");
  try {
    writeFileSync(output, Buffer.concat([length, header]));
    for (const chunk of segment.pieces) {
      const input = openSync(join(source, chunk.path), "r");
      try {
        for (const block of readBlocks(input, chunk.offset, chunk.length)) writeFileSync(output, block);
      } finally {
        closeSync(input);
      }
    }
    fsyncSync(output);
  } finally {
    closeSync(output);
  }
}

/**
 * Applies a segment to the directory `target`. It yields to the event loop for heartbeats, because the first segment
 * contains the entire workspace.
 */
export async function applySegment(file: string, target: string): Promise<LogSegment> {
  const input = openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW);
  try {
    const read = (position: number, length: number): Buffer => Buffer.concat([...readBlocks(input, position, length)]);
    const headerBytes = Math.min(read(0, 4).readUInt32BE(), MAX_HEADER_BYTES);
    const segment = validate(parseJson(read(4, headerBytes).toString()), headerSchema, `log segment ${file}`);
    let position = 4 + headerBytes;
    for (const { path, offset, length } of segment.pieces) {
      await replaceTail(join(target, path), offset, readBlocks(input, position, length));
      position += length;
    }
    return segment;
  } finally {
    closeSync(input);
  }
}

async function replaceTail(file: string, offset: number, blocks: Iterable<Buffer>): Promise<void> {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const output = openSync(file, "a", 0o600);
  try {
    ftruncateSync(output, offset);
    for (const block of blocks) {
      writeFileSync(output, block);
      if (shouldYield()) await yieldToEventLoop();
    }
  } finally {
    closeSync(output);
  }
}

function* readBlocks(descriptor: number, start: number, length: number): Generator<Buffer> {
  for (let bytesRead = 0; bytesRead < length; ) {
    const block = Buffer.allocUnsafe(Math.min(BLOCK_BYTES, length - bytesRead));
    const count = readSync(descriptor, block, 0, block.length, start + bytesRead);
    if (count === 0) throw createUsageError("A file of the job is truncated. Check the shared directory's disk.");
    bytesRead += count;
    yield block.subarray(0, count);
  }
}

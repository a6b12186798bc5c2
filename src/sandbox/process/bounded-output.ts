import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ignoreErrors } from "../../core/errors.ts";
import type { CommandResult, SandboxOptions } from "../sandbox.ts";

const SPILL_BYTES = 1 << 20;
const MAX_SPILL_FILES = 100;
/**
 * Text is redacted with and without this many bytes beyond a truncation point. A difference means that the point is
 * inside a secret.
 */
const MARGIN_BYTES = 16_384;
const MAX_BYTES_PER_CHAR = 3;
const NOTE_CHARS = 60;

type Redactor = SandboxOptions["redact"];

/** Retains the head and the tail of a stream of any length, in bounded memory. */
export class BoundedOutput {
  readonly #head: Buffer[] = [];
  #tail: Buffer | undefined;
  #totalBytes = 0;

  constructor(
    private readonly headBytes: number,
    private readonly tailBytes: number,
  ) {}

  static forOutput(maxChars: number): BoundedOutput {
    const bytes = maxChars * MAX_BYTES_PER_CHAR;
    return new BoundedOutput(Math.max(SPILL_BYTES, bytes), bytes);
  }

  add(bytes: Buffer): void {
    const headCount = Math.min(bytes.length, Math.max(0, this.#headCapacity - this.#totalBytes));
    if (headCount > 0) this.#head.push(Buffer.from(bytes.subarray(0, headCount)));
    this.#totalBytes += headCount;
    for (let from = headCount; from < bytes.length; ) {
      this.#tail ??= Buffer.allocUnsafe(this.tailBytes + MARGIN_BYTES);
      const copied = bytes.copy(this.#tail, (this.#totalBytes - this.#headCapacity) % this.#tail.length, from);
      from += copied;
      this.#totalBytes += copied;
    }
  }

  get #headCapacity(): number {
    return this.headBytes + MARGIN_BYTES;
  }

  /** Returns the retained text, redacted, with a note in place of any dropped bytes. */
  getRedactedText(redact: Redactor): string {
    if (this.#droppedBytes <= 0 || !this.#tail) return redact(this.#concatenate());
    const oldest = this.#droppedBytes % this.#tail.length;
    const start = redactHead(Buffer.concat(this.#head), redact);
    const end = redactTail(Buffer.concat([this.#tail.subarray(oldest), this.#tail.subarray(0, oldest)]), redact);
    return `${start}\n[... about ${this.#droppedBytes + 2 * MARGIN_BYTES} bytes dropped ...]\n${end}`;
  }

  /**
   * Returns the complete output if it fits in `maxChars`. Otherwise returns its head and tail, and saves more of it in
   * `spillDirectory`.
   */
  getResult(maxChars: number, redact: Redactor, spillDirectory?: string): Pick<CommandResult, "output" | "spillFile"> {
    // Output with a spill directory goes to the model, whose limit is counted in bytes.
    const complete =
      this.#totalBytes <= maxChars * (spillDirectory ? 1 : MAX_BYTES_PER_CHAR) ? this.#concatenate() : undefined;
    if (complete !== undefined && complete.length <= maxChars) return { output: complete };
    const retained = this.getRedactedText(redact);
    const sideChars = Math.max(1, Math.floor((Math.min(maxChars, retained.length) - NOTE_CHARS) / 2));
    const output = `${retained.slice(0, sideChars)}\n[... cut: ${this.#totalBytes} bytes in all ...]\n${retained.slice(-sideChars)}`;
    const spillFile = spillDirectory && ignoreErrors(() => writeSpillFile(spillDirectory, retained));
    return { output: output.replace(/\p{Surrogate}/gu, ""), ...(spillFile ? { spillFile } : {}) };
  }

  get #droppedBytes(): number {
    return this.#totalBytes - this.#headCapacity - (this.#tail?.length ?? 0);
  }

  #concatenate(): string {
    const tail = this.#tail ? [this.#tail.subarray(0, this.#totalBytes - this.#headCapacity)] : [];
    return Buffer.concat([...this.#head, ...tail]).toString();
  }
}

function redactHead(bytes: Buffer, redact: Redactor): string {
  const edge = bytes.subarray(-2 * MARGIN_BYTES);
  const [truncated, complete] = [redact(edge.subarray(0, -MARGIN_BYTES).toString()), redact(edge.toString())];
  let commonLength = 0;
  while (commonLength < truncated.length && truncated[commonLength] === complete[commonLength]) commonLength++;
  const text = redact(bytes.toString());
  return text.slice(0, text.length - (complete.length - commonLength));
}

function redactTail(bytes: Buffer, redact: Redactor): string {
  const edge = bytes.subarray(0, 2 * MARGIN_BYTES);
  const [truncated, complete] = [redact(edge.subarray(MARGIN_BYTES).toString()), redact(edge.toString())];
  let commonLength = 0;
  while (commonLength < truncated.length && truncated.at(-1 - commonLength) === complete.at(-1 - commonLength))
    commonLength++;
  return redact(bytes.toString()).slice(complete.length - commonLength);
}

function writeSpillFile(directory: string, text: string): string {
  const file = join(directory, `output-${randomUUID().slice(0, 8)}.txt`);
  mkdirSync(directory, { recursive: true });
  deleteOldSpillFiles(directory);
  writeFileSync(file, text);
  return file;
}

function deleteOldSpillFiles(directory: string): void {
  const names = readdirSync(directory).filter((name) => /^output-\w+\.txt$/.test(name));
  if (names.length < MAX_SPILL_FILES) return;
  const files = names.map((name) => join(directory, name)).map((file) => ({ file, at: statSync(file).mtimeMs }));
  for (const { file } of files.sort((a, b) => b.at - a.at).slice(MAX_SPILL_FILES - 1)) rmSync(file, { force: true });
}

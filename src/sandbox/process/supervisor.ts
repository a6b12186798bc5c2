import { randomUUID } from "node:crypto";
import { closeSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import { formatExports, type LaunchSpec } from "../backend.ts";
import type { Scratch } from "../scratch.ts";
import { ProcessTree, type SpawnOptions } from "./process-tree.ts";

const READ_BYTES = 1 << 16;
const MAX_ARGUMENT_CHARS = 30_000;
const STATUS_DIGITS = 3;
const KILLED = 137;
const DRAIN_MS = 200;

/**
 * Runs commands from standard input. After all of a command's processes are dead, it writes a token that the command
 * cannot know, and the exit status. Each command reopens the pipe, since some programs leave a shared descriptor non-
 * blocking.
 */
const LOOP = `
exec 6>&-
while IFS= read -r -d '' token && IFS= read -r -d '' exports && IFS= read -r -d '' command; do
  (
    exec >/dev/fd/1 2>&1 </dev/null || exit
    (( \${#command} < ${MAX_ARGUMENT_CHARS} )) && exec_job "$command"
    exec_job 'eval "$(cat <&9)"' 9<<<"$command"
  ) &
  job=$!
  wait "$job"
  status=$?
  sweep
  job=
  printf '%s%0${STATUS_DIGITS}d' "$token" "$status"
done
`;

/** Receives output as it arrives. `bytes` is overwritten after the call. */
export type Sink = (bytes: Buffer) => void;

interface Job {
  token: Buffer;
  sink: Sink;
  finish(status: number): void;
}

/** One long-lived bash, which runs one command at a time. */
export class Supervisor {
  readonly #output: Socket;
  /** Reads reuse the second half, to avoid allocations. Pending bytes of a possible token are copied just before it. */
  readonly #buffer = Buffer.allocUnsafe(2 * READ_BYTES);
  #pendingBytes = 0;
  #job: Job | undefined;

  private constructor(
    readonly tree: ProcessTree,
    reader: number,
  ) {
    const onread = { buffer: this.#buffer.subarray(READ_BYTES), callback: (size: number) => this.#receive(size) };
    this.#output = new Socket({ fd: reader, readable: true, writable: false, onread } as SocketConstructorOpts);
    this.#output.on("error", () => {}).on("close", () => this.#failJob());
    this.#output.resume().unref();
    // An idle shell does not keep the program alive.
    tree.child.unref();
    tree.child.stderr?.destroy();
    (tree.child.stdin as Socket).unref();
    void tree.exited.then(() => setTimeout(() => this.#output.destroy(), DRAIN_MS).unref());
  }

  static async start(launch: LaunchSpec, spawnOptions: SpawnOptions, scratch: Scratch): Promise<Supervisor> {
    const { reader, writer } = await scratch.createPipe();
    try {
      return new Supervisor(await ProcessTree.start(launch, LOOP, spawnOptions, writer), reader);
    } catch (error) {
      closeSync(reader);
      throw error;
    } finally {
      closeSync(writer);
    }
  }

  get alive(): boolean {
    return this.tree.alive && !this.#output.destroyed;
  }

  /** Resolves to the exit status, which is never 0 if the supervisor itself ended. */
  async run(command: string, env: Record<string, string>, sink: Sink): Promise<number> {
    if (!this.alive) return KILLED;
    const token = randomUUID();
    this.#output.ref();
    const status = await new Promise<number>((finish) => {
      this.#job = { token: Buffer.from(token), sink, finish };
      this.tree.child.stdin?.write(`${token}\0${formatExports(env)}\0${command}\0`);
    });
    if (!this.#output.destroyed) this.#output.unref();
    return status;
  }

  #receive(size: number): boolean {
    const job = this.#job;
    if (!job) return true;
    const bytes = this.#buffer.subarray(READ_BYTES - this.#pendingBytes, READ_BYTES + size);
    const tokenIndex = bytes.indexOf(job.token);
    const end = tokenIndex >= 0 ? tokenIndex : bytes.length - countTokenPrefixBytes(bytes, job.token);
    job.sink(bytes.subarray(0, end));
    this.#pendingBytes = bytes.length - end;
    if (this.#pendingBytes >= job.token.length + STATUS_DIGITS) {
      this.#finish(Number(bytes.toString("latin1", end + job.token.length, end + job.token.length + STATUS_DIGITS)));
    } else bytes.copy(this.#buffer, READ_BYTES - this.#pendingBytes, end);
    return true;
  }

  #failJob(): void {
    this.#job?.sink(this.#buffer.subarray(READ_BYTES - this.#pendingBytes, READ_BYTES));
    this.#finish(KILLED);
  }

  #finish(status: number): void {
    this.#job?.finish(status);
    this.#job = undefined;
    this.#pendingBytes = 0;
  }
}

/** Returns the length of the longest suffix of `bytes` that is a proper prefix of `token`. */
function countTokenPrefixBytes(bytes: Buffer, token: Buffer): number {
  for (let size = Math.min(bytes.length, token.length - 1); size > 0; size--) {
    if (
      bytes[bytes.length - size] === token[0] &&
      token.compare(bytes, bytes.length - size, bytes.length, 0, size) === 0
    )
      return size;
  }
  return 0;
}

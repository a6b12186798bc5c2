import { constants, mkdirSync, mkdtempSync, openSync, readlinkSync, realpathSync, unlinkSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getErrorCode, ignoreErrors } from "../core/errors.ts";
import { readDirectoryEntries } from "./locations.ts";
import { findSystemProgram, runProgram } from "./programs.ts";

const PIPE_BATCH_SIZE = 16;

/** One sandbox's temporary files on the host. */
export class Scratch {
  readonly directory: string;
  readonly #workspace: string;
  #nameCount = 0;
  #pipes: Promise<string>[] = [];

  constructor(workspace: string) {
    this.#workspace = workspace;
    this.directory = realpathSync(mkdtempSync(join(tmpdir(), `${getNamePrefix()}${process.pid}-`)));
    this.#createPipes();
  }

  newDirectory(): string {
    const directory = this.createPath();
    mkdirSync(directory);
    return directory;
  }

  createPath(): string {
    return join(this.directory, String(this.#nameCount++));
  }

  /** Returns a real pipe. Node gives child processes sockets, on which `> /dev/stderr` fails. */
  async createPipe(): Promise<{ reader: number; writer: number }> {
    if (this.#pipes.length === 0) this.#createPipes();
    const name = await (this.#pipes.pop() as Promise<string>);
    const reader = openSync(name, constants.O_RDONLY | constants.O_NONBLOCK);
    const writer = openSync(name, constants.O_WRONLY);
    unlinkSync(name);
    return { reader, writer };
  }

  #createPipes(): void {
    const names = Array.from({ length: PIPE_BATCH_SIZE }, () => this.createPath());
    const creation = runProgram(findSystemProgram("mkfifo", this.#workspace), names);
    this.#pipes = names.map((name) => creation.then(() => name));
    for (const pipe of this.#pipes) pipe.catch(() => (this.#pipes = []));
  }

  async remove(directory: string): Promise<void> {
    const remove = (): Promise<void> => rm(directory, { recursive: true, force: true });
    // Commands can leave directories without write permission, such as Go's module cache.
    const makeWritable = (): Promise<unknown> =>
      runProgram(findSystemProgram("chmod", this.#workspace), ["-R", "u+rwX", directory]);
    await remove().catch(() => makeWritable().then(remove));
  }

  /** Removes this directory and those that killed processes left. Errors are ignored. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#pipes);
    const prefix = getNamePrefix();
    const abandoned = readDirectoryEntries(tmpdir())
      .filter((entry) => entry.isDirectory() && entry.name.startsWith(prefix))
      .filter(({ name }) => hasExited(Number.parseInt(name.slice(prefix.length), 10)))
      .map(({ name }) => join(tmpdir(), name));
    await Promise.allSettled([this.directory, ...abandoned].map((directory) => this.remove(directory)));
  }
}

/** The prefix names the user and the PID namespace, within which the process id that follows is unique. */
function getNamePrefix(): string {
  const namespace = ignoreErrors(() => readlinkSync("/proc/self/ns/pid"))?.replace(/\D/g, "") ?? "0";
  return `pawl-sandbox-${process.getuid?.()}-${namespace}-`;
}

function hasExited(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return getErrorCode(error) === "ESRCH";
  }
}

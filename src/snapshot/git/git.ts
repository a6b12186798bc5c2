import { spawn } from "node:child_process";
import { delimiter } from "node:path";
import { createSystemError } from "../../core/errors.ts";
import { listTrustedPath } from "../../sandbox/programs.ts";
import { decodeName, encodeName, splitBytes } from "../names.ts";

/** Each of these would otherwise let a repository's settings start a program, or leave files behind. */
const INERT_SETTINGS = {
  "core.hooksPath": "/dev/null",
  "core.fsmonitor": "false",
  "core.splitIndex": "false",
  "core.safecrlf": "false",
  "commit.gpgSign": "false",
  "log.showSignature": "false",
  "submodule.recurse": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
};

/** Git blocks forever on a FIFO that has the name of one of its files. */
const TIMEOUT_MS = 300_000;

const INHERITED = /^(?!GIT_)|^GIT_(AUTHOR_|COMMITTER_|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)$|CEILING_|EXEC_PATH$)/;

export interface RepositoryLocation {
  /** The root of the working tree. */
  top: string;
  gitDirectory: string;
  /** From `top` to the workspace: empty, or ending in a slash. */
  prefix: string;
}

interface GitOptions {
  /** The directory whose programs must not run. */
  workspace: string;
  cwd: string;
  env?: Record<string, string>;
  settings?: Record<string, string>;
}

interface GitResult {
  code: number | null;
  stdout: Buffer;
  stderr: string;
}

/** Runs git so that it starts no other program and uses no network. */
export class Git {
  constructor(private readonly options: GitOptions) {}

  with({ cwd, env, settings }: Partial<GitOptions>): Git {
    const current = this.options;
    return new Git({
      ...current,
      cwd: cwd ?? current.cwd,
      env: { ...current.env, ...env },
      settings: { ...current.settings, ...settings },
    });
  }

  /** Absent before the first commit. */
  readHead(): Promise<string | undefined> {
    return this.readOptional(["rev-parse", "-q", "--verify", "HEAD^{commit}"]);
  }

  /** Such as `refs/heads/main`. Absent when HEAD is detached. */
  readBranchRef(): Promise<string | undefined> {
    return this.readOptional(["symbolic-ref", "-q", "HEAD"]);
  }

  run(args: string[], input: string = ""): Promise<GitResult> {
    return new Promise((resolve, reject) => {
      // Detached, so that Ctrl-C does not stop git halfway through a step.
      const options = { cwd: this.options.cwd, env: this.#createEnvironment(), detached: true };
      const child = spawn("git", args, options);
      const timer = setTimeout(() => child.kill(), TIMEOUT_MS).unref();
      child.on("exit", () => clearTimeout(timer));
      const stdout: Buffer[] = [];
      const stderr: Buffer[] = [];
      child.stdout.on("data", (data: Buffer) => stdout.push(data));
      child.stderr.on("data", (data: Buffer) => stderr.push(data));
      child.on("error", (error) => reject(createSystemError(`Cannot run git (${error.message}). Is it installed?`)));
      child.on("close", (code) =>
        resolve({ code, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString().trim() }),
      );
      // If git stops reading early, its exit code reports the cause.
      child.stdin.on("error", () => {});
      if (input) child.stdin.end(encodeName(input));
      else child.stdin.destroy();
    });
  }

  /** Returns the output without its final newline. Throws if git fails. */
  async readText(args: string[], input?: string): Promise<string> {
    const result = await this.run(args, input);
    if (result.code !== 0) throw createGitError(args, result);
    return decodeOutput(result);
  }

  /** Like `readText`, but returns undefined if git fails. */
  async readOptional(args: string[]): Promise<string | undefined> {
    const result = await this.run(args);
    return result.code === 0 ? decodeOutput(result) : undefined;
  }

  /** Runs a command whose input and output are NUL-terminated. Exit code 1 without an error message means no match. */
  async readFields(args: string[], input: readonly string[] = []): Promise<string[]> {
    const result = await this.run(args, input.map((field) => `${field}\0`).join(""));
    if (result.code !== 0 && (result.code !== 1 || result.stderr)) throw createGitError(args, result);
    return splitBytes(result.stdout, "\0").slice(0, -1).map(decodeName);
  }

  #createEnvironment(): NodeJS.ProcessEnv {
    const { workspace, env } = this.options;
    const settings = Object.entries({ ...INERT_SETTINGS, ...this.options.settings });
    return {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))),
      ...Object.fromEntries(settings.map(([key], index) => [`GIT_CONFIG_KEY_${index}`, key])),
      ...Object.fromEntries(settings.map(([, value], index) => [`GIT_CONFIG_VALUE_${index}`, value])),
      GIT_CONFIG_COUNT: String(settings.length),
      GIT_ALLOW_PROTOCOL: "none",
      GIT_OPTIONAL_LOCKS: "0",
      PATH: listTrustedPath(workspace).join(delimiter) || "/usr/bin",
      ...env,
    };
  }
}

const decodeOutput = ({ stdout }: GitResult): string => stdout.toString().replace(/\n$/, "");

const createGitError = ([command]: string[], { stderr }: GitResult): Error =>
  createSystemError(`git ${command} failed: ${stderr || "it was killed"}`);

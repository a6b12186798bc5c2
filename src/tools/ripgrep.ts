import { spawn } from "node:child_process";
import { once } from "node:events";
import { normalize } from "node:path";
import { ToolError } from "../core/tool.ts";
import type { Workspace } from "./workspace.ts";

export interface SearchScope {
  /** A file or directory that the model may read. Callers must filter the paths below it. */
  root: string;
  /** Also searches paths in `.gitignore`, except dependency directories. */
  includeIgnored: boolean;
  signal: AbortSignal;
}

export interface LineMatch {
  path: string;
  line: string;
  /** The byte offset of the line. */
  position: number;
  /** The byte offset of the first match within the line. */
  column: number;
  /** Truncated by ripgrep if the line is very long. */
  text: string;
}

export class InvalidPatternError extends ToolError {}

const DEPENDENCY_DIRECTORIES = ["node_modules", ".venv", "venv", "__pycache__", ".tox", "target", "vendor"];
const MAX_COLUMNS = 4000;

export async function* listFiles(workspace: Workspace, scope: SearchScope): AsyncGenerator<string> {
  for await (const [path] of runRipgrep(workspace, scope, ["--files"], /([^\0]*)\0/gy)) yield normalize(path as string);
}

export async function* findLines(workspace: Workspace, scope: SearchScope, flags: string[]): AsyncGenerator<LineMatch> {
  const format = [
    "--with-filename",
    "--line-number",
    "--column",
    "--byte-offset",
    "--crlf",
    `--max-columns=${MAX_COLUMNS}`,
    "--max-columns-preview",
  ];
  // A notice about a binary file is a line with no NUL in it.
  const record = /(?:[^\0\n]*\n)*([^\0]*)\0(\d+):(\d+):(\d+):([^\n]*)\n/gy;
  const records = runRipgrep(workspace, scope, [...format, ...flags], record);
  for await (const [path = "", line = "", column, position, text = ""] of records) {
    yield { path: normalize(path), line, position: Number(position), column: Number(column) - 1, text: text.trimEnd() };
  }
}

/** Yields the groups of each `record` of the output, and kills ripgrep when the caller stops iterating. */
async function* runRipgrep(
  workspace: Workspace,
  scope: SearchScope,
  flags: string[],
  record: RegExp,
): AsyncGenerator<string[]> {
  const { rgPath } = await import("@vscode/ripgrep");
  const child = spawn(rgPath, [...getScopeFlags(scope), ...flags, "--", scope.root], {
    cwd: workspace.sandbox.options.workspace,
    env: {},
    stdio: ["ignore", "pipe", "pipe"],
    signal: scope.signal,
  });
  const failure = once(child, "close").then(
    () => undefined,
    (error: Error) => error,
  );
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr ||= String(chunk);
  });
  try {
    let pending = "";
    for await (const chunk of child.stdout.setEncoding("utf8")) {
      pending += chunk;
      let consumedLength = 0;
      for (const match of pending.matchAll(record)) {
        consumedLength += match[0].length;
        yield match.slice(1);
      }
      pending = pending.slice(consumedLength);
    }
    const error = await failure;
    if (error) throw error;
    if (stderr) throw new InvalidPatternError(`The search failed: ${stderr.trim()}`, { kind: "invalid" });
  } finally {
    child.kill();
  }
}

function getScopeFlags({ includeIgnored }: SearchScope): string[] {
  const quiet = ["--no-config", "--no-messages", "--no-ignore-messages"];
  const skipped = [".git", ...(includeIgnored ? DEPENDENCY_DIRECTORIES.map((name) => `${name}/`) : ["node_modules/"])];
  const ignoreFlag = includeIgnored ? "--no-ignore" : "--no-require-git";
  return [...quiet, "--hidden", "--null", "--sort=path", ignoreFlag, ...skipped.map((name) => `--glob=!${name}`)];
}

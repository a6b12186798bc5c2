import { execFile } from "node:child_process";
import { lstatSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import { createSystemError, createUsageError, getErrorCode, getErrorMessage } from "../core/errors.ts";
import { LANGUAGES } from "./languages.ts";

const MAX_FILES = 50_000;
const MAX_FILE_BYTES = 1_000_000;
const MAX_MEAN_LINE = 300;
const DEPENDENCY_DIRECTORIES = ["node_modules", "site-packages", "__pycache__", "vendor"];
const GENERATED_NAME = /\.(min|bundle|pb|gen|generated)\.\w+$|_pb2(_grpc)?\.py$/;
const GENERATED_MARK =
  /^[ \t]*(\/\/|#|\/?\*|""").{0,80}(@generated|\bgenerated\b.{0,200}do not (edit|modify)|\b(file|code) (is|was) (auto(matically)?[- ]?)generated|(?<=^\W+)auto-?generated\b)/im;

/** The source files that git would not ignore, sorted. Links are not followed. */
export function listSources(workspace: string, signal?: AbortSignal): Promise<string[]> {
  const types = LANGUAGES.flatMap((language) => language.extensions).map((end) => `--type-add=source:*${end}`);
  const exclusions = [".*", ...DEPENDENCY_DIRECTORIES].map((directory) => `--glob=!${directory}/`);
  const args = ["--files", "--null", "--no-config", "--no-require-git", "--no-messages", "--type=source"];
  const options = { cwd: workspace, signal, maxBuffer: MAX_FILES * 200 };
  return new Promise((resolve, reject) => {
    execFile(rgPath, [...args, ...types, ...exclusions], options, (error, output) => {
      const paths = output.split("\0").filter(Boolean);
      if (paths.length > MAX_FILES || error?.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") {
        const suggestion = "Map a subdirectory, or list exclusions in a .ignore file.";
        reject(createUsageError(`${workspace} contains more than ${MAX_FILES} source files. ${suggestion}`));
      } else if (error && typeof error.code !== "number") {
        // A numeric exit code means that there are no files, or that a directory is unreadable.
        reject(signal?.reason ?? createSystemError(`Cannot list the files of ${workspace}: ${getErrorMessage(error)}`));
      } else resolve(paths.sort());
    });
  });
}

/** Returns a key that changes with the file, or undefined if it is missing or not a regular file. */
export function getFileVersion(workspace: string, path: string): string | undefined {
  const stats = lstatSync(join(workspace, path), { throwIfNoEntry: false });
  return stats?.isFile() ? `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : undefined;
}

/** Returns the file's text with LF line endings, or the reason to skip it. */
export function readSource(workspace: string, path: string): { text: string } | { flaw: string } {
  const file = join(realpathSync.native(workspace), path);
  try {
    if (realpathSync.native(file) !== file) return { flaw: "is behind a link" };
    if (lstatSync(file).size > MAX_FILE_BYTES) return { flaw: `is huge (over ${MAX_FILE_BYTES / 1e6} MB)` };
    const text = new TextDecoder().decode(readFileSync(file)).replace(/\r\n?/g, "\n");
    if (text.includes("\0")) return { flaw: "is binary" };
    return isGenerated(path, text) ? { flaw: "is generated" } : { text };
  } catch (error) {
    return { flaw: `cannot be read (${getErrorCode(error)})` };
  }
}

function isGenerated(path: string, text: string): boolean {
  const minified = text.length > 2000 && text.length / text.split("\n").length > MAX_MEAN_LINE;
  return minified || GENERATED_NAME.test(path) || GENERATED_MARK.test(text.slice(0, 1000));
}

import { basename, join, relative, resolve } from "node:path";
import * as z from "zod";
import { getByteLength } from "../core/text.ts";
import { defineTool, type Tool, type ToolContext } from "../core/tool.ts";
import { createMissingPathError } from "./missing-path.ts";
import { findLines, InvalidPatternError, type LineMatch, listFiles, type SearchScope } from "./ripgrep.ts";
import { assertRegularFile, readBytes, statPath } from "./text-file.ts";
import { createArgumentError, createWalkFilter, isReadable, resolveReadablePath, type Workspace } from "./workspace.ts";

const FOOTER_BYTES = 160;
const MAX_EXCERPT_LENGTH = 300;
const LEADING_CONTEXT_LENGTH = 100;
/** An upper bound on the size of a private key. */
const MAX_SECRET_BYTES = 16_384;

export const createGlobTool = (workspace: Workspace): Tool =>
  defineTool({
    name: "glob",
    description: "Find files by name, as in **/*.py",
    schema: z.object({ pattern: z.string() }),
    effect: "read",
    async run({ pattern }, context) {
      const { default: picomatch } = await import("picomatch");
      // A path such as app/[id]/page.tsx is tried literally before it is treated as a pattern.
      const isLiteralPath = isReadable(workspace, pattern) && statPath(resolveReadablePath(workspace, pattern));
      const { base, glob } = isLiteralPath ? { base: pattern, glob: "" } : picomatch.scan(pattern, { unescape: true });
      const atAnyDepth = !isLiteralPath && !pattern.includes("/");
      const root = await resolveSearchRoot(workspace, atAnyDepth ? "." : base);
      const matches = await createGlobMatcher((atAnyDepth ? pattern : glob) || "**", atAnyDepth);
      const isVisible = createWalkFilter(workspace);
      const listing = await collectResults(root, context, async function* (scope) {
        for await (const path of listFiles(workspace, scope)) {
          if (matches(relative(root, path) || basename(path)) && isVisible(path)) yield path;
        }
      });
      return listing ?? `No file matches ${pattern}. Try a wider pattern, or read a directory to list it.`;
    },
  });

export const createGrepTool = (workspace: Workspace): Tool =>
  defineTool({
    name: "grep",
    description: "Search file contents by regex",
    schema: z.object({ pattern: z.string(), path: z.string().optional(), glob: z.string().optional() }),
    effect: "read",
    async run({ pattern, path, glob }, context) {
      if (/[\n\0]/.test(pattern))
        throw createArgumentError("grep matches one line at a time. Give a one-line pattern.");
      const root = await resolveSearchRoot(workspace, path ?? ".");
      const matches = await createGlobMatcher(glob || "**", !glob?.includes("/"));
      const isSelected = (file: string): boolean =>
        [file, relative(root, file), join(workspace.sandbox.options.workspace, file)].some((name) => matches(name));
      const search = async (syntax: string): Promise<string> =>
        (await collectResults(root, context, (scope) =>
          searchLines(workspace, scope, [syntax, `--regexp=${pattern}`], isSelected),
        )) ?? "No matches. Try a shorter pattern, or start it with (?i) to ignore case.";
      try {
        return await search("--engine=auto");
      } catch (error) {
        if (!(error instanceof InvalidPatternError)) throw error;
        return `[Not a valid one-line regex, so taken as plain text.]\n${await search("--fixed-strings")}`;
      }
    },
  });

async function* searchLines(
  workspace: Workspace,
  scope: SearchScope,
  flags: string[],
  isSelected: (path: string) => boolean,
): AsyncGenerator<string> {
  const isVisible = createWalkFilter(workspace);
  for await (const match of findLines(workspace, scope, flags)) {
    const excerpt = isSelected(match.path) && isVisible(match.path) ? await createExcerpt(workspace, match) : undefined;
    if (excerpt !== undefined) yield `${match.path}:${match.line}:${excerpt}`;
  }
}

/**
 * Returns the matching line, or the part around the match if the line is long. Redacts the surrounding text first,
 * because part of a secret is not recognizable. Returns undefined if the match is inside a secret.
 */
async function createExcerpt(
  { sandbox }: Workspace,
  { path, position, column, text }: LineMatch,
): Promise<string | undefined> {
  const { redact, workspace } = sandbox.options;
  const start = Math.max(0, position + column - MAX_SECRET_BYTES);
  const bytes = await readBytes(resolve(workspace, path), start, 2 * MAX_SECRET_BYTES);
  const redacted = redact(bytes.toString());
  if (text.length <= MAX_EXCERPT_LENGTH) {
    return bytes.includes(text) && !redacted.includes(redact(text)) ? undefined : redact(text);
  }
  const prefix = redact(bytes.toString("utf8", 0, position + column - start));
  if (!redacted.startsWith(prefix)) return undefined;
  const lineStart = prefix.lastIndexOf("\n") + 1;
  const excerptStart = Math.max(lineStart, prefix.length - LEADING_CONTEXT_LENGTH);
  const [excerpt = "", nextLine] = redacted.slice(excerptStart, excerptStart + MAX_EXCERPT_LENGTH).split(/\r?\n/);
  const isEndTruncated = nextLine === undefined && excerptStart + MAX_EXCERPT_LENGTH < redacted.length;
  return `${excerptStart > lineStart ? "…" : ""}${excerpt.replace(/\p{Surrogate}/gu, "")}${isEndTruncated ? "…" : ""}`;
}

async function resolveSearchRoot(workspace: Workspace, path: string): Promise<string> {
  const root = resolveReadablePath(workspace, path);
  const stats = statPath(root);
  if (!stats) throw await createMissingPathError(workspace, root);
  if (!stats.isDirectory()) assertRegularFile(root, stats);
  return root.relative;
}

async function createGlobMatcher(glob: string, atAnyDepth: boolean): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import("picomatch");
  const matches = picomatch(glob, { dot: true });
  return (path) => matches(atAnyDepth ? basename(path) : path);
}

/** Returns the results that fit in `maxChars`. If there are none, retries with git-ignored files included. */
async function collectResults(
  root: string,
  { signal, maxChars }: ToolContext,
  search: (scope: SearchScope) => AsyncIterable<string>,
): Promise<string | undefined> {
  for (const includeIgnored of [false, true]) {
    const results: string[] = [];
    let remainingBytes = maxChars - FOOTER_BYTES;
    for await (const result of search({ root, includeIgnored, signal })) {
      remainingBytes -= getByteLength(result) + 1;
      if (remainingBytes < 0)
        return [...results, `[More than these ${results.length} match. Narrow the search.]`].join("\n");
      results.push(result);
    }
    if (results.length > 0) return results.join("\n");
  }
  return undefined;
}

import { formatPatch, type StructuredPatchHunk, structuredPatch } from "diff";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import type { Objects } from "./objects.ts";
import type { Entry } from "./tree-objects.ts";
import type { Difference } from "./trees.ts";

const MAX_TEXT_BYTES = 8e6;

/** Diffing is quadratic in this. A file with more changed lines is shown as entirely replaced. */
const MAX_EDITED_LINES = 1500;

export async function formatDiff(objects: Objects, differences: Difference[]): Promise<string> {
  let patch = "";
  for (const difference of differences) {
    patch += formatFilePatch(objects, difference);
    if (shouldYield()) await yieldToEventLoop();
  }
  return patch;
}

function formatFilePatch(objects: Objects, { path, before, after }: Difference): string {
  if (before && after && before.kind !== after.kind)
    return formatFilePatch(objects, { path, before }) + formatFilePatch(objects, { path, after });
  const [old, now] = [before, after].map((entry) => (entry ? decodeText(objects.get(entry.hash)) : ""));
  const isText = old !== undefined && now !== undefined;
  const hasNewMode = before?.mode !== after?.mode;
  const oldFileName = before ? `a/${path}` : "/dev/null";
  const newFileName = after ? `b/${path}` : "/dev/null";
  const patch = formatPatch({
    isGit: true,
    isCreate: !before,
    isDelete: !after,
    oldFileName,
    newFileName,
    oldHeader: undefined,
    newHeader: undefined,
    oldMode: before && hasNewMode ? formatGitMode(before) : undefined,
    newMode: after && hasNewMode ? formatGitMode(after) : undefined,
    hunks: isText ? computeHunks(old, now) : [],
  });
  return isText || before?.hash === after?.hash
    ? patch
    : `${patch}Binary files ${oldFileName} and ${newFileName} differ\n`;
}

const decodeText = (bytes: Buffer): string | undefined =>
  bytes.length > MAX_TEXT_BYTES || bytes.includes(0) ? undefined : bytes.toString();

const formatGitMode = ({ kind, mode }: Entry): string => (kind === "link" ? 0o120000 : 0o100000 | mode).toString(8);

function computeHunks(old: string, now: string): StructuredPatchHunk[] {
  if (old === now) return [];
  const options = { context: 3, maxEditLength: MAX_EDITED_LINES };
  const diff = old && now ? structuredPatch("", "", old, now, undefined, undefined, options) : undefined;
  if (diff) return diff.hunks;
  const [removed, added] = [markLines("-", old), markLines("+", now)];
  const lines = removed.lines.concat(added.lines);
  return [{ oldStart: 1, oldLines: removed.count, newStart: 1, newLines: added.count, lines }];
}

/** Prefixes each line of `text` with `mark`. The lines stay one string, as a generated file may have millions. */
function markLines(mark: string, text: string): { lines: string[]; count: number } {
  if (text === "") return { lines: [], count: 0 };
  const endsWithNewline = text.endsWith("\n");
  const body = endsWithNewline ? text.slice(0, -1) : text;
  const marked = mark + body.split("\n").join(`\n${mark}`);
  return {
    lines: endsWithNewline ? [marked] : [marked, "\\ No newline at end of file"],
    count: marked.length - body.length,
  };
}

// Errors for an `old_string` that does not have exactly one match. Each shows the text that a retry needs.
import { distance } from "fastest-levenshtein";
import { sumBy } from "../core/sum.ts";
import { formatList, getByteLength, truncateToLine } from "../core/text.ts";
import { ToolError } from "../core/tool.ts";
import { countLineEndings, formatNumberedLine, type LineRange, splitLines, withoutLineNumbers } from "./lines.ts";
import { findLooseMatches, type IndexedLine, indexLines } from "./match.ts";
import type { OpenFile } from "./open-file.ts";

const MAX_MATCHES_SHOWN = 5;
const MAX_MATCH_LINE_LENGTH = 160;
/** A file up to this size is shown in full. */
const SMALL_FILE_BYTES = 1500;
const CONTEXT_LINE_COUNT = 5;
const FALLBACK_LINE_COUNT = 40;
const MAX_COMPARED_LENGTH = 200;
const MAX_COMPARISONS = 200_000;
const MIN_SIMILARITY = 0.5;

export function createAmbiguousMatchError(text: string, offsets: number[], fix: string): ToolError {
  const lines = splitLines(text);
  const shownOffsets = offsets.slice(0, MAX_MATCHES_SHOWN);
  const lineNumbers = [...new Set(shownOffsets.map((offset) => countLineEndings(text, 0, offset) + 1))];
  const rows = [...new Set(lineNumbers.flatMap((number) => [number - 1, number, number + 1]))].flatMap((number) => {
    const line = lines[number - 1];
    if (line === undefined) return [];
    return formatNumberedLine(line.length > MAX_MATCH_LINE_LENGTH ? truncateToLine(line) : line, number);
  });
  const locations = formatList(lineNumbers.map(String)) + (offsets.length > MAX_MATCHES_SHOWN ? " and more" : "");
  const message = `old_string matches ${offsets.length} places (lines ${locations}). ${fix}`;
  return new ToolError([message, ...rows].join("\n"), { kind: "mismatch" });
}

export function createNoMatchError(file: OpenFile, oldText: string, newText: string): ToolError {
  const { text } = file.view;
  const unnumbered = withoutLineNumbers(oldText);
  if (
    unnumbered?.trim() &&
    (text.includes(unnumbered) || findLooseMatches(indexLines(text), indexLines(unnumbered)).length > 0)
  ) {
    const message = "old_string has the line numbers that read adds. Send both strings without them.";
    return new ToolError(message, { kind: "mismatch" });
  }
  const hint = newText.trim().length > 10 && text.includes(newText) ? " new_string is already there." : "";
  const message = `old_string is not in the file.${hint} Copy it from the actual text, without line numbers:`;
  return file.createError("mismatch", message, selectExcerpt(text, unnumbered ?? oldText));
}

/** Selects all of a small `text`, and otherwise the lines around the best match for `query`. */
export function selectExcerpt(text: string, query: string): { offset?: number; limit?: number } {
  if (getByteLength(text) <= SMALL_FILE_BYTES) return {};
  const [lines, queryLines] = [indexLines(text), indexLines(query)];
  const range = findSimilarRange(lines, queryLines) ?? findRangeByIdentifier(lines, query);
  if (!range) return { limit: FALLBACK_LINE_COUNT };
  const offset = Math.max(1, range[0] - CONTEXT_LINE_COUNT);
  return { offset, limit: range[1] + CONTEXT_LINE_COUNT - offset + 1 };
}

function findSimilarRange(lines: IndexedLine[], queryLines: IndexedLine[]): LineRange | undefined {
  const sample = queryLines.slice(0, Math.max(1, Math.min(12, Math.floor(MAX_COMPARISONS / lines.length))));
  let best = { score: sumBy(sample, ({ key }) => key.length) * MIN_SIMILARITY, index: -1 };
  for (const index of lines.keys()) {
    const score = sample.reduce(
      (sum, { key }, offset) => sum + key.length * computeSimilarity(key, lines[index + offset]?.key ?? ""),
      0,
    );
    if (score > best.score) best = { score, index };
  }
  const [first, last] = [lines[best.index], lines[best.index + queryLines.length - 1] ?? lines.at(-1)];
  return first && last && [first.number, last.number];
}

/** A model that has not read the file invents the code, but usually knows a name in it. Tries the longest first. */
function findRangeByIdentifier(lines: IndexedLine[], query: string): LineRange | undefined {
  const identifiers = [...new Set(query.match(/[\p{L}_][\p{L}\p{N}_]{3,}/gu))].sort((a, b) => b.length - a.length);
  for (const identifier of identifiers.slice(0, 20)) {
    const line = lines.find(({ text }) => text.includes(identifier));
    if (line) return [line.number, line.number + FALLBACK_LINE_COUNT / 2];
  }
  return undefined;
}

/** Returns a value from 0 to 1. `query` may be a substring, so extra characters in `line` have a low weight. */
function computeSimilarity(query: string, line: string): number {
  const [left, right] = [query.slice(0, MAX_COMPARED_LENGTH), line.slice(0, MAX_COMPARED_LENGTH)];
  const extraLength = Math.max(0, right.length - left.length);
  return 1 - (distance(left, right) - extraLength) / left.length - (0.4 * extraLength) / Math.max(1, right.length);
}

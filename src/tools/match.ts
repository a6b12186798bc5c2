import { reindent } from "./indent.ts";
import { countLineEndings } from "./lines.ts";

/** Replaces the characters from `start` (inclusive) to `end` (exclusive) with `text`. */
export interface Replacement {
  start: number;
  end: number;
  text: string;
}

/** A non-blank line. Lines that differ only in whitespace have the same `key`. */
export interface IndexedLine {
  text: string;
  key: string;
  start: number;
  number: number;
}

/** `replacements` must be sorted and must not overlap. */
export function applyReplacements(text: string, replacements: Replacement[]): string {
  const chunks = replacements.map(
    (replacement, index) => text.slice(replacements[index - 1]?.end ?? 0, replacement.start) + replacement.text,
  );
  return chunks.join("") + text.slice(replacements.at(-1)?.end ?? 0);
}

export function findOccurrences(text: string, substring: string, step: number): number[] {
  const offsets: number[] = [];
  for (let offset = text.indexOf(substring); offset >= 0; offset = text.indexOf(substring, offset + step))
    offsets.push(offset);
  return offsets;
}

export function indexLines(text: string): IndexedLine[] {
  const lines: IndexedLine[] = [];
  let start = 0;
  for (const [index, line] of text.split("\n").entries()) {
    const key = line
      .trim()
      .replace(/\s+/g, " ")
      .replace(/(?<![\p{L}\p{N}_]) | (?![\p{L}\p{N}_])/gu, "");
    if (key) lines.push({ text: line, key, start, number: index + 1 });
    start += line.length + 1;
  }
  return lines;
}

/** Returns the index in `lines` of every sequence that equals `expectedLines`, ignoring whitespace. */
export function findLooseMatches(lines: IndexedLine[], expectedLines: IndexedLine[]): number[] {
  if (expectedLines.length === 0) return [];
  const joinKeys = (group: IndexedLine[]): string => `\n${group.map(({ key }) => key).join("\n")}\n`;
  const keys = joinKeys(lines);
  let index = 0;
  return findOccurrences(keys, joinKeys(expectedLines), 1).map((start, position, offsets) => {
    index += countLineEndings(keys, offsets[position - 1], start);
    return index;
  });
}

/** Replaces `matchedLines`, a loose match for `oldText`. Returns undefined if the indentation is ambiguous. */
export function createLooseReplacement(
  text: string,
  matchedLines: IndexedLine[],
  oldText: string,
  newText: string,
): Replacement | undefined {
  const quoted = indexLines(oldText);
  const pairs = quoted.map((line, index) => ({ quoted: line.text, actual: (matchedLines[index] as IndexedLine).text }));
  let body = reindent(newText, pairs, text);
  if (body === undefined) return undefined;
  let [start, end] = getSpan(matchedLines);
  const [oldStart, oldEnd] = getSpan(quoted);
  // Newlines around `oldText` extend the match if the file has them; otherwise they are removed from `newText` too.
  for (const _ of oldText.slice(0, oldStart).matchAll(/\n/g)) {
    const blank = /\n[ \t]*\n$|\n$/.exec(text.slice(Math.max(0, start - 200), start));
    if (blank) start -= Math.max(1, blank[0].length - 1);
    else body = body.replace(/^[ \t]*\n/, "");
  }
  for (const _ of oldText.slice(oldEnd).matchAll(/\n/g)) {
    const blank = /^[ \t]*\n/.exec(text.slice(end, end + 200));
    if (blank) end += blank[0].length;
    else body = body.replace(/\n[ \t]*$/, "");
  }
  // Indentation after the last newline belongs to the next line, which is outside the match.
  return { start, end, text: /\n[ \t]+$/.test(oldText) ? body.replace(/\n[ \t]+$/, "\n") : body };
}

function getSpan(lines: IndexedLine[]): [number, number] {
  const [first, last] = [lines[0], lines.at(-1)] as [IndexedLine, IndexedLine];
  return [first.start, last.start + last.text.length];
}

// Applies generated code to a file, and leaves everything outside the change as it was.
import { diffArrays } from "diff";
import type { LineRange, TopLevelStatement } from "../../map/parse/outline.ts";
import { type Document, getIndentation, parseDocument } from "../localization/working-files.ts";

const CODE_BLOCK = /^(`{3,})[^`\n]*\n([\s\S]*?)^\1[ \t]*$/gm;
const ELISION = /^\W*(?:\.{3}|…).*\b(?:rest|unchanged|remaining|existing)\b|^\W*(?:rest of the|existing code)\b/im;

/** A truncated block has no closing fence, and is omitted. */
export const extractCodeBlocks = (reply: string): string[] =>
  [...reply.matchAll(CODE_BLOCK)].map(([, , code = ""]) => code);

export const replaceLines = ({ lines }: Document, { start, end }: LineRange, replacement: string[]): string =>
  [...lines.slice(0, start), ...replacement, ...lines.slice(end)].join("\n");

/**
 * Returns the lines that replace `range`: the code of `generated`, with the comments and blank lines of the original.
 * Comments that the model wrote are dropped, and a line that differs only in its trailing comment stays as it was.
 */
export function preserveComments(
  original: Document,
  range: LineRange,
  generated: Document,
  generatedRange: LineRange,
): string[] {
  const listCodeLines = ({ lines, outline }: Document, { start, end }: LineRange): { line: string; index: number }[] =>
    lines
      .slice(start, end)
      .map((line, offset) => ({ line, index: start + offset }))
      .filter(({ line, index }) => line.trim() && !outline?.commentLines.has(index));
  const stripComment = ({ line }: { line: string }): string => line.replace(/\s+(?:#|\/\/) [^"'`]*$/, "").trimEnd();
  const before = listCodeLines(original, range);
  const after = listCodeLines(generated, generatedRange);
  const merged: string[] = [];
  let nextIndex = range.start;
  const copyUpTo = (index: number): void => {
    merged.push(...original.lines.slice(nextIndex, index));
    nextIndex = Math.max(nextIndex, index);
  };
  for (const { added, removed, count } of diffArrays(before.map(stripComment), after.map(stripComment))) {
    const generatedLines = removed ? [] : after.splice(0, count);
    if (added) {
      // The first statement of a body follows the docstring.
      if (merged.length === 1 && original.outline?.commentLines.has(nextIndex)) copyUpTo(before[0]?.index ?? range.end);
      merged.push(...generatedLines.map(({ line }) => line));
      continue;
    }
    for (const { index } of before.splice(0, count)) {
      const isOnlyBlank = original.lines.slice(nextIndex, index).every((line) => !line.trim());
      if (!removed || !isOnlyBlank || merged.at(-1)?.trim()) copyUpTo(removed ? index : index + 1);
      nextIndex = index + 1;
    }
  }
  copyUpTo(range.end);
  return merged;
}

/**
 * Merges a fragment of source code into `document`. A definition replaces the one of the same name or else is added,
 * and new imports go to the top. Other statements, such as usage examples, are ignored.
 */
export async function mergeDefinitions(document: Document, code: string): Promise<string | undefined> {
  const margin = getIndentation(code.split("\n").find((line) => line.trim()) ?? "");
  const fragment = await parseDocument(document.path, code.replace(new RegExp(`^[ \\t]{${margin}}`, "gm"), ""));
  if (!document.outline || !fragment.outline || fragment.outline.syntaxErrorCount > 0 || ELISION.test(code))
    return undefined;
  const { statements, definitions } = document.outline;
  const importEnd = statements.findLast(({ isImport }) => isImport)?.end ?? findHeaderEnd(document);
  const lastDefinition = statements.findLast(({ name }) => definitions.some((definition) => definition.name === name));
  const appendIndex = lastDefinition?.end ?? statements.at(-1)?.end ?? importEnd;
  const separator = document.path.endsWith(".py") ? ["", ""] : [""];

  const edits = fragment.outline.statements.flatMap((statement): (LineRange & { lines: string[] })[] => {
    const lines = fragment.lines.slice(statement.start, statement.end);
    if (statement.isImport)
      return document.lines.includes(lines[0] ?? "") ? [] : [{ start: importEnd, end: importEnd, lines }];
    if (!statement.name) return [];
    const replaced = findReplacedRange(document, statement);
    if (!replaced) return [{ start: appendIndex, end: appendIndex, lines: [...separator, ...lines] }];
    const firstLine = document.lines[replaced.start] ?? "";
    const indentation = firstLine.slice(0, getIndentation(firstLine));
    const indented = { ...fragment, lines: fragment.lines.map((line) => line && indentation + line) };
    return [
      { start: replaced.start, end: replaced.end, lines: preserveComments(document, replaced, indented, statement) },
    ];
  });

  const lines = [...document.lines];
  let previousStart = Infinity;
  for (const edit of edits.sort((left, right) => left.start - right.start).reverse()) {
    if (edit.end > previousStart) continue;
    lines.splice(edit.start, edit.end - edit.start, ...edit.lines);
    previousStart = edit.start;
  }
  return lines.join("\n");
}

/** Returns the top-level statement of that name, or else the only method of that name. */
function findReplacedRange({ outline }: Document, { name }: TopLevelStatement): LineRange | undefined {
  const members = outline?.definitions.filter((definition) => definition.name.endsWith(`.${name}`)) ?? [];
  return (
    outline?.statements.find((statement) => statement.name === name) ?? (members.length === 1 ? members[0] : undefined)
  );
}

function findHeaderEnd({ lines, outline }: Document): number {
  return Math.max(
    0,
    lines.findIndex((line, index) => !outline?.commentLines.has(index) && !/^(#!|package )/.test(line)),
  );
}

/**
 * Returns `text` as the new content of `document`, unless it looks like an excerpt: that could pass a narrow check.
 * It must keep half of the original lines, and may not be shorter than the original.
 */
export function acceptWholeFile({ lines }: Document, text: string): string | undefined {
  const listContent = (all: string[]): string[] => all.map((line) => line.trim()).filter(Boolean);
  const before = listContent(lines);
  const after = listContent(text.split("\n"));
  const lostCount = before.filter((line) => !after.includes(line)).length;
  if (after.length < before.length || lostCount > Math.max(1, before.length / 2)) return undefined;
  if (ELISION.test(text) && !ELISION.test(lines.join("\n"))) return undefined;
  return text.trimEnd() + (lines.at(-1) === "" ? "\n" : "");
}

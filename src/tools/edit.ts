import * as z from "zod";
import { formatCount } from "../core/text.ts";
import { defineTool, type Tool, type ToolResult } from "../core/tool.ts";
import { containsRedaction } from "../sandbox/secrets.ts";
import { assertNoElision, ESCAPES_DECODED_NOTE, hasEscapedLineBreaks, unescapeText } from "./content-checks.ts";
import { convertToLf, countLineEndings, withoutLineNumbers } from "./lines.ts";
import { createLooseReplacement, findLooseMatches, findOccurrences, indexLines, type Replacement } from "./match.ts";
import { createAmbiguousMatchError, createNoMatchError, selectExcerpt } from "./mismatch.ts";
import { createMissingPathError } from "./missing-path.ts";
import { formatNotebook, updateNotebook } from "./notebook.ts";
import { type FileSession, OpenFile } from "./open-file.ts";
import type { LineShift } from "./read-tracker.ts";
import { statPath, type TextFile, wrapFileErrors } from "./text-file.ts";
import { createSecretEditError } from "./view.ts";
import { createArgumentError, resolveWritablePath } from "./workspace.ts";

const MAX_REPLACEMENTS = 100_000;

const schema = z.object({
  path: z.string(),
  old_string: z.string(),
  new_string: z.string(),
  replace_all: z.boolean().optional(),
});

export const createEditTool = (session: FileSession): Tool =>
  defineTool({
    name: "edit",
    description: "Replace exact, unique text in a file",
    schema,
    effect: "workspace",
    run: (args, { maxChars }) => wrapFileErrors(args.path, () => editFile(session, args, maxChars)),
  });

async function editFile(
  session: FileSession,
  args: z.infer<typeof schema>,
  maxResultBytes: number,
): Promise<ToolResult> {
  const { workspace, tracker } = session;
  const path = resolveWritablePath(workspace, args.path);
  const stats = statPath(path);
  if (!stats) throw await createMissingPathError(workspace, path);
  const file = new OpenFile(session, path, stats, maxResultBytes);
  const { text } = file.view;
  const { oldText, newText, wasEscaped } = normalizeStrings(file, args.old_string, args.new_string);
  if (tracker.isStale(path, file.content.text)) {
    const message = `Nothing was changed: ${path.relative} has changed since you saw it. Retry from its current text:`;
    throw file.createError("unread", message, selectExcerpt(text, oldText));
  }
  validateStrings(file, oldText, newText);

  const exactReplacements = findExactReplacements(text, oldText, newText, args.replace_all ?? false);
  const isExact = exactReplacements.length > 0;
  const replacements = isExact ? exactReplacements : [findLooseReplacement(file, oldText, newText)];
  const content = { ...file.content, text: file.view.apply(replacements) };
  assertChanged(file.content, content);

  const savedText = file.save(content);
  const shifts = computeLineShifts(text, replacements);
  tracker.recordEdit(path, savedText, shifts);
  const location = shifts.length > 1 ? `in ${formatCount(shifts.length, "place")}` : `at line ${shifts[0]?.line}`;
  const matchNote = isExact ? "" : " (old_string differed in whitespace; the file's indentation was kept)";
  const warning = wasEscaped ? ESCAPES_DECODED_NOTE : formatWarning(oldText, newText);
  return file.createChangeResult(savedText, `Edited ${path.relative} ${location}${matchNote}.${warning}`);
}

/** Converts both strings to the form of the view. Decodes them if `oldString` matches only when it is unescaped. */
function normalizeStrings(
  { content, view }: OpenFile,
  oldString: string,
  newString: string,
): { oldText: string; newText: string; wasEscaped: boolean } {
  const wasEscaped =
    !oldString.includes("\n") &&
    oldString.includes("\\n") &&
    !view.text.includes(oldString) &&
    view.text.includes(convertToLf(unescapeText(oldString)));
  const normalize = (input: string): string => {
    const text = wasEscaped && !input.includes("\n") ? unescapeText(input) : input;
    return convertToLf(content.bom ? text.replace(/^\uFEFF/, "") : text);
  };
  return { oldText: normalize(oldString), newText: normalize(newString), wasEscaped };
}

function validateStrings(file: OpenFile, oldText: string, newText: string): void {
  if (oldText === "" && file.content.text !== "") {
    const message = "old_string is empty. To insert, copy an adjacent line into both strings. The file:";
    throw file.createError("invalid", message);
  }
  if (oldText === newText) {
    if (!file.view.text.includes(oldText)) throw createNoMatchError(file, oldText, newText);
    throw createArgumentError("old_string and new_string are the same. Put the changed text in new_string.");
  }
  if (containsRedaction(newText) && !containsRedaction(file.content.text)) throw createSecretEditError();
  assertNoElision(oldText, newText);
}

function assertChanged(before: TextFile, { text, notebookJson }: TextFile): void {
  if (text === before.text) throw createArgumentError("Nothing was changed: the file already has this text.");
  if (notebookJson !== undefined && formatNotebook(updateNotebook(notebookJson, text)) === before.text) {
    throw createArgumentError("Nothing was changed: cell numbers and outputs are read-only. Edit a cell's source.");
  }
}

function findExactReplacements(text: string, oldText: string, newText: string, replaceAll: boolean): Replacement[] {
  const offsets = oldText === "" ? [0] : findOccurrences(text, oldText, replaceAll ? oldText.length : 1);
  if (offsets.length > 1 && !replaceAll) {
    throw createAmbiguousMatchError(text, offsets, "Add adjacent lines to select one, or set replace_all.");
  }
  if (offsets.length > MAX_REPLACEMENTS) {
    throw createArgumentError(`old_string matches ${offsets.length} places. Use sed in bash.`);
  }
  return offsets.map((start) => ({ start, end: start + oldText.length, text: newText }));
}

/** Returns the replacement for the only match of `oldText` that differs in whitespace. */
function findLooseReplacement(file: OpenFile, oldText: string, newText: string): Replacement {
  const { text } = file.view;
  const [lines, oldLines] = [indexLines(text), indexLines(oldText)];
  const matches = findLooseMatches(lines, oldLines);
  if (matches.length > 1) {
    const offsets = matches.flatMap((index) => lines[index]?.start ?? []);
    throw createAmbiguousMatchError(text, offsets, "None has the same whitespace. Copy one with its adjacent lines.");
  }
  const [index] = matches;
  const replacement =
    index !== undefined && createLooseReplacement(text, lines.slice(index, index + oldLines.length), oldText, newText);
  if (!replacement) throw createNoMatchError(file, oldText, newText);
  return replacement;
}

function computeLineShifts(text: string, replacements: Replacement[]): LineShift[] {
  let line = 1;
  return replacements.map(({ start, end, text: newText }, index) => {
    line += countLineEndings(text, replacements[index - 1]?.start, start);
    return { line, addedLineCount: countLineEndings(newText) - countLineEndings(text, start, end) };
  });
}

/** These are not errors, because tab-separated data and the inside of a string literal look the same. */
function formatWarning(oldText: string, newText: string): string {
  if (/^\d+\t/.test(newText) && withoutLineNumbers(newText) !== undefined && !/\t/.test(oldText.trimStart())) {
    return "\nWarning: new_string starts with what looks like a line number, and that is now in the file.";
  }
  return hasEscapedLineBreaks(newText) && !oldText.includes("\\n")
    ? "\nWarning: new_string has a literal backslash-n, not a line break, and that is now in the file."
    : "";
}

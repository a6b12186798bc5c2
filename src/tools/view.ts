import { containsRedaction, REDACTION_MARKER } from "../sandbox/secrets.ts";
import { convertToLf, copyLineEndings, getLineEndingAt } from "./lines.ts";
import { applyReplacements, findOccurrences, type Replacement } from "./match.ts";
import { NOTEBOOK_NOTE } from "./notebook.ts";
import type { TextFile } from "./text-file.ts";
import { createArgumentError } from "./workspace.ts";

/**
 * A file as the model sees it: secrets redacted, LF line endings, and U+FFFD for each byte of an unknown encoding.
 * Edits match against the view only, so their success reveals nothing about a secret.
 */
export interface FileView {
  text: string;
  /** Tells the model how the view differs from the file, if it needs to know. */
  note?: string;
  /** Applies `replacements`, whose offsets refer to the view, to the file's text. */
  apply(replacements: Replacement[]): string;
}

const NOT_UTF8_NOTE =
  "[This file is not UTF-8: each \uFFFD is a non-ASCII byte. edit can change the ASCII text around them; iconv can convert the file.]";

export const createSecretEditError = (): Error =>
  createArgumentError(
    "Nothing was changed: the edit would copy, change or reveal a redacted secret. Keep its placeholder out of both strings, and edit the text around it.",
  );

export function createFileView(file: TextFile, redact: (text: string) => string): FileView {
  const isUnknownEncoding = file.encoding === "latin1";
  const source = file.text;
  const redacted = redact(source);
  const visible = isUnknownEncoding ? redacted.replace(/[\x80-\xff]/g, "\uFFFD") : redacted;
  return {
    text: convertToLf(visible),
    note: isUnknownEncoding ? NOT_UTF8_NOTE : file.notebookJson && NOTEBOOK_NOTE,
    apply(viewReplacements) {
      const replacements = restoreLineEndings(visible, viewReplacements).map((replacement) =>
        isUnknownEncoding ? narrowToAscii(visible, replacement) : replacement,
      );
      if (redacted === source) return applyReplacements(source, replacements);
      const edited = applyReplacements(source, mapToSource(source, redacted, replacements));
      // Some secrets are detected by their context, which the edit may have changed.
      if (redact(edited) !== redact(applyReplacements(redacted, replacements))) throw createSecretEditError();
      return edited;
    },
  };
}

function restoreLineEndings(text: string, replacements: Replacement[]): Replacement[] {
  const crlfOffsets = findOccurrences(text, "\r\n", 2);
  if (crlfOffsets.length === 0) return replacements;
  let crlfCount = 0;
  const mapOffset = (offset: number): number => {
    while ((crlfOffsets[crlfCount] ?? Infinity) < offset + crlfCount) crlfCount++;
    return offset + crlfCount;
  };
  return replacements.map((replacement) => {
    const [start, end] = [mapOffset(replacement.start), mapOffset(replacement.end)];
    const fallback = replacement.text.includes("\n") ? getLineEndingAt(text, end) : "\n";
    return { start, end, text: copyLineEndings(text.slice(start, end), replacement.text, fallback) };
  });
}

/** Trims the unchanged prefix and suffix of a replacement, so that the unknown bytes in them are preserved. */
function narrowToAscii(source: string, replacement: Replacement): Replacement {
  let { start, end } = replacement;
  let [textStart, textEnd] = [0, replacement.text.length];
  for (; start < end && source[start] === replacement.text[textStart]; start++) textStart++;
  for (; start < end && textStart < textEnd && source[end - 1] === replacement.text[textEnd - 1]; end--) textEnd--;
  const text = replacement.text.slice(textStart, textEnd);
  // In GBK, Big5 and Shift JIS, the second byte of a character can be any value from 0x40.
  const maySplitCharacter = (offset: number): boolean =>
    source[offset - 1] === "\uFFFD" && source.charCodeAt(offset) >= 0x40;
  if (/[^\0-\x7f]/.test(text) || maySplitCharacter(start) || maySplitCharacter(end)) {
    throw createArgumentError(
      "Nothing was changed: the file is not UTF-8, so only its ASCII text can be edited. Change the text between \uFFFD characters in separate calls, or convert the file with iconv.",
    );
  }
  return { start, end, text };
}

/** Maps `replacements` from offsets in `redacted` to offsets in `source`. None may overlap a placeholder. */
function mapToSource(source: string, redacted: string, replacements: Replacement[]): Replacement[] {
  const spans = findUnredactedSpans(source, redacted);
  return replacements.map(({ start, end, text }) => {
    const span = spans.find((candidate) => candidate.start <= start && end <= candidate.end);
    if (!span || containsRedaction(text)) throw createSecretEditError();
    return { start: start + span.shift, end: end + span.shift, text };
  });
}

/** Returns the spans of `redacted` between placeholders. `shift` converts a span's offsets to those in `source`. */
function findUnredactedSpans(source: string, redacted: string): { start: number; end: number; shift: number }[] {
  const placeholders = findOccurrences(redacted, REDACTION_MARKER, REDACTION_MARKER.length);
  let searchStart = 0;
  return [0, ...placeholders.map((offset) => offset + REDACTION_MARKER.length)].map((start, index) => {
    const end = placeholders[index] ?? redacted.length;
    const text = redacted.slice(start, end);
    const offset = index === placeholders.length ? source.length - text.length : source.indexOf(text, searchStart);
    if (offset < 0) throw createSecretEditError();
    searchStart = offset + text.length + 1;
    return { start, end, shift: offset - start };
  });
}

// Converts untrusted text to Markdown in which it stays text. Backslash escapes do not stop GitHub from creating
// links, mentions and emoji, but code spans do.
import { truncateToLine } from "../../core/text.ts";

const MAX_INLINE_CHARS = 1000;

/** A code span: a run of backticks, and the text up to the next run of the same length. */
const CODE_SPAN = /(?<!`)(`+)(?!`)(.*?[^`])\1(?!`)/;
/** The parenthesized arguments of a function call. */
const CALL_ARGUMENTS = /(?<=\w)\([^()`]{0,120}\)/;
/** Text up to the next space outside a code span or a call. */
const TOKEN = new RegExp(`(?:${CODE_SPAN.source}|${CALL_ARGUMENTS.source}|\\S)+`, "g");
const WHOLE_CODE_SPAN = /^(`+)(?!`)((?:(?!\1).)*[^`])\1$/;
const PUNCTUATION = /^([("'“‘]*)(.*?)([)"'”’.,;:?!…]*)$/s;
const PLAIN_WORD = /^(?:[\p{L}\p{N}][\p{L}\p{M}\p{N}'’-]*|\d[\d.,/]*[a-zA-Z%]?|[·→—–-])?$/u;

/** Formats `text` as one line of prose. Its own code spans are kept, and any word with special meaning gets one. */
export const formatProse = (text: string, maxChars = MAX_INLINE_CHARS): string =>
  truncateToLine(text, maxChars).replace(TOKEN, formatToken);

function formatToken(token: string): string {
  let [, prefix = "", word = "", suffix = ""] = PUNCTUATION.exec(token) ?? [];
  // A closing delimiter belongs to the word that opened it, as in `parse("a")`.
  while (hasUnclosedDelimiter(word) && suffix) [word, suffix] = [word + suffix.charAt(0), suffix.slice(1)];
  if (PLAIN_WORD.test(word)) return prefix + word + suffix;
  return prefix + formatCode(WHOLE_CODE_SPAN.exec(word)?.[2] ?? word) + suffix;
}

function hasUnclosedDelimiter(word: string): boolean {
  const count = (character: string): number => word.split(character).length - 1;
  return !word.endsWith("`") && (count("(") > count(")") || count('"') % 2 === 1);
}

export function formatCode(text: string): string {
  const line = truncateToLine(text, MAX_INLINE_CHARS) || " ";
  const fence = createFence(line, 1);
  return fence.length > 1 ? `${fence} ${line} ${fence}` : `${fence}${line}${fence}`;
}

export function formatCodeBlock(text: string, language: string): string {
  const fence = createFence(text, 3);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

/** Returns at least `minLength` backticks, and more than any run of them in `text`. */
const createFence = (text: string, minLength: number): string =>
  "`".repeat((text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), minLength));

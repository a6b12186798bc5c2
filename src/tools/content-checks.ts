// Detects common mistakes in the text that a model sends to `write` and `edit`.
import { truncateToLine } from "../core/text.ts";
import { splitLines } from "./lines.ts";
import { createArgumentError } from "./workspace.ts";

const NOUN =
  "(?:code|file|contents?|class(?:es)?|functions?|methods?|implementations?|modules?|logic|lines|imports|tests|text|document|config(?:uration)?|script|body|rows|entries|sections?|fields|routes|styles|data|ones)";
const OTHERS = "(?:existing|previous|original|remaining|other|unchanged)";
const REST = `(?:(?:the )?(?:rest|remainder)(?: of(?: \\w+){1,3}?)?|everything (?:else|above|below))`;
const PART = `(?:(?:all |the |your )*${OTHERS} (?:\\w+ ){0,2}?${NOUN})`;
const VERB = "(?:(?:is|are|remains?|stays?|left|kept|goes|go|continues?) )*";
const SAME = "(?:unchanged|unmodified|untouched|(?:the )?same(?: as before)?|as before|as is|omitted(?: for brevity)?)";
const LOCATION = "(?: here| above| below)?";

/** A placeholder in any context, such as "rest of the file unchanged". */
const PLAIN = new RegExp(
  `^(?:(?:${REST}|${PART}|${NOUN}) ${VERB}${SAME}${LOCATION}|keep (?:${REST}|${PART})(?: ${SAME})?)$`,
);
/** A placeholder only in a comment, such as "# rest of the code". */
const IN_COMMENT = new RegExp(
  `^(?:(?:the )?rest of (?:\\w+ ){0,2}${NOUN}|existing code)(?: goes)?${LOCATION}$|^${PART} (?:goes |go )?here$`,
);
/** A placeholder only next to an ellipsis, such as "// ... other methods ...". */
const WITH_DOTS = new RegExp(`^(?:${REST}|${PART}|${SAME})(?: ${VERB}(?:${SAME}|here))?${LOCATION}$`);

function isElisionPlaceholder(line: string): boolean {
  if (line.length > 160 || /^\s*["'`]|["'`][,;)]*\s*$/.test(line)) return false;
  const words =
    line
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join(" ") ?? "";
  return (
    PLAIN.test(words) ||
    (/^\s*(?:#|\/[/*]|<!--|--|[;%[(]|\{\/\*)/.test(line) && IN_COMMENT.test(words)) ||
    (/\.\.\.|…/.test(line) && /\w\s+\w|^\s*(?:#|\/[/*]|<!--)/.test(line) && WITH_DOTS.test(words))
  );
}

/** Throws if `after` replaces lines of `before` with a placeholder such as "rest unchanged". */
export function assertNoElision(before: string, after: string): void {
  const getTrimmedLines = (text: string): Set<string> => new Set(splitLines(text).map((line) => line.trim()));
  const [oldLines, newLines] = [getTrimmedLines(before), getTrimmedLines(after)];
  const placeholder = [...newLines].find((line) => !oldLines.has(line) && isElisionPlaceholder(line));
  if (placeholder && [...oldLines].some((line) => line && !newLines.has(line))) {
    throw createArgumentError(
      `Nothing was changed: "${truncateToLine(placeholder)}" would be saved literally, and the text that it replaces would be lost. Give the text in full, or use edit on just the part that changes.`,
    );
  }
}

const ESCAPE_OR_STRING_LITERAL = /\\.|"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|`[^`]*`/g;
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\" };

export const ESCAPES_DECODED_NOTE = "\nLine breaks were escaped twice, and were decoded. Escape them only once.";

/**
 * Whether `text` is a single line with backslash-n sequences outside string literals. A path or a TeX command also
 * has them, so either one must not be followed by a letter, or there must be several in text that has spaces.
 */
export function hasEscapedLineBreaks(text: string): boolean {
  if (text.trimEnd().includes("\n")) return false;
  const escapes = [...text.matchAll(ESCAPE_OR_STRING_LITERAL)].filter(([token]) => token === "\\n");
  return escapes.some(({ index }) => !/[a-z]/i.test(text.charAt(index + 2))) || (escapes.length > 2 && / /.test(text));
}

export const unescapeText = (text: string): string =>
  text.replace(/\\(.)/g, (sequence, character) => ESCAPES[character] ?? sequence);

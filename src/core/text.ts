import { closest, distance } from "fastest-levenshtein";

/** Returns the UTF-8 length of `text`, which estimates its token count better than its character count does. */
export const getByteLength = (text: string): number => Buffer.byteLength(text);

/** Truncates `text` to about `maxBytes` by removing its middle, at line boundaries where possible. */
export function truncateMiddle(text: string, maxBytes: number): string {
  const size = getByteLength(text);
  if (size <= maxBytes) return text;
  const retainedLength = (Math.max(0, maxBytes - 40) * text.length) / size;
  const head = text.slice(0, Math.floor(retainedLength * 0.4)).replace(/\n[^\n]{0,120}$/, "");
  const tail = text.slice(text.length - Math.floor(retainedLength * 0.6)).replace(/^[^\n]{0,120}\n(?=.)/, "");
  return removeLoneSurrogates(`${head}\n[... ${text.length - head.length - tail.length} characters cut ...]\n${tail}`);
}

/** Collapses whitespace and truncates `text` to one line of at most `maxChars`. */
export function truncateToLine(text: string, maxChars = 100): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length <= maxChars ? line : removeLoneSurrogates(`${line.slice(0, maxChars - 1)}…`);
}

/** Servers reject a lone surrogate, which truncation can produce. */
const removeLoneSurrogates = (text: string): string => text.replace(/\p{Surrogate}/gu, "");

/** Returns a regular expression source that matches `text` literally. */
export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export const formatCount = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Formats `names` as "a, b, c and 4 more". */
export function formatList(names: readonly string[], maxCount = 8): string {
  const shown = names.slice(0, maxCount).join(", ");
  return names.length > maxCount ? `${shown} and ${names.length - maxCount} more` : shown;
}

/** Returns ` Did you mean "x"?` if one of `candidates` is close to `word`, and otherwise an empty string. */
export function formatSuggestion(word: string, candidates: readonly string[]): string {
  if (candidates.length === 0) return "";
  const nearest = closest(word.toLowerCase(), candidates);
  return distance(word.toLowerCase(), nearest) <= Math.max(2, word.length / 3) ? ` Did you mean "${nearest}"?` : "";
}

/** Expands `${NAME}` and `${NAME:-default}` as a shell does. `onMissing` returns the text for an unset variable. */
export function expandVariables(
  text: string,
  env: Record<string, string | undefined>,
  onMissing: (name: string) => string,
): string {
  const expandVariable = (_match: string, name: string, fallback?: string): string =>
    env[name] || (fallback ?? env[name] ?? onMissing(name));
  return text.replace(/\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g, expandVariable);
}

/** Returns a copy of JSON data with `transform` applied to every string. */
export function mapStrings<Value>(value: Value, transform: (text: string) => string): Value {
  if (typeof value === "string") return transform(value) as Value;
  if (Array.isArray(value)) return value.map((element) => mapStrings(element, transform)) as Value;
  if (value === null || typeof value !== "object") return value;
  // Every event passes through here, and a spread is several times as fast as Object.fromEntries.
  const copy = { ...value };
  for (const key in copy) copy[key] = mapStrings(copy[key], transform);
  return copy;
}

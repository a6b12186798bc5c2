import { ignoreErrors } from "../../core/errors.ts";

export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Returns the end offset of the object or array that opens at `start`, or undefined if it is truncated. */
export function findJsonEnd(text: string, start: number): number | undefined {
  let depth = 0;
  let inString = false;
  for (let index = start; index < text.length; index++) {
    const char = text[index];
    if (inString && char === "\\") index++;
    else if (char === '"') inString = !inString;
    else if (inString) continue;
    else if (char === "{" || char === "[") depth++;
    else if ((char === "}" || char === "]") && --depth === 0) return index + 1;
  }
  return undefined;
}

export const parseJson = (text: string): unknown => ignoreErrors(() => JSON.parse(text));

/**
 * Also accepts unambiguous errors: a raw line break or a lone backslash in a string, and a trailing comma. Repair
 * libraries go further, and would close a truncated string or drop the backslash of `\d`.
 */
export function parseLenientJson(text: string): unknown {
  return parseJson(text) ?? parseJson(text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|,(?=\s*[}\]])/gs, repairToken));
}

function repairToken(token: string): string {
  if (token === ",") return "";
  return token.replace(/\\(?:["\\/bfnrt']|u[\da-fA-F]{4})|[\\\p{Cc}]/gu, (match) => {
    if (match === "\\'") return "'";
    return match.length > 1 ? match : JSON.stringify(match).slice(1, -1);
  });
}

import { stripVTControlCharacters } from "node:util";
import { mapStrings } from "../core/text.ts";

const CONTROLS = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

const escapeCharacter = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Removes escape sequences and control characters from untrusted `text`. */
export const sanitizeText = (text: string): string => stripVTControlCharacters(text).replace(CONTROLS, "");

/** Applies `sanitizeText` to every string in `data`. Views call it first, so that their colours are the only escapes. */
export const sanitizeData = <Data>(data: Data): Data => mapStrings(data, sanitizeText);

/** Escapes control characters, for text such as a diff in which removing one would hide a change. */
export const escapeControls = (text: string): string => text.replace(CONTROLS, escapeCharacter);

/** As `escapeControls`, but preserves CRLF and form feeds, which are harmless and needed for `patch` to apply. */
export const escapePatchControls = (patch: string): string =>
  patch.replace(CONTROLS, (character, index: number) =>
    character === "\f" || patch.startsWith("\r\n", index) ? character : escapeCharacter(character),
  );

export const print = (text: string): void => void process.stdout.write(`${sanitizeText(text)}\n`);

export const printError = (text: string): void => void process.stderr.write(`${sanitizeText(text)}\n`);

/** `JSON.stringify` escapes only the C0 control characters. */
export const toJsonLine = (value: unknown): string => escapeControls(JSON.stringify(value));

export const printJson = (value: unknown): void => void process.stdout.write(`${toJsonLine(value)}\n`);

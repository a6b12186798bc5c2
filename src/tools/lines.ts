/** A range of 1-based line numbers, inclusive at both ends. */
export type LineRange = [first: number, last: number];

/** Splits `text` at LF or CRLF. A trailing line ending does not start another line. */
export function splitLines(text: string): string[] {
  const lines = text.split(/\r?\n/);
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

export const convertToLf = (text: string): string => text.replaceAll("\r\n", "\n");

export function countLineEndings(text: string, start = 0, end = text.length): number {
  let count = 0;
  for (let index = start; index < end; index++) if (text.charCodeAt(index) === 10) count++;
  return count;
}

export const formatNumberedLine = (line: string, lineNumber: number): string => `${lineNumber}\t${line}`;

/** Strips the line numbers that `read` and similar tools add. Returns undefined unless every line has one. */
export function withoutLineNumbers(text: string): string | undefined {
  const prefix = /^ *\d+(?:\t|[:|→] ?|$)/;
  const lines = splitLines(text);
  const isNumbered = lines.length > 0 && lines.every((line) => prefix.test(line));
  return isNumbered ? lines.map((line) => line.replace(prefix, "")).join("\n") : undefined;
}

/** Returns the line ending of the line at `offset`, or of the previous line if that line has none. */
export function getLineEndingAt(text: string, offset: number): string {
  const next = text.indexOf("\n", offset);
  return text[(next < 0 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n";
}

/** Converts `text` to the line endings of `original`. If those are mixed, each unchanged line keeps its ending. */
export function copyLineEndings(original: string, text: string, fallback: string): string {
  const parts = original.split(/(\r?\n)/);
  const endingsByLine = new Map<string, string[]>();
  for (let index = parts.length - 2; index > 0; index -= 2) {
    const line = parts[index - 1] as string;
    const endings = endingsByLine.get(line) ?? [];
    endings.push(parts[index] as string);
    endingsByLine.set(line, endings);
  }
  const lines = text.split(/\r?\n/);
  const lastLine = lines.pop();
  const getEnding = (line: string, index: number): string =>
    endingsByLine.get(line)?.pop() ?? parts[2 * index + 1] ?? parts.at(-2) ?? fallback;
  return lines.map((line, index) => line + getEnding(line, index)).join("") + lastLine;
}

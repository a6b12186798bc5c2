import { formatCount, getByteLength, truncateMiddle } from "../core/text.ts";
import { formatNumberedLine, type LineRange } from "./lines.ts";
import { createArgumentError } from "./workspace.ts";

const FOOTER_BYTES = 160;

export interface PageRequest {
  /** The first line, 1-based. Negative values count from the end. */
  offset: number;
  limit: number;
  maxBytes: number;
}

export interface Page {
  text: string;
  /** The lines that are shown untruncated. */
  range: LineRange;
}

type LineFormatter = (line: string, lineNumber: number) => string;

export function paginate(lines: string[], request: PageRequest, formatLine?: LineFormatter): Page {
  const offset = request.offset < 0 ? Math.max(1, lines.length + request.offset + 1) : request.offset;
  if (offset > lines.length) throw createOffsetError(offset, formatCount(lines.length, "line"));
  const source = { size: `${lines.length}`, hasMore: false };
  return formatPage(lines.slice(offset - 1), { ...request, offset }, source, formatLine);
}

/** `lines` start at `request.offset`. `source.hasMore` is true if the file continues after them. */
export function formatPage(
  lines: string[],
  { offset, limit, maxBytes }: PageRequest,
  source: { size: string; hasMore: boolean },
  formatLine: LineFormatter = formatNumberedLine,
): Page {
  const maxBodyBytes = maxBytes - FOOTER_BYTES;
  const rows: string[] = [];
  let byteCount = 0;
  for (const line of lines) {
    const row = formatLine(line, offset + rows.length);
    byteCount += getByteLength(row) + 1;
    if (byteCount > maxBodyBytes || rows.length === limit) break;
    rows.push(row);
  }
  const last = offset + Math.max(rows.length, 1) - 1;
  const continuation = source.hasMore || last - offset + 1 < lines.length ? ` Read on with offset ${last + 1}.` : "";
  if (rows.length === 0) {
    const footer = `[Line ${offset} is too long to show in full: use grep or bash for the rest.${continuation}]`;
    const row = truncateMiddle(formatLine(lines[0] as string, offset), maxBodyBytes);
    return { text: `${row}\n${footer}`, range: [offset, offset - 1] };
  }
  if (offset > 1 || continuation) rows.push(`[Lines ${offset}-${last} of ${source.size}.${continuation}]`);
  return { text: rows.join("\n"), range: [offset, last] };
}

export const createOffsetError = (offset: number, lineCount: string): Error =>
  createArgumentError(`Offset ${offset} is past the end: there are ${lineCount}. Use a smaller offset.`);

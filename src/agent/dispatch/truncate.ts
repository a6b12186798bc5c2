import type { Recorder } from "../../core/events.ts";
import { getByteLength, truncateMiddle, truncateToLine } from "../../core/text.ts";

const redact = (record: Recorder, text: string): string => record({ type: "text.overflowed", text }).text;

/** Redacts before truncating, because redaction cannot recognise part of a secret. */
export const redactAndTruncate = (record: Recorder, text: string, maxChars: number): string =>
  getByteLength(text) <= maxChars ? text : truncateMiddle(redact(record, text), maxChars);

export const redactToLine = (record: Recorder, text: string, maxChars: number): string =>
  truncateToLine(text.length <= maxChars && !text.includes("\n") ? text : redact(record, text), maxChars);

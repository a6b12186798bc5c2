import { stripVTControlCharacters } from "node:util";
import picocolors from "picocolors";
import { truncateToLine } from "../../core/text.ts";
import type { Severity } from "../view-model/labels.ts";

export type Colors = ReturnType<typeof picocolors.createColors>;
export type Colorizer = (text: string) => string;
type Wrap = typeof import("wrap-ansi").default;

const SEVERITY_COLORS = { good: "green", warn: "yellow", bad: "red", busy: "cyan", plain: "dim" } as const;
export const LABEL_WIDTH = 11;
const MIN_TEXT_WIDTH = 10;
const BATCH_CHARS = 1 << 16;

export const isTerminal = (stream: NodeJS.WriteStream): boolean => Boolean(stream.isTTY) && process.env.TERM !== "dumb";

/** Loads `wrap-ansi` only if `stream` is a terminal, because no other stream is wrapped. */
export async function openTerminalWriter(stream: NodeJS.WriteStream = process.stdout): Promise<TerminalWriter> {
  return new TerminalWriter(stream, isTerminal(stream) ? (await import("wrap-ansi")).default : undefined);
}

/**
 * Formats lines for one stream. It wraps and indents long lines itself, so that text from a model or a tool never
 * starts a row, where it could be mistaken for Pawl's output. All text must already be sanitized.
 */
export class TerminalWriter {
  readonly colors: Colors;

  constructor(
    readonly stream: NodeJS.WriteStream = process.stdout,
    private readonly wrap?: Wrap,
    private readonly margin = 0,
  ) {
    this.colors = picocolors.createColors(wrap !== undefined && !process.env.NO_COLOR);
  }

  get width(): number {
    return this.wrap ? (this.stream.columns || 80) - this.margin : Infinity;
  }

  get height(): number {
    return this.stream.rows || 24;
  }

  getColorizer(severity: Severity): Colorizer {
    return this.colors[SEVERITY_COLORS[severity]];
  }

  /** Returns a writer whose width is reduced by `margin` columns. */
  withMargin(margin: number): TerminalWriter {
    return new TerminalWriter(this.stream, this.wrap, margin);
  }

  /** Joins `line` into one row, truncated to the width. */
  truncateLine(line: string): string {
    const flat = line.replace(/\s*\n\s*|\t/g, " ");
    const [first = "", ...rest] = this.#wrapText(flat, this.width - 1, false);
    return rest.length > 0 ? `${first}…` : first;
  }

  /** Formats `text` as one paragraph with a hanging indent. `prefix` must contain only single-width characters. */
  formatParagraph(prefix: string, text: string): string[] {
    const indent = stripVTControlCharacters(prefix).length;
    const rows = this.#wrapText(text.replace(/\s+/g, " ").trim(), this.width - indent, true);
    return rows.map((row, index) => (index === 0 ? prefix : " ".repeat(indent)) + row.trim());
  }

  formatField(label: string, text: string | undefined, colorize: Colorizer = this.colors.dim): string[] {
    return text ? this.formatParagraph(colorize(label.padEnd(LABEL_WIDTH)), text) : [];
  }

  formatWarning(text: string): string[] {
    return this.formatParagraph(this.colors.yellow("  ! "), this.colors.yellow(truncateToLine(text, 1000)));
  }

  /** Formats untrusted `text` with a vertical bar before each row. */
  formatQuote(text: string, colorize: Colorizer = String, indent = 2): string[] {
    const bar = `${" ".repeat(indent)}${this.colors.dim("│")} `;
    return text
      .replace(/^\n+/, "")
      .trimEnd()
      .split("\n")
      .flatMap((line) => this.wrapLine(line, indent + 2))
      .map((row) => bar + colorize(row));
  }

  /** Wraps `line` to the width minus `margin`, and preserves its indentation. */
  wrapLine(line: string, margin: number): string[] {
    const rows = this.#wrapText(line, this.width - margin, true);
    return rows.map((row, index) => (index === 0 ? row : row.replace(/^ /, "")));
  }

  write(lines: string[]): void {
    if (lines.length > 0) this.stream.write(`${lines.join("\n")}\n`);
  }

  /** Writes with backpressure, so that memory stays bounded. Returns false if the stream has closed. */
  async writeAll(lines: Iterable<string>): Promise<boolean> {
    const send = (text: string): Promise<boolean> =>
      new Promise((resolve) => this.stream.write(text, (error) => resolve(!error)));
    let batch = "";
    for (const line of lines) {
      batch += `${line}\n`;
      if (batch.length < BATCH_CHARS) continue;
      if (!(await send(batch))) return false;
      batch = "";
    }
    return batch === "" || send(batch);
  }

  #wrapText(line: string, maxWidth: number, wordWrap: boolean): string[] {
    if (!this.wrap) return [line];
    const text = line.replaceAll("\t", "    ");
    const width = Math.max(MIN_TEXT_WIDTH, maxWidth);
    if (text.length <= width && /^[ -~]*$/.test(text)) return [text];
    return this.wrap(text, width, { hard: true, trim: false, wordWrap }).split("\n");
  }
}

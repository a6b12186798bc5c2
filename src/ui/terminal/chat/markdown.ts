import { stripVTControlCharacters } from "node:util";
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import type { Colors } from "../writer.ts";

/** The lexer is quadratic on some input, so longer text is shown as it is. */
const MAX_RENDERED_LENGTH = 30_000;

/** Renders `markdown`, which must be sanitized, with terminal styles. Without colors, it is returned unchanged. */
export function renderMarkdown(markdown: string, colors: Colors): string {
  if (!colors.isColorSupported || markdown.length > MAX_RENDERED_LENGTH) return markdown;
  return renderBlocks(Lexer.lex(markdown), colors, "\n\n");
}

const renderBlocks = (tokens: Token[], colors: Colors, separator: string): string =>
  tokens
    .map((token) => renderToken(token, colors))
    .filter(Boolean)
    .join(separator);

function renderToken(input: Token, colors: Colors): string {
  const token = input as MarkedToken;
  const content = (): string => ("tokens" in token && token.tokens ? renderInline(token.tokens, colors) : token.raw);
  // Styles are applied line by line, because the caller prefixes each line.
  const style = (text: string, colorize: (line: string) => string): string => text.replace(/.+/g, colorize);
  switch (token.type) {
    case "space":
    case "checkbox":
      return "";
    case "heading":
      return style(content(), (line) => colors.bold(colors.underline(line)));
    case "strong":
      // `__init__` is an identifier more often than it is emphasis.
      return /^__\w+__$/.test(token.raw) ? token.raw : style(content(), colors.bold);
    case "em":
      return style(content(), colors.italic);
    case "del":
      return token.raw;
    case "codespan":
      return style(token.text, colors.cyan);
    case "code":
      return style(token.text, (line) => `  ${colors.cyan(line)}`);
    case "link":
      return token.text === token.href ? token.href : `${content()} ${colors.dim(`(${token.href})`)}`;
    case "escape":
      return token.text;
    case "blockquote":
      return renderBlocks(token.tokens, colors, "\n\n").replace(/^/gm, colors.dim("> "));
    case "list":
      return token.items.map((item, index) => renderListItem(item, token, index, colors)).join("\n");
    case "table":
      return renderTable(token, colors);
    case "paragraph":
    case "text":
      return content();
    default:
      return token.raw.replace(/\n{2,}$/, "");
  }
}

const renderInline = (tokens: Token[], colors: Colors): string => renderBlocks(tokens, colors, "");

function renderListItem(item: Tokens.ListItem, list: Tokens.List, index: number, colors: Colors): string {
  const marker = list.ordered ? `${Number(list.start) + index}. ` : "• ";
  const checkbox = item.task ? `[${item.checked ? "x" : " "}] ` : "";
  return marker + checkbox + renderBlocks(item.tokens, colors, "\n").replaceAll("\n", `\n${" ".repeat(marker.length)}`);
}

function renderTable({ header, rows }: Tokens.Table, colors: Colors): string {
  const cells = [header, ...rows].map((row) => row.map(({ tokens }) => renderInline(tokens, colors)));
  const getWidth = (cell = ""): number => stripVTControlCharacters(cell).length;
  const widths = header.map((_cell, column) => Math.max(...cells.map((row) => getWidth(row[column]))));
  const lines = cells.map((row) =>
    row
      .map((cell, column) => cell + " ".repeat((widths[column] ?? 0) - getWidth(cell)))
      .join("  ")
      .trimEnd(),
  );
  return lines.map((line, index) => (index === 0 ? colors.bold(line) : line)).join("\n");
}

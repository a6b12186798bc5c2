// A Jupyter notebook is presented to the file tools as text, with one header line for each cell.
import { randomUUID } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import { ignoreErrors } from "../core/errors.ts";
import { truncateMiddle } from "../core/text.ts";
import { convertToLf } from "./lines.ts";
import { createArgumentError } from "./workspace.ts";

type MultilineText = string | string[];

interface Output {
  text?: MultilineText;
  data?: Record<string, unknown>;
  ename?: string;
  evalue?: string;
}

interface Cell {
  cell_type: string;
  id?: string;
  metadata?: object;
  source: MultilineText;
  outputs?: Output[];
}

interface Notebook {
  cells: Cell[];
  nbformat: number;
  nbformat_minor: number;
}

/** A cell of the text form. `index` is its position in the original notebook, if its header has a number. */
interface TextCell {
  index?: number;
  type: string;
  source: string;
}

const MAX_OUTPUT_BYTES = 600;
const CELL_HEADER = /^<cell(?: (\d+))? (code|markdown|raw)>[ \t]*(?:\n|$)/gm;
const OUTPUT_HEADER = /^<output>$/m;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]/g;

export const EMPTY_NOTEBOOK = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n';
export const NOTEBOOK_NOTE =
  "[A notebook, shown by cell. Edit this text; a line <cell code> or <cell markdown> starts a new cell. Outputs are read-only.]";

export const isNotebookPath = (path: string): boolean => /\.ipynb$/i.test(path);

const joinText = (text: unknown): string => convertToLf([text ?? ""].flat().join(""));

export function parseNotebook(json: string): Notebook | undefined {
  return ignoreErrors(() => {
    const notebook: Notebook = JSON.parse(json);
    const isValid = notebook.nbformat === 4 && notebook.cells.every((cell) => cell.cell_type && "source" in cell);
    return isValid ? notebook : undefined;
  });
}

/** Returns the text form, or undefined if `json` is not a version 4 notebook or a cell contains a header line. */
export function formatNotebook(json: string): string | undefined {
  return ignoreErrors(() => {
    const { cells } = parseNotebook(json) as Notebook;
    const text = cells.map(formatCell).join("");
    const parsedCells = parseTextCells(text);
    const isLossless =
      parsedCells.length === cells.length &&
      parsedCells.every(({ source }, index) => source === joinText(cells[index]?.source));
    return isLossless ? text : undefined;
  });
}

function formatCell({ cell_type: type, source, outputs = [] }: Cell, index: number): string {
  const output = truncateMiddle(stripVTControlCharacters(outputs.map(formatOutput).join("\n")), MAX_OUTPUT_BYTES);
  return `<cell ${index + 1} ${type}>\n${joinText(source)}\n${output && `<output>\n${output}\n`}`;
}

function formatOutput({ text, data = {}, ename, evalue }: Output): string {
  if (ename !== undefined) return `${ename}: ${evalue}`;
  const mediaTypes = Object.keys(data).filter((type) => type !== "text/plain");
  return [joinText(text ?? data["text/plain"]).trimEnd(), ...mediaTypes.map((type) => `[${type}]`)].join(" ").trim();
}

function parseTextCells(text: string): TextCell[] {
  const headers = [...text.matchAll(CELL_HEADER)];
  if (text.slice(0, headers[0]?.index).trim() !== "") {
    throw createArgumentError(
      "Nothing was changed: a notebook must be valid nbformat 4 JSON, or cells that each start with a line <cell code> or <cell markdown>.",
    );
  }
  return headers.map((header, position) => {
    const [source = ""] = text
      .slice(header.index + header[0].length, headers[position + 1]?.index)
      .split(OUTPUT_HEADER);
    const index = header[1] ? Number(header[1]) - 1 : undefined;
    return { index, type: header[2] as string, source: source.replace(/\n$/, "") };
  });
}

/** Returns `json` with the cells of `text`. Unchanged cells keep their exact JSON; changed cells lose their outputs. */
export function updateNotebook(json: string, text: string): string {
  const notebook = parseNotebook(json) as Notebook;
  const { start, end, cellTexts } = locateCells(json);
  const [, lineEnding = "", indent = ""] = /^\{(\r?\n)([ \t]*)/.exec(json) ?? [];
  const cellPrefix = lineEnding + indent.repeat(2);
  const textCells = parseTextCells(convertToLf(text));
  const originalIndexes = matchCells(textCells, notebook.cells);
  const serializedCells = textCells.map((cell, position) => {
    const index = originalIndexes[position] ?? -1;
    const original = notebook.cells[index];
    if (original && isSameCell(cell, original)) return cellTexts[index];
    return JSON.stringify(createCell(cell, original, notebook), null, indent).replaceAll("\n", cellPrefix);
  });
  const body = serializedCells.map((cell) => cellPrefix + cell).join(",");
  return `${json.slice(0, start)}[${body && body + lineEnding + indent}]${json.slice(end)}`;
}

const isSameCell = ({ type, source }: TextCell, original: Cell | undefined): boolean =>
  type === original?.cell_type && source === joinText(original.source);

/** Returns each cell's index in `originals`. Content takes precedence over the header, since models renumber cells. */
function matchCells(cells: TextCell[], originals: Cell[]): (number | undefined)[] {
  const unmatched = new Set(originals.keys());
  const matches: (number | undefined)[] = [];
  const strategies = [
    (cell: TextCell) => (isSameCell(cell, originals[cell.index ?? -1]) ? cell.index : undefined),
    (cell: TextCell) => [...unmatched].find((index) => isSameCell(cell, originals[index])),
    (cell: TextCell) => cell.index,
  ];
  for (const findIndex of strategies) {
    for (const [position, cell] of cells.entries()) {
      const index = matches[position] === undefined ? findIndex(cell) : undefined;
      if (index !== undefined && unmatched.delete(index)) matches[position] = index;
    }
  }
  return matches;
}

function createCell({ type, source }: TextCell, original: Cell | undefined, notebook: Notebook): object {
  const isCode = type === "code";
  // Keys are in Jupyter's order. Cell ids are required from nbformat 4.5, and invalid before it.
  return {
    attachments: !isCode && original && "attachments" in original ? original.attachments : undefined,
    cell_type: type,
    execution_count: isCode ? null : undefined,
    id: original?.id ?? (notebook.nbformat_minor >= 5 ? randomUUID().slice(0, 8) : undefined),
    metadata: original?.metadata ?? {},
    outputs: isCode ? [] : undefined,
    source: source.match(/[^\n]*\n|[^\n]+/g) ?? [],
  };
}

/** Returns the offsets of the `cells` array and the JSON of each element. Reserializing would change `1.0` to `1`. */
function locateCells(json: string): { start: number; end: number; cellTexts: string[] } {
  const cellTexts: string[] = [];
  let [depth, start, cellStart, previousToken] = [0, -1, 0, ""];
  for (const { 0: token, index } of json.matchAll(JSON_TOKEN)) {
    if (token === "[" && depth === 1 && previousToken === '"cells"') start = index;
    if (token === "{" && depth === 2) cellStart = index;
    if (token === "[" || token === "{") depth++;
    if (token === "]" || token === "}") depth--;
    if (start >= 0 && token === "}" && depth === 2) cellTexts.push(json.slice(cellStart, index + 1));
    if (start >= 0 && depth === 1) return { start, end: index + 1, cellTexts };
    previousToken = token;
  }
  throw createArgumentError('Nothing was changed: the notebook has no "cells" array.');
}

// Reads the YAML and JSON files that users write: plans, settings, suites and MCP configurations.
import { readFileSync, statSync } from "node:fs";
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, type Scalar, visit } from "yaml";
import type { ZodType } from "zod";
import { createUsageError, getErrorMessage } from "../core/errors.ts";
import { describeIssues, type ValidationIssue } from "./validation.ts";

const MAX_BYTES = 4_000_000;
const MAX_DEPTH = 100;
const MAX_ERRORS_SHOWN = 10;
const TOO_DEEP = new RegExp(`(?:[[{]\\s*(?:"?\\w+"?:\\s*)?){${MAX_DEPTH}}|(?:- ){${MAX_DEPTH}}`);
/** Keys whose values are text even if they look like numbers: as numbers, 007 and 1.10 would become 7 and 1.1. */
const VERBATIM_KEY = /^(id|needs|expect|foreach)$/;

interface DocumentError {
  offset: number;
  message: string;
}

/** Reads `file` and validates it against `schema`. `label` names the kind of file in errors, such as "plan". */
export function readDocument<Value>(file: string, schema: ZodType<Value>, label: string): Value {
  return decodeDocument(readBounded(file, label), file, schema, label);
}

export function readBounded(file: string, label: string): Buffer {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw createUsageError(`There is no ${label} at ${file}. Check the path, or create the file.`);
  if (stats.size > MAX_BYTES)
    throw createUsageError(`${file} is larger than ${MAX_BYTES / 1e6} MB, the limit for a ${label}.`);
  return readFileSync(file);
}

export function decodeText(bytes: Uint8Array, file: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw createUsageError(`${file} is not UTF-8 text. Save it again with the encoding UTF-8.`);
  }
}

/** Parses and validates `bytes`. Throws a usage error that gives the line, cause and fix of each problem. */
export function decodeDocument<Value>(bytes: Uint8Array, file: string, schema: ZodType<Value>, label: string): Value {
  const text = stripJsonComments(normalizePastedText(decodeText(bytes, file)));
  if (TOO_DEEP.test(text))
    throw createUsageError(`${file} nests deeper than ${MAX_DEPTH} levels, the limit for a ${label}.`);
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true });
  const createError = (errors: DocumentError[]): Error => {
    const lines = errors
      .slice(0, MAX_ERRORS_SHOWN)
      .map(({ offset, message }) => `  ${file}:${lineCounter.linePos(offset).line}: ${message}`);
    return createUsageError([`The ${label} is not valid:`, ...lines].join("\n"));
  };

  const syntaxErrors = findSyntaxErrors(document);
  if (syntaxErrors.length > 0) throw createError(syntaxErrors);
  preserveVerbatimScalars(document);
  const value = convertToJs(document, file);
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issues = describeIssues(result.error.issues, schema, value).slice(0, MAX_ERRORS_SHOWN);
  throw createError(issues.map((issue) => ({ message: issue.message, offset: findOffset(document, issue) })));
}

/** Removes a Markdown fence, and no-break spaces in the indentation. Line numbers are preserved. */
function normalizePastedText(text: string): string {
  return text
    .replace(/^\s*```\w*(?=\n)([\s\S]*\n)```\s*$/, "$1")
    .replace(/^[ \u00a0-]*(?:"?\w+"?:\u00a0+)?/gm, (prefix) => prefix.replaceAll("\u00a0", " "));
}

/** Replaces the comments in a JSON document with spaces. */
function stripJsonComments(text: string): string {
  if (!/^\s*(\{|\/[/*])/.test(text)) return text;
  const stringOrComment = /"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?<![^\s,{[\]}"])(\/\/.*|\/\*[\s\S]*?\*\/)/g;
  return text.replace(stringOrComment, (match, comment?: string) => (comment ? match.replace(/./g, " ") : match));
}

/** Returns the parser's first error, or else every scalar that YAML would silently truncate. */
function findSyntaxErrors(document: Document): DocumentError[] {
  const [error] = document.errors;
  if (error?.code === "MULTIPLE_DOCS")
    return [{ offset: error.pos[0], message: 'this "---" begins a second document. Remove it.' }];
  const fix =
    error?.code === "DUPLICATE_KEY"
      ? "Give the key once, with a list where there are several values."
      : 'Indent with spaces, and quote a value that contains ": " or starts with a symbol.';
  if (error) return [{ offset: error.pos[0], message: `${error.message}. ${fix}` }];
  const errors: DocumentError[] = [];
  visit(document, {
    Scalar(_key, node) {
      const message = describeTruncation(node);
      if (message) errors.push({ offset: node.range?.[0] ?? 0, message });
    },
  });
  return errors;
}

function describeTruncation({ tag, type, comment }: Scalar): string | undefined {
  if (tag && !tag.startsWith("tag:yaml.org")) return 'YAML drops a leading "!". Put the whole value in quotes.';
  if (type !== "PLAIN" || !/^\d/.test(comment ?? "")) return undefined;
  return `YAML parses "#${comment}" as a comment. Put the whole value in quotes, or a space after the "#".`;
}

function preserveVerbatimScalars(document: Document): void {
  visit(document, {
    Pair(_key, { key, value }) {
      if (!isScalar(key) || !isNode(value) || !VERBATIM_KEY.test(String(key.value))) return;
      visit(value, {
        Scalar(_index, node) {
          if (node.value !== null && node.source !== undefined) node.value = node.source;
        },
      });
    },
  });
}

function convertToJs(document: Document, file: string): unknown {
  try {
    return document.toJS() ?? {};
  } catch (error) {
    throw createUsageError(`${file} cannot be read: ${getErrorMessage(error)}. Quote a value that starts with "*".`);
  }
}

/** Returns the offset of the deepest node on the issue's path that exists in `document`. */
function findOffset(document: Document, { path }: ValidationIssue): number {
  for (let depth = path.length; depth > 0; depth -= 1) {
    const parent = document.getIn(path.slice(0, depth - 1), true);
    const key = isMap(parent) ? parent.items.find((pair) => String(pair.key) === path[depth - 1])?.key : undefined;
    const node = key ?? document.getIn(path.slice(0, depth), true);
    if (isNode(node) && node.range) return node.range[0];
  }
  return 0;
}

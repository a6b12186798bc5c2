import type { Node } from "web-tree-sitter";
import type { Language } from "../languages.ts";
import { splitNames } from "../types.ts";
import { findErrorNodes, getParser } from "./parser.ts";
import { extractSymbols } from "./symbols.ts";

/** Zero-based line indexes. `end` is exclusive. */
export interface LineRange {
  start: number;
  end: number;
}

export interface Definition extends LineRange {
  /** Qualified, as in `Cart.total`. */
  name: string;
  kind: "function" | "type";
  /** The line after the signature. Absent if the body does not have lines of its own. */
  signatureEnd?: number;
  /** The statements of the body, without the docstring and the closing bracket. */
  body?: LineRange;
  calls: string[];
}

export interface TopLevelStatement extends LineRange {
  isImport: boolean;
  /** The name that the statement defines or assigns. */
  name?: string;
}

/** The structure of a source file, by lines. */
export interface Outline {
  /** In source order, so an enclosing definition precedes its members. */
  definitions: Definition[];
  statements: TopLevelStatement[];
  /** The lines that contain only a comment or part of a docstring. */
  commentLines: Set<number>;
  syntaxErrorCount: number;
}

const VARIABLE = /^(?:(?:export|pub|const|let|var|static)\s+)*([\p{L}_$][\p{L}\p{N}_$.]*)\s*(?::[^=\n]+)?=(?!=)/u;

export async function parseOutline(text: string, language: Language): Promise<Outline> {
  const tree = (await getParser(language.grammar)).parse(text);
  if (!tree) throw new Error(`The ${language.grammar} parser returned no syntax tree.`);
  try {
    const root = tree.rootNode;
    const definitions = listDefinitions(root, text, language);
    return {
      definitions,
      statements: listStatements(root, definitions, language),
      commentLines: findCommentLines(root, text.split("\n"), language),
      syntaxErrorCount: findErrorNodes(root).length,
    };
  } finally {
    tree.delete();
  }
}

const getLineRange = ({ startPosition, endPosition }: Node): LineRange => ({
  start: startPosition.row,
  end: endPosition.row + (endPosition.column > 0 ? 1 : 0),
});

const isDocstring = (node: Node | null | undefined): node is Node =>
  node?.type === "expression_statement" && node.namedChildCount === 1 && node.firstNamedChild?.type === "string";

function listDefinitions(root: Node, text: string, language: Language): Definition[] {
  const functionTypes = [...Object.keys(language.functions), ...(language.bindings?.values ?? [])];
  // Reversed, so that the outermost of several functions that start on one line is kept.
  const nodeByLine = new Map(
    root
      .descendantsOfType(functionTypes)
      .toReversed()
      .map((node) => [node.startPosition.row, node]),
  );
  return extractSymbols(root, text, language).entries.flatMap(({ name, kind, line, endLine, calls }) => {
    if (kind === "file") return [];
    const node = kind === "function" ? nodeByLine.get(line - 1) : undefined;
    const body = node && locateBody(node, language);
    return { name, kind, start: line - 1, end: endLine, calls: splitNames(calls), ...body };
  });
}

function locateBody(node: Node, language: Language): Pick<Definition, "signatureEnd" | "body"> | undefined {
  const block = node.childForFieldName("body");
  if (!block) return undefined;
  const { start, end } = getLineRange(block);
  if (!language.docstrings) {
    const hasOwnLines = /^\{[ \t]*\n/.test(block.text) && /\n[ \t]*\}$/.test(block.text);
    return hasOwnLines ? { signatureEnd: start + 1, body: { start: start + 1, end: end - 1 } } : undefined;
  }
  const signatureEnd = (node.children.findLast(({ type }) => type === ":")?.endPosition.row ?? start) + 1;
  if (signatureEnd > start) return undefined;
  const docstring = block.firstNamedChild;
  return { signatureEnd, body: { start: isDocstring(docstring) ? getLineRange(docstring).end : signatureEnd, end } };
}

function listStatements(root: Node, definitions: Definition[], language: Language): TopLevelStatement[] {
  const importTypes = Object.keys(language.imports);
  return root.namedChildren
    .filter(({ type }) => !language.comments.includes(type))
    .map((node) => {
      const { start, end } = getLineRange(node);
      const isImport =
        node.type === "export_statement"
          ? node.childForFieldName("source") !== null
          : importTypes.includes(node.type) || /^import\b|=\s*require\(/.test(node.text.split("\n", 1).join(""));
      const definition = definitions.find((candidate) => candidate.start >= start && candidate.end === end);
      return { start, end, isImport, name: VARIABLE.exec(node.text)?.[1] ?? definition?.name };
    });
}

function findCommentLines(root: Node, lines: string[], language: Language): Set<number> {
  const docstrings = language.docstrings ? root.descendantsOfType("expression_statement").filter(isDocstring) : [];
  const commentLines = new Set<number>();
  for (const node of [...root.descendantsOfType(language.comments), ...docstrings]) {
    const { start, end } = getLineRange(node);
    const followsCode = lines[start]?.slice(0, node.startPosition.column).trim();
    for (let index = followsCode ? start + 1 : start; index < end; index++) commentLines.add(index);
  }
  return commentLines;
}

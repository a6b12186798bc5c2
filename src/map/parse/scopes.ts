import type { Node } from "web-tree-sitter";
import type { Language } from "../languages.ts";
import type { Entry } from "../types.ts";
import { truncateAtWord } from "../words.ts";

/** The lexical class of a character. */
export const CODE = 0;
export const COMMENT = 1;
export const STRING = 2;

export interface Source {
  text: string;
  language: Language;
  /** `CODE`, `COMMENT` or `STRING`, by index in the text. */
  kinds: Uint8Array;
}

/** An entry under construction. Its range includes the preceding comment. */
export interface Scope extends Pick<Entry, "name" | "kind" | "line" | "endLine" | "doc"> {
  from: number;
  to: number;
  parent?: Scope;
  children: Scope[];
  self?: string;
  declared: Set<string>;
  globals: Set<string>;
  calls: Set<string>;
}

const MAX_DEPTH = 12;
const MAX_NAME_LENGTH = 80;
const DECORATOR = /^\s*(@|#\[)/;
const NOT_DOCUMENTATION = /^(!|-\*-|go:|@|<reference|eslint|biome-|pylint|mypy|noqa|type:|todo)|copyright|licen[cs]e/i;

const createEmptyMembers = (): Pick<Scope, "children" | "declared" | "globals" | "calls"> => ({
  children: [],
  declared: new Set(),
  globals: new Set(),
  calls: new Set(),
});

export function createFileScope(root: Node, source: Source): Scope {
  const endLine = root.endPosition.row + 1;
  const doc = getDocstring(root, source) || getLeadingComment(source);
  return { ...createEmptyMembers(), name: "", kind: "file", line: 1, endLine, doc, from: 0, to: source.text.length };
}

/** Opens the scope that `node` defines, if it defines one. */
export function openScope(node: Node, type: string, parent: Scope, source: Source): Scope | undefined {
  const { language, text } = source;
  const name = getDefinedName(node, type, language);
  if (!name || parent.name.split(".").length > MAX_DEPTH) return undefined;
  const receiver = language.receiver ? node.childForFieldName(language.receiver)?.text : undefined;
  const [, self, receiverType] = receiver?.match(/^\((?:(\w+)\s+)?\*?(\w+)/) ?? [];
  const owner = receiverType ?? parent.name;
  const line = node.startPosition.row + 1;
  const previous = parent.children.at(-1);
  const sharesLine = previous ? previous.endLine === line : parent.kind !== "file" && parent.line === line;
  const lineStart = node.startIndex - node.startPosition.column;
  const from = sharesLine
    ? node.startIndex
    : Math.max(findPreambleStart(source, lineStart), previous?.to ?? parent.from);
  const preamble = sharesLine ? "" : text.slice(from, lineStart).replace(/^[ \t]*(@|#\[).*/gm, "");
  const scope: Scope = {
    ...createEmptyMembers(),
    name: owner ? `${owner}.${name}` : name,
    kind: type in language.types ? "type" : "function",
    line,
    endLine: node.endPosition.row + 1,
    doc: (language.docstrings && getDocstring(node.childForFieldName("body"), source)) || getFirstSentence(preamble),
    from,
    to: node.endIndex,
    parent,
    self: self ?? parent.self ?? language.self,
  };
  parent.children.push(scope);
  return scope;
}

function getDefinedName(node: Node, type: string, { functions, types, bindings }: Language): string | undefined {
  const binding = bindings?.nodes[type];
  const bound = binding && bindings.values.includes(node.childForFieldName(binding.value)?.type ?? "");
  const field = bound ? binding.name : (functions[type] ?? types[type]);
  const nameText = field && node.childForFieldName(field)?.text;
  if (!nameText || nameText.length > MAX_NAME_LENGTH) return undefined;
  return nameText.replace(/<.*|^(module\.)?exports\.|^this\.|prototype\./gs, "").replace(/[^\p{L}\p{N}_$.#]/gu, "");
}

/** Returns the offset of the comments and decorators directly above the line at `lineStart`. */
function findPreambleStart({ text, kinds }: Source, lineStart: number): number {
  let start = lineStart;
  while (start > 1) {
    const above = text.lastIndexOf("\n", start - 2) + 1;
    const line = text.slice(above, start - 1);
    if (kinds[above + Math.max(0, line.search(/\S/))] !== COMMENT && !DECORATOR.test(line)) break;
    start = above;
  }
  return start;
}

function getDocstring(body: Node | null, { language }: Source): string {
  if (!language.docstrings) return "";
  let first = body?.firstNamedChild;
  while (first && language.comments.includes(first.type)) first = first.nextNamedSibling;
  const string = first?.firstNamedChild;
  return string?.type === "string" ? getFirstSentence(string.text.replace(/^\w?["']+|["']{1,3}$/g, "")) : "";
}

function getLeadingComment({ text, kinds }: Source): string {
  let end = 0;
  while (end < text.length && (kinds[end] === COMMENT || /\s/.test(text.charAt(end)))) end++;
  const blocks = text.slice(0, end).replace(/^#!.*/, "").split("\n\n");
  return blocks.map(getFirstSentence).find(Boolean) ?? "";
}

function getFirstSentence(comment: string): string {
  const plain = comment
    .slice(0, 600)
    .replace(/^[ \t]*(\/\/[/!]?|\/\*+|\*+\/?|#+)|\*\/[ \t]*$/gm, "")
    .trim();
  const sentence = truncateAtWord(plain.split(/(?<=[.!?])\s|\n\s*[\n@:]/, 1).join(""), 140);
  return NOT_DOCUMENTATION.test(sentence) || !/\p{L}/u.test(sentence) ? "" : sentence;
}

/** Returns the ranges of `scope` outside its children. */
export function getExclusiveRanges(scope: Scope): [from: number, to: number][] {
  const starts = [scope.from, ...scope.children.map((child) => child.to)];
  return starts.map((from, index) => [from, scope.children[index]?.from ?? scope.to]);
}

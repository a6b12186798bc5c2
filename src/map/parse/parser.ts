import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Language as Grammar, type Node, Parser } from "web-tree-sitter";
import { sumBy } from "../../core/sum.ts";
import type { Language } from "../languages.ts";
import type { FileSymbols } from "../types.ts";
import { extractSymbols } from "./symbols.ts";

/** Grammars lag behind their languages, so a file is skipped only if this share of its lines does not parse. */
const MAX_DAMAGED_SHARE = 0.5;
const MAX_PARSE_MS = 5000;

let runtime: Promise<void> | undefined;
const parsers = new Map<string, Promise<Parser>>();

/** Parses `text`. `symbols` is absent if it does not parse, and `flaw` describes any parse error. */
export async function analyzeSource(
  text: string,
  language: Language,
): Promise<{ symbols?: FileSymbols; flaw?: string }> {
  const parser = await getParser(language.grammar);
  const deadline = Date.now() + MAX_PARSE_MS;
  const tree = parser.parse(text, null, { progressCallback: () => Date.now() > deadline });
  if (!tree) {
    parser.reset();
    return { flaw: `does not parse within ${MAX_PARSE_MS / 1000} s` };
  }
  try {
    const root = tree.rootNode;
    const errorNodes = findErrorNodes(root);
    const damaged = sumBy(errorNodes, (node) => node.endPosition.row - node.startPosition.row + 1);
    const line = errorNodes.reduce((least, node) => Math.min(least, node.startPosition.row + 1), Infinity);
    if (damaged >= MAX_DAMAGED_SHARE * (root.endPosition.row + 1)) return { flaw: `does not parse at line ${line}` };
    return {
      symbols: extractSymbols(root, text, language),
      flaw: damaged ? `does not parse at line ${line}` : undefined,
    };
  } finally {
    tree.delete();
  }
}

export function findErrorNodes(root: Node): Node[] {
  const errorNodes: Node[] = [];
  const pending = root.hasError ? [root] : [];
  for (const node of pending) {
    const inner = node.isError ? [] : node.children.filter((child) => child.hasError);
    if (inner.length === 0) errorNodes.push(node);
    for (const child of inner) pending.push(child);
  }
  return errorNodes;
}

export function getParser(grammar: string): Promise<Parser> {
  const parser = parsers.get(grammar) ?? loadParser(grammar);
  parsers.set(grammar, parser);
  return parser;
}

async function loadParser(grammar: string): Promise<Parser> {
  runtime ??= Parser.init();
  await runtime;
  return new Parser().setLanguage(await Grammar.load(getGrammarFile(`tree-sitter-${grammar}.wasm`)));
}

/** The build puts the grammars beside the bundle. */
function getGrammarFile(name: string): string {
  return import.meta.url.endsWith(".ts")
    ? createRequire(import.meta.url).resolve(`@vscode/tree-sitter-wasm/wasm/${name}`)
    : fileURLToPath(new URL(name, import.meta.url));
}

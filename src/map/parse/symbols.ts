import type { Node } from "web-tree-sitter";
import { computeHash } from "../../core/hash.ts";
import type { Language } from "../languages.ts";
import type { Entry, FileSymbols } from "../types.ts";
import { countTerms } from "../words.ts";
import {
  CODE,
  COMMENT,
  createFileScope,
  getExclusiveRanges,
  openScope,
  type Scope,
  type Source,
  STRING,
} from "./scopes.ts";

const NAME = /[A-Za-z_$][\w$]*/g;
/** A name with at most one member, which is not itself a member of something. */
const REFERENCE = /(?<![\w$]|[^.]\.)([A-Za-z_$][\w$]*)(?:(?:\.|::)(#?[A-Za-z_$][\w$]*))?(\()?/g;
/** Common keywords, excluded to keep the map small. */
const NEVER_STATE =
  /^(_|if|else|for|in|of|is|not|and|or|return|const|let|var|def|fn|func|function|true|false|null|nil|none)$/i;
const MAX_CALLEE_LENGTH = 80;

export const extractSymbols = (root: Node, text: string, language: Language): FileSymbols =>
  new Extraction(root, { text, language, kinds: new Uint8Array(text.length) }).getSymbols();

/** Extracts a file's symbols in one pass. Compiling a tree-sitter query would cost more than the parse. */
class Extraction {
  readonly #source: Source;
  readonly #file: Scope;
  readonly #scopes: Scope[];
  readonly #imports = new Set<string>();
  /** The indexes of the names that are written to. */
  readonly #written = new Set<number>();
  #lastDeclaration = { names: [] as string[], to: 0 };

  constructor(root: Node, source: Source) {
    this.#source = source;
    const { comments, strings } = source.language;
    const nodes: [Node, string][] = [];
    for (const node of root.descendantsOfType(listNodeTypes(source.language))) {
      const type = node.type;
      if (comments.includes(type)) source.kinds.fill(COMMENT, node.startIndex, node.endIndex);
      else if (strings.includes(type)) source.kinds.fill(STRING, node.startIndex, node.endIndex);
      else nodes.push([node, type]);
    }
    this.#file = createFileScope(root, source);
    this.#scopes = [this.#file];
    let scope = this.#file;
    for (const [node, type] of nodes) {
      while (scope.parent && node.startIndex >= scope.to) scope = scope.parent;
      const opened = openScope(node, type, scope, source);
      if (opened) this.#scopes.push(opened);
      else this.#visit(node, type, scope);
      scope = opened ?? scope;
    }
  }

  getSymbols(): FileSymbols {
    const entries = this.#scopes.map((scope) => this.#createEntry(scope));
    const outline = countTerms(entries.map(({ name, doc }) => `${name} ${doc}`).join(" "));
    return { entries, imports: [...this.#imports], variables: [...this.#file.declared].join(" "), outline };
  }

  #visit(node: Node, type: string, scope: Scope): void {
    const { calls, imports, declarations, assignments, globals } = this.#source.language;
    const callee = getField(node, calls[type]);
    if (callee) this.#call(node, callee, scope);
    const module = getField(node, imports[type]);
    if (module && !node.childForFieldName("body")) this.#import(node, module);
    const declared = getField(node, declarations[type]);
    if (declared) this.#declare(node, declared, scope);
    const target = getField(node, assignments[type]);
    if (target) this.#write(target);
    if (type !== globals) return;
    for (const name of this.#getText(node).match(NAME) ?? []) scope.globals.add(name);
    // A `global` statement names the variables without accessing them.
    this.#source.kinds.fill(STRING, node.startIndex, node.endIndex);
  }

  #call(node: Node, callee: Node, scope: Scope): void {
    const { text, language } = this.#source;
    const end = callee.endIndex;
    let start = end;
    while (start > callee.startIndex && end - start < MAX_CALLEE_LENGTH && /[\w$#]/.test(text.charAt(start - 1)))
      start--;
    const name = text.slice(start, end);
    const isMember = start > callee.startIndex;
    if (isMember && language.mutators.includes(name)) this.#write(callee);
    if (!isMember && language.importers?.includes(name)) {
      this.#import(node, node.childForFieldName("arguments") ?? node);
      // A variable bound to an import is the imported module's state.
      if (start < this.#lastDeclaration.to)
        for (const bound of this.#lastDeclaration.names) scope.declared.delete(bound);
    } else if (name) scope.calls.add(name);
  }

  #import(statement: Node, module: Node): void {
    const { separator } = this.#source.language;
    const from = this.#getText(module)
      .match(/[\w@~./:-]+/)?.[0]
      .replace(/::$/, "");
    if (!from) return;
    this.#imports.add(from);
    if (separator === "/") return;
    // In `from shop import cart`, the name may be a module too.
    const rest = this.#source.text.slice(module.startIndex + from.length, statement.endIndex);

    const prefix = from.endsWith(separator) ? from : from + separator;
    for (const name of rest.replace(/^\s*import\b/, "").match(NAME) ?? []) this.#imports.add(prefix + name);
  }

  #declare(statement: Node, pattern: Node, scope: Scope): void {
    const written = this.#getText(pattern);
    if (/^\w+[.[]/.test(written)) return;
    const names = written.match(NAME) ?? [];
    for (const name of names) scope.declared.add(name);
    this.#lastDeclaration = { names, to: statement.endIndex };
  }

  #write(target: Node): void {
    const start = target.startIndex;
    const lead = this.#source.text.slice(start, start + 8).match(/^(del\s+|[*(]*)/)?.[0] ?? "";
    this.#written.add(start + lead.length);
  }

  #createEntry(scope: Scope): Entry {
    const { name, kind, line, endLine, doc } = scope;
    const ranges = getExclusiveRanges(scope);
    const text = ranges.map((range) => this.#source.text.slice(...range)).join("\n");
    const access = { reads: new Set<string>(), writes: new Set<string>() };
    for (const [from, to] of ranges) {
      for (const [index, state] of this.#references(scope, from, to)) {
        access[this.#written.has(index) ? "writes" : "reads"].add(state);
      }
    }
    return {
      ...{ name, kind, line, endLine, doc },
      hash: computeHash(text.replace(/\s+/g, "")).slice(0, 12),
      nameWords: countTerms(name).words,
      // Questions tend to use the words of comments and strings, so those count twice.
      ...countTerms([text, ...ranges.flatMap((range) => listCommentsAndStrings(this.#source, ...range))].join(" ")),
      calls: [...scope.calls].join(" "),
      reads: [...access.reads].join(" "),
      writes: [...access.writes].join(" "),
    };
  }

  /** Returns the possible references to shared state in a range. `listSharedState` resolves them across files. */
  #references(scope: Scope, from: number, to: number): [index: number, state: string][] {
    const { text, kinds, language } = this.#source;
    const part = text.slice(from, to);
    const references: [number, string][] = [];
    for (const match of part.matchAll(language.environment)) {
      const index = from + match.index;
      if (kinds[index] === CODE) references.push([index, `%${match[1]}`]);
    }
    if (scope.kind !== "function") return references;
    for (const match of part.matchAll(REFERENCE)) {
      const [, name = "", member, called] = match;
      const index = from + match.index;
      if (kinds[index] !== CODE) continue;
      if (name === scope.self) {
        if (member && !called) references.push([index, `.${member}`]);
      } else if ((member || !called) && !isLocal(name, scope) && !NEVER_STATE.test(name)) {
        references.push([index, member && !called ? `${name}.${member}` : name]);
      }
    }
    return references;
  }

  #getText(node: Node): string {
    return this.#source.text.slice(node.startIndex, node.endIndex);
  }
}

function listCommentsAndStrings({ text, kinds }: Source, from: number, to: number): string[] {
  const runs: string[] = [];
  for (let start = from, end = from; start < to; start = end) {
    while (end < to && kinds[end] === kinds[start]) end++;
    if (kinds[start] !== CODE) runs.push(text.slice(start, end));
  }
  return runs;
}

function isLocal(name: string, scope: Scope | undefined): boolean {
  if (!scope || scope.globals.has(name)) return false;
  return (scope.kind === "function" && scope.declared.has(name)) || isLocal(name, scope.parent);
}

function getField(node: Node, field: string | undefined): Node | null {
  if (field === undefined) return null;
  return field === "" ? node : node.childForFieldName(field);
}

function listNodeTypes(language: Language): string[] {
  const { functions, types, bindings, calls, imports, declarations, assignments, globals } = language;
  const tables = { ...functions, ...types, ...bindings?.nodes, ...calls, ...imports, ...declarations, ...assignments };
  return [...Object.keys(tables), ...language.comments, ...language.strings, ...(globals ? [globals] : [])];
}

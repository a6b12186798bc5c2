import { posix } from "node:path";
import { getLanguage, isIndex, type Language } from "./languages.ts";
import { getUnqualifiedName, type Located, listEntries, type SourceFile, splitNames } from "./types.ts";

/** A name of this length with a single definition resolves to it, even without a direct import. */
const MIN_UNIQUE_NAME_LENGTH = 8;
/** A call with more candidate definitions than this is not resolved. */
const MAX_CALL_TARGETS = 3;

/** The import and call graph, resolved lazily by name. */
export class Graph {
  readonly #files: Map<string, SourceFile>;
  readonly #modules = new Map<string, SourceFile[]>();
  /** By every suffix of two or more segments of the module's path. */
  readonly #suffixes = new Map<string, SourceFile[]>();
  readonly #visible = new Map<string, Set<string>>();
  /** By name, then by path. */
  readonly #definitions = new Map<string, Map<string, Located[]>>();

  constructor(files: SourceFile[]) {
    const mapped = files.filter((file) => file.entries.length > 0);
    this.#files = new Map(mapped.map((file) => [file.path, file]));
    for (const file of mapped) {
      const parts = getModulePath(file.path).split("/");
      append(this.#modules, parts.join("/"), file);
      for (let start = 1; start < parts.length - 1; start++) append(this.#suffixes, parts.slice(start).join("/"), file);
      for (const located of listEntries(file)) {
        const name = getUnqualifiedName(located.entry);
        const byPath = this.#definitions.get(name) ?? new Map<string, Located[]>();
        this.#definitions.set(name, byPath);
        append(byPath, file.path, located);
      }
    }
  }

  get files(): SourceFile[] {
    return [...this.#files.values()];
  }

  /** Returns the paths that `path` imports, and the other files of its module. */
  getVisiblePaths(path: string): Set<string> {
    let visible = this.#visible.get(path);
    if (visible) return visible;
    const language = getLanguage(path);
    const imported = this.#files.get(path)?.imports.flatMap((name) => this.#resolve(name, path, language)) ?? [];
    const siblings = language?.directoryIsModule ? (this.#modules.get(getModulePath(path)) ?? []) : [];
    visible = new Set([...imported, ...siblings].map((file) => file.path));
    visible.delete(path);
    this.#visible.set(path, visible);
    return visible;
  }

  getCallees({ path, entry }: Located): Located[] {
    return splitNames(entry.calls).flatMap((name) => this.#resolveCall(name, path).filter((to) => to.entry !== entry));
  }

  getCallers(callee: Located): Located[] {
    const name = getUnqualifiedName(callee.entry);
    const naming = this.files.flatMap(listEntries).filter(({ entry }) => splitNames(entry.calls).includes(name));
    return naming.filter((caller) => this.getCallees(caller).some(({ entry }) => entry === callee.entry));
  }

  #resolveCall(name: string, from: string): Located[] {
    const byPath = this.#definitions.get(name);
    if (!byPath) return [];
    const paths = this.#getDefiningPaths(name, byPath, from);
    const targets = paths.flatMap((path) => byPath.get(path)?.slice(0, MAX_CALL_TARGETS + 1) ?? []);
    return targets.length > MAX_CALL_TARGETS ? [] : targets;
  }

  /** Returns the files to which a call of `name` in `from` can resolve. */
  #getDefiningPaths(name: string, byPath: Map<string, Located[]>, from: string): string[] {
    if (byPath.has(from)) return [from];
    const isDistinctive = byPath.size === 1 && name.length >= MIN_UNIQUE_NAME_LENGTH;
    if (isDistinctive) return [...byPath.keys()].filter((path) => isSameLanguage(path, from));
    // Either set can have thousands of members, so iterate over the smaller.
    const visible = this.getVisiblePaths(from);
    const [fewer, more] = visible.size < byPath.size ? [visible, byPath] : [byPath, visible];
    return [...fewer.keys()].filter((path) => more.has(path));
  }

  #resolve(name: string, from: string, language: Language | undefined): SourceFile[] {
    const directory = posix.dirname(from);
    const path = convertImportToPath(name, language);
    // With `::`, the last segment may be a definition and not a module.
    const paths = language?.separator === "::" ? [path, posix.dirname(path)] : [path];
    for (const candidate of paths) {
      const matches = path.startsWith(".")
        ? this.#modules.get(posix.join(directory, candidate).replace(/\/$/, ""))
        : this.#resolveAbsolute(candidate, from, language);
      if (matches) return matches.filter((file) => isSameLanguage(file.path, from));
    }
    return [];
  }

  /** The root of an absolute import is unknown: it may be inside the workspace or above it. */
  #resolveAbsolute(path: string, from: string, language: Language | undefined): SourceFile[] | undefined {
    const parts = path.split("/");
    const isPackage = language?.separator === "/" && parts.length === 1;
    if (isPackage) return undefined;
    const roots = getModulePath(from)
      .split("/")
      .map((_, index, segments) => segments.slice(0, segments.length - index).join("/"));
    const inside = [
      ...roots.map((root) => `${root}/${path}`),
      ...parts.map((_, start) => parts.slice(start).join("/")),
    ];
    const aliased = parts.slice(1).join("/");
    const exact = inside.map((key) => this.#modules.get(key)).find(Boolean);
    return exact ?? this.#suffixes.get(path) ?? this.#suffixes.get(aliased);
  }
}

/** The path by which a file is imported. */
export function getModulePath(path: string): string {
  const { dir, name } = posix.parse(path);
  return getLanguage(path)?.directoryIsModule || isIndex(path) ? dir || "." : posix.join(dir, name);
}

/** Converts an imported name to a path, which starts with a dot if it is relative to the importer. */
function convertImportToPath(name: string, language: Language | undefined): string {
  if (language?.separator === ".") {
    const dots = name.search(/[^.]|$/);
    return (dots > 0 ? `./${"../".repeat(dots - 1)}` : "") + name.slice(dots).replaceAll(".", "/");
  }
  if (language?.separator === "::") return name.replace(/^((crate|self|super)::)+/, "").replaceAll("::", "/");
  return name.startsWith(".") && getLanguage(name) ? `./${getModulePath(name)}` : name;
}

const isSameLanguage = (a: string, b: string): boolean => getLanguage(a)?.functions === getLanguage(b)?.functions;

export function append<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

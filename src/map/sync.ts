import { setImmediate as yieldToEvents } from "node:timers/promises";
import { computeHash } from "../core/hash.ts";
import { getLanguage, type Language } from "./languages.ts";
import { getFileVersion, listSources, readSource } from "./sources.ts";
import { type CodeMap, type FileSymbols, type Located, listEntries, type SourceFile } from "./types.ts";

const NO_SYMBOLS: FileSymbols = { entries: [], imports: [], variables: "", outline: { words: "", size: 0 } };

/** Increment it when the same source gives other entries. Files are then parsed again, and keep their descriptions. */
const ANALYSIS_VERSION = 2;

interface SyncOptions {
  signal?: AbortSignal;
  /** Files to treat as absent, and never to read. */
  excludes?: (path: string) => boolean;
}

/** Updates `map` from `workspace`, parsing only changed files. Returns `map` itself if nothing changed. */
export async function syncMap(
  map: CodeMap,
  workspace: string,
  { signal, excludes }: SyncOptions = {},
): Promise<CodeMap> {
  const byPath = new Map(map.files.map((file) => [file.path, file]));
  const files: SourceFile[] = [];
  const fresh: SourceFile[] = [];
  for (const path of await listSources(workspace, signal)) {
    const language = getLanguage(path);
    const fileVersion = excludes?.(path) ? undefined : getFileVersion(workspace, path);
    if (!language || !fileVersion) continue;
    const stamp = `${ANALYSIS_VERSION} ${fileVersion}`;
    const cached = byPath.get(path);
    if (cached?.stamp === stamp) {
      files.push(cached);
      byPath.delete(path);
      continue;
    }
    await yieldToEvents(undefined, { signal });
    const file = { ...(await readFile(workspace, path, language, cached)), path, stamp };
    files.push(file);
    fresh.push(file);
  }
  const outdated = [...byPath.values()];
  if (fresh.length === 0 && outdated.length === 0) return map;
  const before = [...map.frozen, ...outdated.flatMap(listEntries)];
  copyDescriptions(before, fresh);
  return { ...map, files, frozen: findUnresolvedEntries(before, fresh) };
}

async function readFile(
  workspace: string,
  path: string,
  language: Language,
  cached: SourceFile | undefined,
): Promise<Omit<SourceFile, "path" | "stamp">> {
  const source = readSource(workspace, path);
  if ("flaw" in source) return { ...NO_SYMBOLS, hash: "", flaw: source.flaw };
  const hash = computeHash([ANALYSIS_VERSION, source.text]);
  if (cached?.hash === hash) return cached;
  const { analyzeSource: analyse } = await import("./parse/parser.ts");
  const { symbols = NO_SYMBOLS, flaw } = await analyse(source.text, language);
  return { ...symbols, hash, flaw };
}

/** Stable across a move. File entries are keyed by path, because their text without definitions is rarely unique. */
const getContentKey = ({ path, entry }: Located): string => (entry.kind === "file" ? `${path}#` : entry.hash);
const getNameKey = ({ path, entry }: Located): string => `${path}#${entry.name}`;

/** Copies the descriptions in `before` to the same code in `fresh`, wherever it has moved. */
function copyDescriptions(before: Located[], fresh: SourceFile[]): void {
  const noted = before.filter(({ entry }) => entry.note !== undefined);
  const notes = new Map(noted.map((located) => [getContentKey(located), located]));
  for (const file of fresh) {
    for (const located of listEntries(file)) located.entry.note ??= notes.get(getContentKey(located))?.entry.note;
    const [fileEntry, ...definitions] = file.entries;
    const origins = new Set(definitions.map((entry) => notes.get(entry.hash)?.path));
    const origin = origins.size === 1 ? notes.get(`${[...origins][0]}#`)?.entry : undefined;
    if (fileEntry && origin?.hash === fileEntry.hash) fileEntry.note ??= origin.note;
  }
}

/** Returns the entries in `before` that are found in `fresh` neither by name nor by content. */
function findUnresolvedEntries(before: Located[], fresh: SourceFile[]): Located[] {
  if (before.length === 0) return [];
  const live = new Set(fresh.flatMap(listEntries).flatMap((located) => [getNameKey(located), located.entry.hash]));
  return before.filter((located) => !live.has(getNameKey(located)) && !live.has(located.entry.hash));
}

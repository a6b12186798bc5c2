import { basename } from "node:path";
import { formatCount, formatList } from "../../core/text.ts";
import type { Hit } from "../search/search.ts";
import type { SharedState } from "../shared-state.ts";
import type { Stage } from "../stages.ts";
import { type CodeMap, type Entry, getDescription, type Located, type SourceFile } from "../types.ts";
import { truncateAtWord } from "../words.ts";

const MAX_DESCRIPTION_CHARS = 100;

const appendDescription = (head: string, description: string): string =>
  description ? `${head}: ${truncateAtWord(description, MAX_DESCRIPTION_CHARS)}` : head;

export const formatLocation = ({ path, entry }: Located): string => `${path}:${entry.line} ${entry.name}`.trimEnd();

export const formatEntry = (located: Located): string =>
  appendDescription(formatLocation(located), getDescription(located.entry));

/** Omits the line number, which is no longer valid. */
export const formatFrozenEntry = ({ path, entry }: Located): string =>
  `${path} ${entry.name}`.trimEnd().concat(" (frozen: no longer resolves)");

export const formatHit = (hit: Hit): string => (hit.frozen ? formatFrozenEntry(hit) : formatEntry(hit));

export const formatOutlineEntry = (entry: Entry): string =>
  appendDescription(`${entry.line}-${entry.endLine} ${entry.name}`, getDescription(entry));

/** Returns the file's description, or else the names of its largest definitions. */
function describeSourceFile({ entries: [fileEntry, ...definitions] }: SourceFile): string {
  const outer = definitions.filter(({ name }) => !name.includes("."));
  const largest = outer.sort((a, b) => b.endLine - b.line - (a.endLine - a.line)).map(({ name }) => name);
  return getDescription(fileEntry) || formatList([...new Set(largest)], 3);
}

export const formatFile = (file: SourceFile): string => appendDescription(file.path, describeSourceFile(file));

export function formatStage({ id, files, note }: Stage): string {
  const leading = files.slice(0, 4).map(({ path }) => (path.startsWith(id) ? path.slice(id.length) : basename(path)));
  const head = `${id} (${formatCount(files.length, "file")}: ${leading.join(", ")}${files.length > 4 ? ", …" : ""})`;
  return note?.summary ? `${head}: ${note.summary}` : head;
}

export function formatSharedState({ name, kind, writes, reads }: SharedState, maxLocations: number): string {
  const formatAccesses = (verb: string, users: Located[]): string[] =>
    users.length > 0 ? [`${verb} ${formatList(users.map(formatLocation), maxLocations)}`] : [];
  return `${name} (${kind}): ${[...formatAccesses("written in", writes), ...formatAccesses("read in", reads)].join("; ")}`;
}

export const formatSkippedFile = ({ path, entries, flaw }: SourceFile): string =>
  `${entries.length > 0 ? "Partly mapped" : "Skipped"} ${path}: it ${flaw}`;

export const listSkippedFiles = ({ files }: CodeMap): string[] =>
  files.filter(({ flaw }) => flaw).map(formatSkippedFile);

/** Replaces control characters, so that workspace text cannot control a terminal or forge lines. */
export const joinPrintableLines = (lines: string[]): string =>
  lines.map((line) => line.replace(/\p{Cc}/gu, "\uFFFD")).join("\n");

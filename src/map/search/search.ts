import { posix } from "node:path";
import { sumBy } from "../../core/sum.ts";
import { append, Graph } from "../graph.ts";
import { isIndex } from "../languages.ts";
import { type CodeMap, type Entry, getUnqualifiedName, isTest, type Located, listEntries } from "../types.ts";
import { countTerms, extractStems } from "../words.ts";
import { bm25, type Document } from "./bm25.ts";
import { type Counts, Query } from "./query.ts";

export interface Hit extends Located {
  frozen: boolean;
}

interface ScoredEntry extends Hit, Document {
  score: number;
}

/** The weight of each signal in a file's score, fitted as docs/map.md describes. A signal is about 1 at its strongest. */
const SIGNAL_WEIGHTS = {
  /** BM25 of the complete file. */
  text: 1.9,
  /** BM25 of its best entry. */
  bestEntry: 1.3,
  /** Grows with the number of entries that match well. */
  matchingEntries: 2.1,
  /** BM25 of the names and summaries of its definitions. */
  outline: 0.6,
  /** BM25 of its path. */
  path: 0.9,
  /** The share of the words in its name that the question contains. */
  fileName: 1.5,
  /** It defines an identifier that the question contains. */
  identifier: 0.7,
  /** The question is the name of one of its definitions; half as strong if that is a member. */
  exactName: 8,
  /** The files with the best entries import it. */
  importedByMatch: 0.6,
};
type Signals = Record<keyof typeof SIGNAL_WEIGHTS, number>;

const NAME_BONUS = 0.2;
const PATH_BONUS = 0.5;
/** A model's description counts less than the source, so that a wrong one cannot outweigh it. */
const NOTE_WEIGHT = 0.7;
/** For tests, and for index files that only re-export. */
const NON_IMPLEMENTATION_FACTOR = 0.5;
const FROZEN_FACTOR = 0.8;
/** The number of best entries that pass `CALLEE_SHARE` of their score to the functions that they call. */
const TOP_CALLER_COUNT = 12;
const CALLEE_SHARE = 0.15;
const TOP_IMPORTER_COUNT = 5;
/** Camel case, snake case, or a capitalized word inside a sentence. */
const IDENTIFIER = /\b(?:\w*[a-z][A-Z]\w*|[A-Z]{2,}[a-z]\w+|\w+_\w+)\b|(?<=\s)[A-Z][a-z]+\b/g;
/** A file's second entry is listed if it reaches this share of the score of its first. */
const SECOND_HIT_THRESHOLD = 0.85;
/** A definition is a more useful hit than the top of its file. */
const FILE_ENTRY_FACTOR = 0.4;

/** Returns the best entry of each of the `maxFiles` best files, best first, followed by their close second entries. */
export function search(map: CodeMap, question: string, maxFiles: number): Hit[] {
  const hitsByFile = computeFileSignals(map, question.trim())
    .map((file) => ({ ...file, score: computeFileScore(file) }))
    .sort(byScore)
    .slice(0, maxFiles)
    .map(({ entries }) => selectHits(entries));
  return [0, 1].flatMap((rank) => hitsByFile.flatMap((hits) => hits[rank] ?? []));
}

const byScore = (left: { score: number }, right: { score: number }): number => right.score - left.score;

const countPathTerms = (path: string): string => countTerms(path.replace(/\.\w+$/, "")).words;

interface MatchingFile {
  path: string;
  /** Best first. */
  entries: ScoredEntry[];
  signals: Signals;
}

function computeFileScore({ path, entries, signals }: MatchingFile): number {
  const score = sumBy(Object.keys(signals) as (keyof Signals)[], (name) => SIGNAL_WEIGHTS[name] * signals[name]);
  return isTest(path) || (entries.length === 1 && isIndex(path)) ? score * NON_IMPLEMENTATION_FACTOR : score;
}

/** Returns the files that match `question` at all. */
function computeFileSignals(map: CodeMap, question: string): MatchingFile[] {
  const query = new Query(question);
  const graph = new Graph(map.files);
  const entriesByPath = new Map<string, ScoredEntry[]>();
  for (const entry of scoreEntries(map, graph, query, question)) append(entriesByPath, entry.path, entry);
  const files = [...entriesByPath].map(([path, entries]) => ({ path, entries, pathTerms: countPathTerms(path) }));

  const outlines = new Map(map.files.map(({ path, outline }) => [path, outline]));
  const textDocuments = files.map(({ entries, pathTerms }) => ({
    ...mergeEntries(entries),
    label: query.count(pathTerms),
  }));
  const pathDocuments = files.map(({ pathTerms }) => ({ size: 1, body: query.count(pathTerms) }));
  const outlineDocuments = files.map(({ path, pathTerms }) => {
    const { size = 0, words = "" } = outlines.get(path) ?? {};
    return { size, body: query.count(words + pathTerms) };
  });
  const textScores = bm25(textDocuments, query, PATH_BONUS);
  const pathScores = bm25(pathDocuments, query, 0);
  const outlineScores = bm25(outlineDocuments, query, 0);
  const identifiers = new Set(question.match(IDENTIFIER));
  const topImports = files.slice(0, TOP_IMPORTER_COUNT).map(({ path }) => graph.getVisiblePaths(path));

  return files.flatMap(({ path, entries }, index) => {
    const bestEntry = entries[0]?.score ?? 0;
    if (bestEntry === 0) return [];
    const namedEntries = entries.filter(({ entry }) => isNamed(entry, question));
    const signals = {
      text: textScores[index] ?? 0,
      bestEntry,
      matchingEntries: Math.log1p(sumBy(entries, ({ score }) => score ** 2)) / 2,
      outline: outlineScores[index] ?? 0,
      path: pathScores[index] ?? 0,
      fileName: computeNameCoverage(path, query),
      identifier: Number(entries.some(({ entry }) => identifiers.has(entry.name))),
      exactName: Math.max(0, ...namedEntries.map(({ entry }) => (entry.name === question ? 1 : 0.5))),
      importedByMatch: sumBy(topImports, (imports) => (imports.has(path) ? 1 / Math.sqrt(imports.size) : 0)),
    };
    return { path, entries, signals };
  });
}

/** An index file goes by the name of its directory. */
function computeNameCoverage(path: string, query: Query): number {
  const stems = extractStems(isIndex(path) ? posix.basename(posix.dirname(path)) : posix.parse(path).name);
  const getMatchWeight = (stem: string): number => Math.max(0, ...query.getSenses(stem).map(({ weight }) => weight));
  return sumBy(stems, getMatchWeight) / (stems.length || 1);
}

const isNamed = (entry: Entry, name: string): boolean =>
  name !== "" && (name === entry.name || name === getUnqualifiedName(entry));

/** Returns every entry of `map`, best first. */
function scoreEntries(map: CodeMap, graph: Graph, query: Query, question: string): ScoredEntry[] {
  const createEntry = ({ path, entry }: Located, frozen: boolean): ScoredEntry => {
    const nameTerms = entry.kind === "file" ? countPathTerms(path) : entry.nameWords;
    const sourceCounts = query.count(entry.kind === "file" ? entry.words + nameTerms : entry.words);
    const body = entry.note ? query.count(countTerms(entry.note).words, NOTE_WEIGHT, sourceCounts) : sourceCounts;
    return { path, entry, frozen, size: entry.size, body, label: query.count(nameTerms), score: 0 };
  };
  const entries = [
    ...map.files.flatMap(listEntries).map((located) => createEntry(located, false)),
    ...map.frozen.map((located) => createEntry(located, true)),
  ];
  const scores = bm25(entries, query, NAME_BONUS);
  entries.forEach((scored, index) => {
    scored.score =
      ((scores[index] ?? 0) + Number(isNamed(scored.entry, question))) * (scored.frozen ? FROZEN_FACTOR : 1);
  });
  addCalleeBonuses(entries, graph);
  return entries.sort(byScore);
}

/** The words of a behaviour are often in the caller or the test, and its implementation in the callee. */
function addCalleeBonuses(entries: ScoredEntry[], graph: Graph): void {
  const matches = entries.filter(({ score, frozen }) => score > 0 && !frozen).sort(byScore);
  const bonuses = new Map<Entry, number>();
  for (const caller of matches.slice(0, TOP_CALLER_COUNT)) {
    const callees = graph.getCallees(caller);
    const bonus = (CALLEE_SHARE * caller.score) / Math.sqrt(callees.length + 3);
    for (const { entry } of callees) bonuses.set(entry, Math.max(bonus, bonuses.get(entry) ?? 0));
  }
  for (const scored of entries) scored.score += bonuses.get(scored.entry) ?? 0;
}

function mergeEntries(entries: ScoredEntry[]): Document {
  const body: Counts = new Map();
  for (const entry of entries) {
    for (const [stem, count] of entry.body ?? []) body.set(stem, (body.get(stem) ?? 0) + count);
  }
  return { size: sumBy(entries, ({ size }) => size), body };
}

function selectHits(entries: ScoredEntry[]): Hit[] {
  const best = entries
    .map(({ path, entry, frozen, score }) => ({
      hit: { path, entry, frozen },
      score: entry.kind === "file" ? score * FILE_ENTRY_FACTOR : score,
    }))
    .sort(byScore)
    .slice(0, 2);
  const minScore = SECOND_HIT_THRESHOLD * (best[0]?.score ?? 0);
  return best.filter(({ score }, rank) => rank === 0 || score > minScore).map(({ hit }) => hit);
}

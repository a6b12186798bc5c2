import { sum, sumBy } from "../../core/sum.ts";
import type { Counts, Query } from "./query.ts";

/** A text to rank. A stem in its label, which is a name or a path, earns a bonus. */
export interface Document {
  size: number;
  body?: Counts;
  label?: Counts;
}

const SATURATION = 2;
const LENGTH_PENALTY = 0.8;
/** The weight of a term's matches other than its best. */
const OTHER_SENSES = 0.3;
/** Caps the inverse document frequency of a synonym, relative to that of the query's own word. */
const MAX_SYNONYM_IDF_RATIO = 1.3;
/** The exponent of the number of terms matched: several weak matches beat one strong one. */
const COVERAGE = 0.3;

/** Okapi BM25 over the best sense of each term, scaled so that the best document scores 1. */
export function bm25(documents: Document[], query: Query, labelBonus: number): number[] {
  const meanSize = sumBy(documents, ({ size }) => size) / documents.length || 1;
  const getIdf = createIdfFunction(documents);
  const scores = documents.map(({ size, body, label }) => {
    if (!body && !label) return 0;
    const damping = SATURATION * (1 - LENGTH_PENALTY + (LENGTH_PENALTY * size) / meanSize);
    const terms = new Map<number, number>();
    for (const stem of new Set([...(body?.keys() ?? []), ...(label?.keys() ?? [])])) {
      const count = body?.get(stem) ?? 0;
      const presence = count / (count + damping) + (label?.has(stem) ? labelBonus : 0);
      for (const { term, weight } of query.getSenses(stem)) {
        const score =
          weight * presence * Math.min(getIdf(stem), MAX_SYNONYM_IDF_RATIO * getIdf(query.terms[term] ?? stem));
        const other = terms.get(term) ?? 0;
        terms.set(term, Math.max(score, other) + OTHER_SENSES * Math.min(score, other));
      }
    }
    return sum(terms.values()) * terms.size ** COVERAGE;
  });
  const best = scores.reduce((max, score) => Math.max(max, score), Number.MIN_VALUE);
  return scores.map((score) => score / best);
}

function createIdfFunction(documents: Document[]): (stem: string) => number {
  const documentCounts: Counts = new Map();
  for (const { body } of documents)
    for (const stem of body?.keys() ?? []) documentCounts.set(stem, (documentCounts.get(stem) ?? 0) + 1);
  return (stem) => Math.log((documents.length + 1) / ((documentCounts.get(stem) ?? 1) + 0.5));
}

import { extractStems, WORD } from "../words.ts";
import { FILLERS, getSynonyms } from "./vocabulary.ts";

const MAX_TERMS = 40;
const MIN_PREFIX = 4;
/** Match weights, relative to 1 for the word itself. */
const SYNONYM = 0.6;
const ABBREVIATION = 0.4;
const LONGER_WORD = 0.5;
const FILLER = 0.5;

/** The query term that a stem matches, and the weight of the match. */
export interface Sense {
  term: number;
  weight: number;
}

/** How often each stem occurs. */
export type Counts = Map<string, number>;

/** The words of a question as numbered terms, each of which several stems can match. */
export class Query {
  readonly terms: string[];
  readonly #senses = new Map<string, Sense[]>();
  readonly #pattern: RegExp;

  constructor(question: string) {
    this.terms = [...new Set(extractStems(question))].slice(0, MAX_TERMS);
    this.terms.forEach((stem, term) => {
      for (const synonym of getSynonyms(stem)) this.#accept(synonym, term, SYNONYM);
      for (let end = MIN_PREFIX; end < stem.length; end++) this.#accept(stem.slice(0, end), term, ABBREVIATION);
      this.#accept(stem, term, 1);
    });
    this.#acceptCompounds(question.toLowerCase().match(WORD) ?? []);
    const longer = this.terms.filter((stem) => stem.length >= MIN_PREFIX).map((stem) => `${stem}[^:]+`);
    this.#pattern = new RegExp(` (${[...this.#senses.keys(), ...longer].join("|")}):(\\d+)`, "g");
  }

  /** Adds the matching stems in `words`, a result of `countTerms`, to `counts`. Returns undefined if there are none. */
  count(words: string, weight = 1, counts?: Counts): Counts | undefined {
    for (let match = this.#pattern.exec(words); match; match = this.#pattern.exec(words)) {
      const [, stem = "", count] = match;
      counts ??= new Map();
      counts.set(stem, (counts.get(stem) ?? 0) + weight * Number(count));
    }
    return counts;
  }

  getSenses(stem: string): Sense[] {
    if (!this.#senses.has(stem)) {
      this.terms.forEach((prefix, term) => {
        if (prefix.length >= MIN_PREFIX && stem.startsWith(prefix)) this.#accept(stem, term, LONGER_WORD);
      });
    }
    return this.#senses.get(stem) ?? [];
  }

  /** "time out" is also `timeout`. */
  #acceptCompounds(words: string[]): void {
    for (let index = 1; index < Math.min(words.length, 4 * MAX_TERMS); index++) {
      const pair = words.slice(index - 1, index + 1);
      const terms = extractStems(pair.join(" ")).map((stem) => this.terms.indexOf(stem));
      for (const joined of extractStems(pair.join(""))) {
        for (const term of terms.filter((index) => index >= 0)) this.#accept(joined, term, 1);
      }
    }
  }

  #accept(stem: string, term: number, fit: number): void {
    const weight = fit * (FILLERS.has(this.terms[term] ?? "") ? FILLER : 1);
    this.#senses.set(stem, [...(this.#senses.get(stem) ?? []), { term, weight }]);
  }
}

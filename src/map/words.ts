import { stemmer } from "stemmer";
import { truncateToLine } from "../core/text.ts";

const STOP_WORDS = new Set(
  `a about after all also am an and any are as at be because been before being but by can could did do does doing done
  each for from had has have how i if in into is it its me my of on one or our own should so some such than that the
  their them then there these they this those to us was we were what when where whether which while who why will with
  would you your const def elif else fn func impl let mut nil none null pub self var`.split(/\s+/),
);

/** Irregular forms that the stemmer does not handle. Questions often use the passive voice. */
const IRREGULAR = new Map(
  `begun:begin broken:break built:build caught:catch children:child chosen:choose drawn:draw found:find frozen:freeze
  given:give held:hold hidden:hide indices:index kept:keep lost:lose made:make paid:pay ran:run rewritten:rewrite
  sent:send shown:show sold:sell spent:spend taken:take thrown:throw told:tell understood:understand undone:undo
  written:write wrote:write`
    .split(/\s+/)
    .map((pair) => pair.split(":") as [string, string]),
);

const PART = /\p{Lu}+s?(?!\p{Ll})\p{N}*|\p{Lu}?\p{Ll}+\p{N}*|[\p{Lo}\p{N}]+/gu;
export const WORD = /[\p{L}\p{N}_$]+/gu;

const MAX_WORD_LENGTH = 80;
const MAX_CACHED = 200_000;
const cache = new Map<string, string[]>();

/** `parseHTTPHeaders` gives `pars`, `http` and `header`. */
function getWordStems(word: string): string[] {
  let stems = cache.get(word);
  if (stems) return stems;
  const parts = word.length > MAX_WORD_LENGTH ? [] : (word.match(PART) ?? []).map((part) => part.toLowerCase());
  stems = parts.filter((part) => part.length > 1 && !STOP_WORDS.has(part)).map(stem);
  if (cache.size >= MAX_CACHED) cache.clear();
  cache.set(word, stems);
  return stems;
}

/** Normalizes British spellings to the American ones that most code uses, then stems. */
function stem(word: string): string {
  const american = word.replace(/(?<=\w{3})is(e[drs]?|ing|ations?)$/, "iz$1").replace(/(?<=\w{3})our(s|ed)?$/, "or$1");
  return stemmer(IRREGULAR.get(word) ?? american);
}

export const extractStems = (text: string): string[] => (text.match(WORD) ?? []).flatMap(getWordStems);

/** Returns the stems of `text` as a compact, searchable string of ` stem:count`, and their total count. */
export function countTerms(text: string): { words: string; size: number } {
  const counts = new Map<string, number>();
  let size = 0;
  for (const word of text.match(WORD) ?? []) {
    for (const term of getWordStems(word)) {
      counts.set(term, (counts.get(term) ?? 0) + 1);
      size++;
    }
  }
  const parts: string[] = [];
  for (const [term, count] of counts) parts.push(` ${term}:${count}`);
  return { words: parts.join(""), size };
}

/** Truncates to one line at a word boundary, because half of a secret would escape redaction. */
export const truncateAtWord = (text: string, maxChars: number): string =>
  truncateToLine(text, maxChars).replace(/(?<!\S)\S*…$/, "…");

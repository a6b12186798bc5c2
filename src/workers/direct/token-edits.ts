// A model that rewrites a line often changes too much. Its probabilities for each token of the original line also
// suggest edits of a single token, and those cost no further request.
import type { ScoredToken } from "../../core/model.ts";

const WORD = /[\p{L}_$][\p{L}\p{N}_$]*/gu;
const OPERATOR = /^\s*[-+*/%<>=!&|^~]+$/;
const NEGATION = /^ ?(?:not|!)$/;
/** A name that the file does not contain needs this probability. */
const MIN_NEW_WORD_PROBABILITY = 0.05;

export interface TokenEdit {
  line: string;
  probability: number;
}

/** Replacing a token with one of the same shape is likely to leave the rest of the line valid. */
const getShape = (token: string): string =>
  OPERATOR.test(token) ? "operator" : token.replace(WORD, "a").replace(/\d+/g, "0");

/** Returns the lines that differ from `tokens` in one token, for each alternative of at least `minProbability`. */
export function listTokenEdits(tokens: ScoredToken[], fileText: string, minProbability: number): TokenEdit[] {
  const knownWords = new Set(fileText.match(WORD));
  const texts = tokens.map(({ text }) => text);
  return tokens.flatMap(({ text, alternatives }, index) => {
    const before = texts.slice(0, index).join("");
    const after = texts.slice(index + 1).join("");
    return alternatives.flatMap(({ text: alternative, probability }) => {
      if (!text.trim() || alternative === text || probability < minProbability) return [];
      const edited = [
        getShape(alternative) === getShape(text) && before + alternative + after,
        alternative.trim() === texts[index + 1]?.trim() && before + alternative + texts.slice(index + 2).join(""),
        NEGATION.test(alternative) &&
          before + alternative + (alternative.endsWith("!") ? text.trimStart() : text) + after,
        alternative.endsWith("\n") && before + alternative,
      ];
      return edited
        .flatMap((line) => (line ? line.trimEnd() : []))
        .filter(
          (line) =>
            probability >= MIN_NEW_WORD_PROBABILITY ||
            (line.match(WORD) ?? []).every((word) => knownWords.has(word) || word.length <= 3),
        )
        .map((line) => ({ line, probability }));
    });
  });
}

/** Returns a [word, count] pair for each distinct word of `text`, most frequent first, then in alphabetical order. */
export function countWords(text) {
  const words = text.toLowerCase().match(/[a-z]+/g) ?? [];
  const distinctWords = words.filter((word, index) => words.indexOf(word) === index);
  const counts = distinctWords.map((word) => [word, words.filter((other) => other === word).length]);
  return counts.sort((left, right) => right[1] - left[1] || left[0].localeCompare(right[0]));
}

/** One line as it appears in `old_string` and in the file. */
export interface LinePair {
  quoted: string;
  actual: string;
}

const getIndent = (line: string): string => /^[ \t]*/.exec(line)?.[0] ?? "";

/** Converts `newText` to the indentation of `file`. Returns undefined if `pairs` differ in nesting. */
export function reindent(newText: string, pairs: LinePair[], file: string): string | undefined {
  const [first, ...others] = pairs as [LinePair, ...LinePair[]];
  const levels = new Map(others.map(({ quoted, actual }) => [getIndent(quoted), getIndent(actual)]));
  if (others.some(({ quoted, actual }) => levels.get(getIndent(quoted)) !== getIndent(actual))) return undefined;
  // `old_string` often omits the indentation of its first line, so that line has the lowest priority.
  const startsAtWord = getIndent(first.quoted) === "" && others.some(({ quoted, actual }) => quoted === actual);
  if (!levels.has(getIndent(first.quoted)) && !startsAtWord)
    levels.set(getIndent(first.quoted), getIndent(first.actual));
  const convert = createIndentConverter(levels, newText, file);
  const originalLines = new Map(others.map(({ quoted, actual }) => [quoted, actual]));
  const lines = newText.split("\n");
  const firstLineIndex = lines.findIndex((line) => line.trim() !== "");
  const reindentedLines = lines.map((line, index) => {
    if (line.trim() === "") return line;
    if (index === firstLineIndex && line === first.quoted) return first.actual;
    const indent = getIndent(line);
    if (index === firstLineIndex && indent === getIndent(first.quoted))
      return getIndent(first.actual) + line.slice(indent.length);
    return originalLines.get(line) ?? convert(indent) + line.slice(indent.length);
  });
  return reindentedLines.join("\n");
}

/** An indentation that is not in `levels` is extrapolated from the nearest level. */
function createIndentConverter(levels: Map<string, string>, newText: string, file: string): (indent: string) => string {
  const sortedLevels = [...levels].sort(([a], [b]) => a.length - b.length);
  const [shallow, deep] = [sortedLevels[0], sortedLevels.at(-1)] as [[string, string], [string, string]];
  const newTextUnit = detectIndentUnit(newText);
  const fileUnit = detectIndentUnit(file) ?? newTextUnit ?? " ";
  const quotedSpread = deep[0].length - shallow[0].length;
  const scale =
    quotedSpread > 0
      ? (deep[1].length - shallow[1].length) / quotedSpread
      : fileUnit.length / (newTextUnit ?? fileUnit).length;
  const character = deep[1][0] ?? fileUnit.charAt(0);
  return (indent) => {
    const [quoted, actual] = sortedLevels.findLast(([level]) => level.length <= indent.length) ?? shallow;
    const extra = Math.round((indent.length - quoted.length) * scale);
    return extra >= 0 ? actual + character.repeat(extra) : actual.slice(0, extra);
  };
}

/** Returns the most frequent indentation increment in `text`. */
function detectIndentUnit(text: string): string | undefined {
  const counts = new Map<string, number>();
  let previous: string | undefined;
  for (const [indent] of text.matchAll(/^[ \t]*(?=[^\s*])/gm)) {
    const step = indent.slice(previous?.length ?? indent.length);
    if (step) counts.set(step, (counts.get(step) ?? 0) + 1);
    previous = indent;
  }
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0];
}

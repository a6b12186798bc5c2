import { fstatSync } from "node:fs";
import { escapeControls, escapePatchControls, printError } from "../safe-text.ts";
import { type Colorizer, type Colors, openTerminalWriter, type TerminalWriter } from "./writer.ts";

function getLineColorizer(line: string, colors: Colors): Colorizer {
  if (line.startsWith("@@")) return colors.cyan;
  if (line.startsWith("+")) return colors.green;
  return line.startsWith("-") ? colors.red : String;
}

/** Prints `patch` in colour to a terminal, and unchanged to a file. A pipe may lead to a terminal, so it gets escapes. */
export async function showPatch(patch: string): Promise<void> {
  if (patch === "") return printError("No changes.");
  const writer = await openTerminalWriter();
  if (process.stdout.isTTY) return void (await writer.writeAll(formatPatch(patch, writer)));
  const shown = fstatSync(process.stdout.fd).isFile() ? patch : escapePatchControls(patch);
  process.stdout.write(shown);
  if (shown !== patch) printError('Control characters are escaped. For an exact patch: "pawl diff > FILE".');
}

/** Colours and wraps `patch`. A continuation row starts with an arrow. */
export function* formatPatch(patch: string, writer: TerminalWriter): Generator<string> {
  const { colors } = writer;
  let inHeader = true;
  for (const line of patch.replace(/\n$/, "").split(/\r?\n/)) {
    if (line.startsWith("diff ") || line.startsWith("@@")) inHeader = line.startsWith("diff ");
    const colorize = inHeader ? colors.bold : getLineColorizer(line, colors);
    yield* writer
      .wrapLine(escapeControls(line), 2)
      .map((row, index) => (index > 0 ? colors.dim("↪ ") : "") + colorize(row));
  }
}

/** Returns the lines of one file's `patch`, without the two header lines. */
const getHunkLines = (patch: string): string[] => patch.trimEnd().split("\n").slice(2);

/** Formats as "+3 -1". */
export function formatDiffStat(patch: string, colors: Colors): string {
  const lines = getHunkLines(patch);
  const formatLineCount = (sign: string): string => sign + lines.filter((line) => line.startsWith(sign)).length;
  return `${colors.green(formatLineCount("+"))} ${colors.red(formatLineCount("-"))}`;
}

/** Formats the first `maxLines` of an edit, to be shown under its call. */
export function formatDiffExcerpt(patch: string, maxLines: number, writer: TerminalWriter): string[] {
  const { colors } = writer;
  const lines = getHunkLines(patch).filter(
    (line, index) => !(index === 0 && line.startsWith("@@")) && line[0] !== "\\",
  );
  const shown = lines.slice(0, maxLines).map((line) => getLineColorizer(line, colors)(line.slice(0, 400)));
  const ellipsis = lines.length > maxLines ? [colors.dim(`… ${lines.length - maxLines} more`)] : [];
  return [...shown, ...ellipsis].map((line) => writer.truncateLine(`    ${colors.dim("│")} ${line}`));
}

import { truncateMiddle } from "../../core/text.ts";
import { Graph } from "../graph.ts";
import { readSource } from "../sources.ts";
import { computeStages, type Stage, TESTS } from "../stages.ts";
import { type CodeMap, type Entry, isTest, type SourceFile, type StageNote } from "../types.ts";
import { formatFile, formatStage } from "../views/lines.ts";
import { type Describer, parseNumberedLines, validateDescription } from "./describer.ts";

const BATCH_SIZE = 10;
/** A shorter definition is described well enough by its name. */
const MIN_LINES = 3;
const MAX_OVERVIEW_CHARS = 500;

/** Returns the entries of a file that still need a description. Moved code already has its old one. */
export function listUndescribedEntries({ path, entries: [fileEntry, ...definitions] }: SourceFile): Entry[] {
  if (!fileEntry || isTest(path)) return [];
  const describable = definitions.filter(({ line, endLine }) => endLine - line + 1 >= MIN_LINES);
  const pending = describable.filter(({ note }) => note === undefined);
  const isNew = describable.length === 0 && fileEntry.note === undefined && fileEntry.size > 0;
  return pending.length > 0 || isNew ? [fileEntry, ...pending] : [];
}

/** Clears the markers of failed descriptions, so that another model is asked again. */
export function clearFailedDescriptions(map: CodeMap): void {
  for (const entry of map.files.flatMap(({ entries }) => entries)) entry.note ||= undefined;
  if (!map.overview) map.stageNotes = [];
}

/** Sets `note` on the new and changed entries of `file`. */
export async function describeFile(file: SourceFile, workspace: string, describer: Describer): Promise<void> {
  const source = readSource(workspace, file.path);
  if ("flaw" in source) return;
  const lines = source.text.split("\n");
  const pending = listUndescribedEntries(file);
  for (let start = 0; start < pending.length; start += BATCH_SIZE) {
    const batch = pending.slice(start, start + BATCH_SIZE);
    const codes = batch.map((entry) => describer.redact(getEntrySource(entry, file, lines)).replace(/\n\s+/g, "\n"));
    const notes = await describer.ask(
      batch.length,
      (maxChars) => buildEntriesPrompt(file.path, codes, maxChars),
      (reply) => parseDescriptions(reply, codes),
    );
    batch.forEach((entry, index) => {
      entry.note = notes.find((note) => note.index === index)?.text ?? "";
    });
  }
}

function getEntrySource(entry: Entry, file: SourceFile, lines: string[]): string {
  const code = lines.slice(entry.line - 1, entry.endLine);
  const head = entry.kind === "file" ? `The whole file: ${file.entries.map(({ name }) => name).join(" ")}` : entry.name;
  return [head, entry.doc, ...code].join("\n");
}

const buildEntriesPrompt = (path: string, codes: string[], maxChars: number): string =>
  [
    `Parts of ${path}:`,
    ...codes.map(
      (code, index) => `[${index + 1}] ${truncateMiddle(code, Math.max(60, Math.floor(maxChars / codes.length)))}`,
    ),
    `For each of the ${codes.length} parts, write one line: its number, a colon, and one short sentence on what it does for the program's user, in everyday words.`,
  ].join("\n\n");

/** Discards a sentence that is repeated for several entries. */
function parseDescriptions(reply: string, codes: string[]): { index: number; text: string }[] {
  const lines = parseNumberedLines(reply, codes.length);
  const texts = codes.map((code, index) => validateDescription(lines.get(index + 1) ?? "", code));
  return texts.flatMap((text, index) =>
    text && texts.indexOf(text) === texts.lastIndexOf(text) ? [{ index, text }] : [],
  );
}

/** Summarizes the stages that contain a path in `changed`, orders all stages by execution, and writes the overview. */
export async function describeStages(map: CodeMap, changed: Set<string>, describer: Describer): Promise<CodeMap> {
  const stages = computeStages(new Graph(map.files), map.stageNotes).filter(({ id }) => id !== TESTS);
  const isFirst = map.stageNotes.length === 0;
  const pendingStages = stages.filter(({ files }) => isFirst || files.some(({ path }) => changed.has(path)));
  if (pendingStages.length === 0) return map;
  for (const stage of pendingStages) stage.note = await summarizeStage(stage, describer);
  const lines = stages.map((stage, index) => `[${index + 1}] ${describer.redact(formatStage(stage))}`);
  let order = stages;
  const [overview = ""] = await describer.ask(
    3,
    (maxChars) => buildOverviewPrompt(lines, maxChars),
    (reply) => {
      const text = validateDescription(
        reply.match(/overview\**:(.+)/i)?.[1] ?? "",
        lines.join(" "),
        MAX_OVERVIEW_CHARS,
      );
      if (text) order = reorderStages(stages, reply);
      return text ? [text] : [];
    },
  );
  return {
    ...map,
    overview,
    stageNotes: order.map((stage) => createStageNote(stage, stage.note?.summary ?? "", stage.note?.files)),
  };
}

const createStageNote = ({ files }: Stage, summary: string, shownBefore: string[] = []): StageNote => ({
  files: [...new Set([...shownBefore, ...files.map(({ path }) => path)])],
  summary,
});

async function summarizeStage(stage: Stage, describer: Describer): Promise<StageNote> {
  const files = describer.redact(stage.files.map(formatFile).join("\n"));
  const [summary = ""] = await describer.ask(
    1,
    (maxChars) =>
      `These files form one stage of a program:\n\n${truncateMiddle(files, maxChars)}\n\nSay in one sentence what the stage does.`,
    (reply) => [validateDescription(reply, files)].filter(Boolean),
  );
  return createStageNote(stage, summary);
}

const buildOverviewPrompt = (lines: string[], maxChars: number): string =>
  [
    "The stages of a program:",
    lines.map((line) => line.slice(0, maxChars / lines.length)).join("\n"),
    "Answer in two lines.\nOverview: two sentences on what the program does\nOrder: every stage's number, in order of execution",
  ].join("\n\n");

/** Returns the model's order if `reply` lists every stage exactly once, and otherwise `stages`. */
function reorderStages(stages: Stage[], reply: string): Stage[] {
  const numbers = reply.match(/order\**:(.+)/i)?.[1]?.match(/\d+/g) ?? [];
  const order = numbers.flatMap((number) => stages[Number(number) - 1] ?? []);
  return order.length === stages.length && new Set(order).size === stages.length ? order : stages;
}

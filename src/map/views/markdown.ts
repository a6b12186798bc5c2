import { formatCount } from "../../core/text.ts";
import { Graph } from "../graph.ts";
import { listSharedState } from "../shared-state.ts";
import { computeStages, type Stage } from "../stages.ts";
import { type CodeMap, listEntries } from "../types.ts";
import {
  formatEntry,
  formatFile,
  formatFrozenEntry,
  formatSharedState,
  formatStage,
  joinPrintableLines,
  listSkippedFiles,
} from "./lines.ts";

/** Escapes Markdown syntax, except underscores inside a word, which are literal. */
const escapeMarkdown = (text: string): string =>
  text.replace(/[\\`*[\]<>&|~]|\b_+|_+\b|^[#+-]/g, (mark) => mark.replace(/./g, "\\$&"));

const formatBullet = (text: string): string => `- ${escapeMarkdown(text)}`;

const formatSection = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? [`## ${title}`, "", ...lines, ""] : [];

/** Renders the complete map as one Markdown page. */
export function renderMarkdown(map: CodeMap): string {
  const graph = new Graph(map.files);
  const stages = computeStages(graph, map.stageNotes);
  return joinPrintableLines([
    "# Code map",
    "",
    escapeMarkdown(
      map.overview ||
        `${formatCount(graph.files.length, "file")} in ${formatCount(stages.length, "stage")}, callers first.`,
    ),
    "",
    ...formatSection(
      "Overview",
      stages.map((stage, index) => `${index + 1}. ${escapeMarkdown(formatStage(stage))}`),
    ),
    ...stages.flatMap((stage, index) =>
      formatSection(`Stage ${index + 1}: ${escapeMarkdown(stage.id)}`, renderStageSection(stage)),
    ),
    ...formatSection(
      "State register",
      listSharedState(graph).map((state) => formatBullet(formatSharedState(state, Infinity))),
    ),
    ...formatSection("Frozen", map.frozen.map(formatFrozenEntry).map(formatBullet)),
    ...formatSection("Not mapped in full", listSkippedFiles(map).map(formatBullet)),
  ]);
}

function renderStageSection({ files, uses }: Stage): string[] {
  const outlines = files.flatMap((file) => [
    formatBullet(formatFile(file)),
    ...listEntries(file)
      .slice(1)
      .map((located) => `  ${formatBullet(formatEntry(located))}`),
  ]);
  return uses.length > 0 ? [`Uses ${escapeMarkdown(uses.join(", "))}.`, "", ...outlines] : outlines;
}

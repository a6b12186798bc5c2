import { formatCount, formatList, formatSuggestion } from "../../core/text.ts";
import { Graph } from "../graph.ts";
import { listSharedState } from "../shared-state.ts";
import { computeStages } from "../stages.ts";
import {
  type CodeMap,
  getDescription,
  getUnqualifiedName,
  isTest,
  type Located,
  listEntries,
  type SourceFile,
} from "../types.ts";
import {
  formatEntry,
  formatFile,
  formatFrozenEntry,
  formatLocation,
  formatOutlineEntry,
  formatSharedState,
  formatSkippedFile,
  formatStage,
  listSkippedFiles,
} from "./lines.ts";

const STATE = "state";
const SKIPPED = "skipped";
const MAX_LOCATIONS = 4;
const MAX_LISTED_NAMES = 8;

export type Level = { lines: string[] } | { error: string };

/** Renders one level of the map: the overview, a stage, a file, a definition, a variable, or all shared state. */
export function renderLevel(map: CodeMap, requested = ""): Level {
  const target = requested.trim().replace(/^\.\/(?=.)/, "");
  const graph = new Graph(map.files);
  if (target === "") return { lines: renderOverview(map, graph) };
  if (target === STATE)
    return { lines: listSharedState(graph).map((state) => formatSharedState(state, MAX_LOCATIONS)) };
  if (target === SKIPPED) return { lines: listSkippedFiles(map) };
  const file = map.files.find(({ path }) => path === target);
  if (file) return { lines: renderOutline(map, file, graph) };
  const frozen = map.frozen.filter((located) => located.path === target || matchesTarget(target, located));
  const lines = [
    ...renderStage(map, target, graph),
    ...renderDefinitions(target, graph),
    ...frozen.map(formatFrozenEntry),
  ];
  if (lines.length > 0) return { lines };
  const paths = map.files.map(({ path }) => path);
  return { error: `The map has no stage, file or name "${target}".${formatSuggestion(target, paths)}` };
}

function renderOverview(map: CodeMap, graph: Graph): string[] {
  const stages = computeStages(graph, map.stageNotes);
  const skippedCount = listSkippedFiles(map).length;
  return [
    ...(map.overview ? [map.overview] : []),
    `${formatCount(graph.files.length, "file")} in ${formatCount(stages.length, "stage")}, callers first:`,
    ...stages.map(formatStage),
    `${STATE}: where shared state is written and read`,
    ...(skippedCount > 0 ? [`${SKIPPED}: ${formatCount(skippedCount, "file")} not mapped in full`] : []),
  ];
}

/** Renders the stage or directory `target`. */
function renderStage(map: CodeMap, target: string, graph: Graph): string[] {
  const directory = target.replace(/\/?$/, "/");
  const match = computeStages(graph, map.stageNotes).find(({ id }) => id === target || id === directory);
  if (!match) return graph.files.filter(({ path }) => path.startsWith(directory)).map(formatFile);
  const uses = match.uses.length > 0 ? [`Uses: ${formatList(match.uses, MAX_LISTED_NAMES)}`] : [];
  return [...(match.note?.summary ? [match.note.summary] : []), ...uses, ...match.files.map(formatFile)];
}

function renderOutline(map: CodeMap, file: SourceFile, graph: Graph): string[] {
  const [fileEntry, ...entries] = file.entries;
  const users = graph.files.filter(({ path }) => graph.getVisiblePaths(path).has(file.path)).map(({ path }) => path);
  return [
    file.flaw ? formatSkippedFile(file) : `${file.path} ${getDescription(fileEntry)}`.trimEnd(),
    ...formatLabelledList("Used by", users),
    ...entries.map(formatOutlineEntry),
    ...map.frozen.filter(({ path, entry }) => path === file.path && entry.name).map(formatFrozenEntry),
  ];
}

/** Whether `target` is the entry's name, or its `path#name`. */
function matchesTarget(target: string, { path, entry }: Located): boolean {
  const name = target.startsWith(`${path}#`) ? target.slice(path.length + 1) : target;
  return name !== "" && (name === entry.name || name === getUnqualifiedName(entry));
}

function renderDefinitions(target: string, graph: Graph): string[] {
  const all = graph.files.flatMap(listEntries);
  const [, path, line] = target.match(/^(.+):(\d+)(?: .*)?$/) ?? [];
  const around = all.filter(
    (at) => at.path === path && at.entry.line <= Number(line) && Number(line) <= at.entry.endLine,
  );
  const matches = around.length > 0 ? around.slice(-1) : all.filter((located) => matchesTarget(target, located));
  const [only] = matches;
  const register = listSharedState(graph);
  if (!only || matches.length > 1) {
    const states = register.filter(({ name }) => name === target || name.endsWith(`.${target}`));
    return [...matches.map(formatEntry), ...states.map((state) => formatSharedState(state, Infinity))];
  }
  const touched = (access: "writes" | "reads"): string[] =>
    register.filter((state) => state[access].some(({ entry }) => entry === only.entry)).map(({ name }) => name);
  const callers = graph.getCallers(only).sort((a, b) => Number(isTest(a.path)) - Number(isTest(b.path)));
  return [
    formatEntry(only),
    ...formatLabelledList("Called by", callers.map(formatLocation)),
    ...formatLabelledList("Calls", graph.getCallees(only).map(formatLocation)),
    ...formatLabelledList("Writes", touched("writes")),
    ...formatLabelledList("Reads", touched("reads")),
  ];
}

const formatLabelledList = (label: string, names: string[]): string[] =>
  names.length > 0 ? [`${label}: ${formatList(names, MAX_LISTED_NAMES)}`] : [];

import { posix } from "node:path";
import { sum } from "../core/sum.ts";
import { append, type Graph } from "./graph.ts";
import { isTest, listEntries, type SourceFile, type StageNote } from "./types.ts";

export interface Stage {
  /** The directory, or the most connected file if a directory is split into several stages. */
  id: string;
  /** The most connected is first. */
  files: SourceFile[];
  /** The ids of the stages that it depends on most. */
  uses: string[];
  note?: StageNote;
}

export const TESTS = "tests";
const MAX_STAGES = 24;
const SPLIT_ABOVE = 30;
const FILES_PER_STAGE = 12;
const MIN_FILES = 3;

/** Weighted edges between paths. */
type Links = Map<string, Map<string, number>>;
type Group = SourceFile[];

/** Groups files by directory and call graph, and orders callers before callees. */
export function computeStages(graph: Graph, notes: StageNote[]): Stage[] {
  const sources = graph.files.filter((file) => !isTest(file.path));
  const { directed, mutual } = computeLinks(graph, sources);
  const degrees = new Map(sources.map(({ path }) => [path, sum(mutual.get(path)?.values() ?? [])]));
  const byDegree = [...sources].sort((a, b) => (degrees.get(b.path) ?? 0) - (degrees.get(a.path) ?? 0));
  const directories = groupByDirectory(byDegree);
  const stages = [...directories].flatMap(([directory, files]) => {
    const groups = splitGroup(files, mutual, Math.floor((MAX_STAGES * files.length) / sources.length));
    const getStageId = ([lead]: Group): string => (groups.length > 1 && lead ? `${lead.path} group` : `${directory}/`);
    return groups.map(
      (group): Stage => ({ id: getStageId(group), files: group, uses: [], note: findStageNote(group, notes) }),
    );
  });
  const ordered = orderByFlow(stages, directed);
  if (ordered.every(({ note }) => note)) {
    ordered.sort((a, b) => notes.indexOf(a.note as StageNote) - notes.indexOf(b.note as StageNote));
  }
  const tests = graph.files.filter((file) => isTest(file.path));
  return tests.length > 0 ? [...ordered, { id: TESTS, files: tests, uses: [] }] : ordered;
}

function addWeight<Key>(weights: Map<Key, number>, key: Key, weight: number): void {
  weights.set(key, (weights.get(key) ?? 0) + weight);
}

const sortByWeight = <Key>(weights: Map<Key, number>): Key[] =>
  [...weights].sort((a, b) => b[1] - a[1]).map(([key]) => key);

function computeLinks(graph: Graph, files: SourceFile[]): { directed: Links; mutual: Links } {
  const directed: Links = new Map(files.map(({ path }) => [path, new Map()]));
  const mutual: Links = new Map(files.map(({ path }) => [path, new Map()]));
  for (const file of files) {
    const counts = new Map([...graph.getVisiblePaths(file.path)].map((path) => [path, 1]));
    for (const { path } of listEntries(file).flatMap((caller) => graph.getCallees(caller))) addWeight(counts, path, 1);
    for (const [path, count] of counts) {
      if (path === file.path || !directed.has(path)) continue;
      directed.get(file.path)?.set(path, Math.sqrt(count));
      addWeight(mutual.get(file.path) ?? new Map(), path, Math.sqrt(count));
      addWeight(mutual.get(path) ?? new Map(), file.path, Math.sqrt(count));
    }
  }
  return { directed, mutual };
}

/** Groups files by directory, merging the smallest into their parents until at most `MAX_STAGES` remain. */
function groupByDirectory(files: SourceFile[]): Map<string, Group> {
  const directories = new Map<string, Group>();
  for (const file of files) append(directories, posix.dirname(file.path), file);
  while (directories.size > MAX_STAGES) {
    const parents = new Set([...directories.keys()].map(posix.dirname));
    const leaves = [...directories].filter(([directory]) => !parents.has(directory));
    leaves.sort(([, a], [, b]) => a.length - b.length);
    // Merging half of the excess per round keeps the number of rounds logarithmic.
    for (const [directory, members] of leaves.slice(0, Math.ceil((directories.size - MAX_STAGES) / 2))) {
      directories.delete(directory);
      for (const file of members) append(directories, posix.dirname(directory), file);
    }
  }
  return directories;
}

/** Splits a large directory around its most connected files. Every other file joins the most closely linked group. */
function splitGroup(files: Group, mutual: Links, share: number): Group[] {
  const count = Math.min(share, Math.floor(files.length / FILES_PER_STAGE));
  if (files.length <= SPLIT_ABOVE || count < 2) return [files];
  const groups = files.slice(0, count).map((lead) => [lead]);
  const groupsByPath = new Map(groups.map((group) => [group[0]?.path, group]));
  const [first = []] = groups;
  for (const file of files.slice(count)) {
    const affinities = new Map<Group, number>();
    for (const [path, weight] of mutual.get(file.path) ?? []) {
      const group = groupsByPath.get(path);
      if (group) addWeight(affinities, group, weight / group.length);
    }
    const [group = first] = sortByWeight(affinities);
    group.push(file);
    groupsByPath.set(file.path, group);
  }
  const small = groups.slice(1).filter((group) => group.length < MIN_FILES);
  first.push(...small.flat());
  return groups.filter((group) => !small.includes(group));
}

/** Orders stages by repeatedly taking the one that the rest depend on least. Also sets `uses`. */
function orderByFlow(stages: Stage[], directed: Links): Stage[] {
  const stagesByPath = new Map(stages.flatMap((stage) => stage.files.map(({ path }) => [path, stage] as const)));
  const flows = new Map(stages.map((stage) => [stage, new Map<Stage, number>()]));
  for (const [stage, flow] of flows) {
    for (const [path, weight] of stage.files.flatMap((file) => [...(directed.get(file.path) ?? [])])) {
      const target = stagesByPath.get(path);
      if (target && target !== stage) addWeight(flow, target, weight);
    }
    stage.uses = sortByWeight(flow).map(({ id }) => id);
  }
  const ordered: Stage[] = [];
  for (let rest = stages; rest.length > 0; rest = rest.filter((stage) => !ordered.includes(stage))) {
    const lead = (stage: Stage): number =>
      (sum(flows.get(stage)?.values() ?? []) + 0.1) / (sum(rest.map((other) => flows.get(other)?.get(stage) ?? 0)) + 1);
    ordered.push(...sortByWeight(new Map(rest.map((stage) => [stage, lead(stage)]))).slice(0, 1));
  }
  return ordered;
}

/** Returns the note that was written for a majority of the files in `group`. */
function findStageNote(group: Group, notes: StageNote[]): StageNote | undefined {
  const paths = new Set(group.map(({ path }) => path));
  return notes.find(
    ({ files }) => files.filter((path) => paths.has(path)).length * 2 > Math.max(files.length, paths.size),
  );
}

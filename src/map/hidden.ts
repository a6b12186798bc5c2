import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { isWithin } from "../core/paths.ts";
import type { CodeMap } from "./types.ts";

export type PathTest = (path: string) => boolean;

/** Returns a test for paths under one of `hidden`, which are absolute or relative to `workspace`. */
export function createHiddenPathTest(workspace: string, hidden: string[]): PathTest {
  const base = realpathSync(workspace);
  const absolutePaths = hidden.map((path) => resolve(base, path));
  const roots = [...absolutePaths, ...absolutePaths.filter(existsSync).map((root) => realpathSync(root))];
  return (path) => roots.some((root) => isWithin(root, join(base, path)));
}

/** Removes hidden files, and every summary whose prompt included one. */
export function excludeHiddenFiles(map: CodeMap, isHidden: PathTest): CodeMap {
  const stageNotes = map.stageNotes.filter(({ files }) => !files.some(isHidden));
  return {
    files: map.files.filter(({ path }) => !isHidden(path)),
    frozen: map.frozen.filter(({ path }) => !isHidden(path)),
    stageNotes,
    overview: stageNotes.length === map.stageNotes.length ? map.overview : "",
  };
}

import { readdirSync } from "node:fs";
import { basename, dirname, join, parse } from "node:path";
import { distance } from "fastest-levenshtein";
import { ignoreErrors } from "../core/errors.ts";
import { formatList } from "../core/text.ts";
import { ToolError } from "../core/tool.ts";
import { listFiles } from "./ripgrep.ts";
import { createWalkFilter, isReadable, type ResolvedPath, type Workspace } from "./workspace.ts";

const MAX_CANDIDATES = 20_000;
const MAX_SUGGESTIONS = 3;
const MAX_FILES_LISTED = 12;
const SEARCH_TIMEOUT_MS = 1000;

/** Returns the error for a nonexistent `path`, with similarly named paths or else the closest existing files. */
export async function createMissingPathError(workspace: Workspace, path: ResolvedPath): Promise<ToolError> {
  const files = (await listCandidateFiles(workspace)).filter(createWalkFilter(workspace));
  const siblings = ignoreErrors(() => readdirSync(dirname(path.absolute))) ?? [];
  const sortByDistance = (paths: string[]): string[] =>
    paths
      .map((candidate) => ({ candidate, editDistance: distance(candidate, path.relative) }))
      .sort((a, b) => a.editDistance - b.editDistance)
      .map(({ candidate }) => candidate);
  const similarPaths = [...new Set([...siblings.map((name) => join(dirname(path.relative), name)), ...files])].filter(
    (candidate) =>
      candidate !== path.relative &&
      isSimilarName(basename(path.relative), basename(candidate)) &&
      isReadable(workspace, candidate),
  );
  const listing = files.length > 0 ? `Existing files: ${formatList(sortByDistance(files), MAX_FILES_LISTED)}. ` : "";
  const fix =
    similarPaths.length > 0
      ? `Did you mean ${sortByDistance(similarPaths).slice(0, MAX_SUGGESTIONS).join(" or ")}?`
      : `${listing}To create a file, use write.`;
  return new ToolError(`${path.relative} does not exist. ${fix}`, { kind: "missing" });
}

function isSimilarName(requestedName: string, name: string): boolean {
  const [left, right] = [requestedName.toLowerCase(), name.toLowerCase()];
  return parse(left).name === parse(right).name || distance(left, right) <= (left.length > 6 ? 2 : 1);
}

async function listCandidateFiles(workspace: Workspace): Promise<string[]> {
  const paths: string[] = [];
  const signal = AbortSignal.timeout(SEARCH_TIMEOUT_MS);
  try {
    for await (const path of listFiles(workspace, { root: ".", includeIgnored: false, signal })) {
      if (paths.push(path) >= MAX_CANDIDATES) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  return paths;
}

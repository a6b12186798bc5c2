import { createUsageError } from "../core/errors.ts";
import { formatCount } from "../core/text.ts";
import { type BuildOptions, type BuildResult, buildMap } from "../map/build.ts";
import { createHiddenPathTest } from "../map/hidden.ts";
import { search } from "../map/search/search.ts";
import { openMap } from "../map/store.ts";
import type { CodeMap } from "../map/types.ts";
import { renderLevel } from "../map/views/levels.ts";
import { formatHit, joinPrintableLines, listSkippedFiles } from "../map/views/lines.ts";
import { renderMarkdown } from "../map/views/markdown.ts";
import { createWorkspaceRedactor } from "../sandbox/secrets.ts";
import { withCleanup } from "./cleanup.ts";
import type { WorkOptions } from "./options.ts";
import { type Place, resolveWorkspacePaths } from "./run-locator.ts";

export type MapBuildOptions = WorkOptions & Pick<BuildOptions, "signal" | "onFile"> & { useModel: boolean };

/** Builds or updates the code map, and returns a summary. As in a run, a model sees no secrets and no hidden checks. */
export function buildCodeMap(options: MapBuildOptions): Promise<string> {
  const paths = resolveWorkspacePaths(options);
  const { workspace, map: directory } = paths;
  const { signal, onFile } = options;
  return withCleanup(async (defer) => {
    if (!options.useModel) return formatBuildResult(await buildMap({ workspace, directory, signal }));
    const [{ listHiddenFiles: hiddenFiles }, { openModel: obtainModel }, { resolveSettings }] = await Promise.all([
      import("./hidden-files.ts"),
      import("./models.ts"),
      import("./options.ts"),
    ]);
    const isHidden = createHiddenPathTest(workspace, await hiddenFiles(paths));
    const model = await obtainModel(options.model, resolveSettings(options), options, defer);
    const writer = { model, redact: createWorkspaceRedactor(workspace), isHidden };
    return formatBuildResult(await buildMap({ workspace, directory, signal, onFile, writer }));
  });
}

function formatBuildResult({ map, requests, gaveUp }: BuildResult): string {
  const entries = map.files.flatMap((file) => file.entries);
  const fileCount = entries.filter(({ kind }) => kind === "file").length;
  const noteCount = entries.filter(({ note }) => note).length;
  const described = requests > 0 ? ` After ${formatCount(requests, "request")}, ${noteCount} have a description.` : "";
  return joinPrintableLines([
    ...listSkippedFiles(map),
    ...(gaveUp ? ["The model's answers were not usable, so the rest of the map comes from the source alone."] : []),
    `Mapped ${formatCount(fileCount, "file")} and ${formatCount(entries.length - fileCount, "definition")}.${described}`,
  ]);
}

/** Returns one line for each of the best `limit` matches of `query`; an empty string if there is none. */
export async function searchCodeMap(query: string, limit: number, locator: Place = {}): Promise<string> {
  if (!query.trim()) throw createUsageError("The query is empty. For example: pawl map find where is VAT rounded");
  return joinPrintableLines(search(await openCodeMap(locator), query, limit).map(formatHit));
}

/** Describes `target`: a stage, a file, a name or the shared state. Without one, returns the overview. */
export async function describeCodeMap(target: string | undefined, locator: Place = {}): Promise<string> {
  const level = renderLevel(await openCodeMap(locator), target);
  if ("error" in level) throw createUsageError(`${level.error} "pawl map show" lists the stages.`);
  return joinPrintableLines(level.lines);
}

export const exportCodeMap = async (locator: Place = {}): Promise<string> => renderMarkdown(await openCodeMap(locator));

function openCodeMap(locator: Place): Promise<CodeMap> {
  const { workspace, map: directory } = resolveWorkspacePaths(locator);
  return openMap({ workspace, directory });
}

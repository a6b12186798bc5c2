import { PawlError } from "../core/errors.ts";
import { type Model, ModelFailure } from "../core/model.ts";
import { clearFailedDescriptions, describeFile, describeStages, listUndescribedEntries } from "./describe/describe.ts";
import { Describer } from "./describe/describer.ts";
import { excludeHiddenFiles, type PathTest } from "./hidden.ts";
import type { MapLocation } from "./location.ts";
import { loadMap, saveMap } from "./store.ts";
import { syncMap } from "./sync.ts";
import type { CodeMap } from "./types.ts";

const SAVE_EVERY = 20;

/** A model that writes descriptions, and the filters for what it is sent. */
export interface DescriptionSource {
  model: Model;
  redact(text: string): string;
  isHidden: PathTest;
}

export interface BuildOptions extends MapLocation {
  signal: AbortSignal;
  /** Without it, no model is called and existing descriptions are retained. */
  writer?: DescriptionSource;
  onFile?(path: string, done: number, total: number): void;
}

export interface BuildResult {
  map: CodeMap;
  requests: number;
  /** The model gave too many unusable replies in a row, so the remaining entries were skipped. */
  gaveUp: boolean;
}

/** Creates or updates the stored map. Progress is saved if the model fails or the user interrupts. */
export async function buildMap(options: BuildOptions): Promise<BuildResult> {
  const { workspace, directory, writer, signal } = options;
  const map: CodeMap = { ...(await syncMap(loadMap(directory), workspace, { signal })), frozen: [] };
  saveMap(directory, map);
  if (!writer) return { map, requests: 0, gaveUp: false };
  const describer = new Describer(writer.model, writer.redact, signal);
  try {
    await annotate(map, describer, writer.isHidden, options);
  } catch (error) {
    if (!(error instanceof ModelFailure)) throw error;
    throw new PawlError(error.kind === "policy" ? "needsPerson" : "machineFailed", error.message);
  } finally {
    saveMap(directory, map);
  }
  return { map, requests: describer.requests, gaveUp: describer.gaveUp };
}

async function annotate(map: CodeMap, describer: Describer, isHidden: PathTest, options: BuildOptions): Promise<void> {
  if (map.model !== describer.model.info.name) clearFailedDescriptions(map);
  map.model = describer.model.info.name;
  const visible = excludeHiddenFiles(map, isHidden);
  const pendingFiles = visible.files.filter((file) => listUndescribedEntries(file).length > 0);
  for (const [done, file] of pendingFiles.entries()) {
    if (!describer.gaveUp) options.onFile?.(file.path, done, pendingFiles.length);
    await describeFile(file, options.workspace, describer);
    if (!describer.gaveUp && (done + 1) % SAVE_EVERY === 0) saveMap(options.directory, map);
  }
  const { overview, stageNotes } = await describeStages(
    visible,
    new Set(pendingFiles.map(({ path }) => path)),
    describer,
  );
  Object.assign(map, { overview, stageNotes });
}

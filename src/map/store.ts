import { existsSync, readFileSync } from "node:fs";
import { createUsageError } from "../core/errors.ts";
import { parseJson } from "../model/calls/json.ts";
import { writeJsonAtomically } from "../state/atomic.ts";
import { getMapFile, type MapLocation } from "./location.ts";
import { syncMap } from "./sync.ts";
import { type CodeMap, EMPTY_MAP } from "./types.ts";

/** The version of the stored shape. */
const FORMAT = 2;

interface Stored {
  format?: number;
  map?: CodeMap;
}

/** Returns an empty map if the stored one is damaged or has an older format, since it can be rebuilt. */
export function loadMap(directory: string): CodeMap {
  const file = getMapFile(directory);
  const stored = existsSync(file) ? (parseJson(readFileSync(file, "utf8")) as Stored | undefined) : undefined;
  if ((stored?.format ?? 0) > FORMAT) {
    throw createUsageError(`The map ${file} was written by a newer Pawl. Upgrade Pawl, or delete that file.`);
  }
  return (stored?.format === FORMAT && stored.map) || EMPTY_MAP;
}

export function saveMap(directory: string, map: CodeMap): void {
  writeJsonAtomically(getMapFile(directory), { format: FORMAT, map });
}

/** Loads the stored map and updates it from the workspace. */
export async function openMap({ workspace, directory }: MapLocation): Promise<CodeMap> {
  if (!existsSync(getMapFile(directory))) {
    throw createUsageError(
      `There is no map of ${workspace} yet. Run "pawl map build", with --no-model if you have no model.`,
    );
  }
  const stored = loadMap(directory);
  const map = await syncMap(stored, workspace);
  if (map !== stored) saveMap(directory, map);
  return map;
}

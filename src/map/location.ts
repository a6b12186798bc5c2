import { join } from "node:path";

export interface MapLocation {
  workspace: string;
  /** The map's storage directory, outside the workspace. */
  directory: string;
}

export const getMapFile = (directory: string): string => join(directory, "map.json");

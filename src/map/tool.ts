import { existsSync } from "node:fs";
import * as z from "zod";
import { defineTool, type Tool } from "../core/tool.ts";
import type { Guide } from "./guide.ts";
import { getMapFile, type MapLocation } from "./location.ts";

export interface MapToolOptions extends MapLocation {
  /** Paths to exclude from every result: absolute, or relative to the workspace. */
  hidden: string[];
}

/** Returns undefined if no map has been built. The map and the search code load on the first call. */
export function createMapTool(options: MapToolOptions): Tool | undefined {
  if (!existsSync(getMapFile(options.directory))) return undefined;
  let guide: Promise<Guide> | undefined;
  return defineTool({
    name: "map",
    description:
      "Locate code by what it does, before searching. find: a behaviour in words. open: a stage, file or name. Neither: the overview.",
    schema: z.object({ find: z.string().optional(), open: z.string().optional(), page: z.int().min(1).optional() }),
    parameters: {
      type: "object",
      properties: { find: { type: "string" }, open: { type: "string" }, page: { type: "integer" } },
    },
    effect: "read",
    async run(args, context) {
      guide ??= import("./guide.ts").then(({ Guide }) => new Guide(options));
      return (await guide).answer(args, context);
    },
  });
}

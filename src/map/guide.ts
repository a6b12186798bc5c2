import { realpathSync } from "node:fs";
import { sep } from "node:path";
import { getByteLength } from "../core/text.ts";
import { type ToolContext, ToolError } from "../core/tool.ts";
import { createHiddenPathTest, excludeHiddenFiles, type PathTest } from "./hidden.ts";
import type { MapLocation } from "./location.ts";
import { search } from "./search/search.ts";
import { loadMap } from "./store.ts";
import { syncMap } from "./sync.ts";
import type { CodeMap } from "./types.ts";
import { renderLevel } from "./views/levels.ts";
import { formatHit, joinPrintableLines } from "./views/lines.ts";
import { truncateAtWord } from "./words.ts";

const MAX_FILES = 5;
/** Pages are for navigation, so they stay short even in a large context window. */
const MAX_PAGE_CHARS = 4000;
const FOOTER_CHARS = 40;

/** Implements the `map` tool. Updates the map in memory and never writes the stored one. */
export class Guide {
  readonly #workspace: string;
  readonly #isHidden: PathTest;
  #map: CodeMap;

  constructor({ workspace, directory, hidden }: MapLocation & { hidden: string[] }) {
    this.#workspace = realpathSync(workspace);
    this.#isHidden = createHiddenPathTest(workspace, hidden);
    this.#map = excludeHiddenFiles(loadMap(directory), this.#isHidden);
  }

  async answer(args: { find?: string; open?: string; page?: number }, context: ToolContext): Promise<string> {
    const { find, open, page = 1 } = args;
    this.#map = await syncMap(this.#map, this.#workspace, { signal: context.signal, excludes: this.#isHidden });
    const lines = find?.trim() ? this.#find(find) : this.#open(open?.replace(this.#workspace + sep, ""));
    return formatPage(lines, page, Math.min(context.maxChars, MAX_PAGE_CHARS));
  }

  #find(question: string): string[] {
    const hits = search(this.#map, question, MAX_FILES);
    return hits.length > 0 ? hits.map(formatHit) : ["Nothing matches. Try other words, or the overview."];
  }

  #open(target: string | undefined): string[] {
    const level = renderLevel(this.#map, target);
    if ("error" in level) throw new ToolError(`${level.error} Use find, or open the overview.`);
    return level.lines.length > 0 ? level.lines : ["None."];
  }
}

function formatPage(lines: string[], page: number, maxChars: number): string {
  const pageBytes = Math.max(1, maxChars - FOOTER_CHARS);
  const pages: string[][] = [];
  let used = Infinity;
  for (const line of lines.map((text) => truncateAtWord(text, pageBytes))) {
    if (used + getByteLength(line) > pageBytes) {
      pages.push([]);
      used = 0;
    }
    pages.at(-1)?.push(line);
    used += getByteLength(line) + 1;
  }
  const shown = pages[page - 1];
  if (!shown) throw new ToolError(`There is no page ${page}: the last is ${pages.length}.`);
  return joinPrintableLines(page < pages.length ? [...shown, `[More: page ${page + 1} of ${pages.length}]`] : shown);
}

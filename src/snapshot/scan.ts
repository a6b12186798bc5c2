import type { Stats } from "node:fs";
import { getErrorCode } from "../core/errors.ts";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import type { ExcludedPaths } from "../core/snapshot.ts";
import type { Coverage } from "./coverage.ts";
import { listNames, lstatIfExists } from "./disk.ts";
import { MAX_FILE_BYTES, rejectOversized } from "./limits.ts";
import { joinPath, TEMPORARY_FILE_NAME } from "./names.ts";
import type { Entry } from "./tree-objects.ts";

/** The metadata of one entry, as stored in scan.json. The node of an unchanged entry is reused, with its hash. */
export interface ScanNode {
  name: string;
  kind: Entry["kind"];
  mode: number;
  size: number;
  inode: number;
  modified: number;
  /**
   * The change time, which no program can set. 0 if it was too recent to rule out a second change in the same clock
   * tick.
   */
  changed: number;
  hash?: string;
  children?: ScanNode[];
}

export interface ScanOptions {
  root: string;
  coverage: Coverage;
  exclude: ReadonlySet<string>;
  /** Directories to report as uncovered without asking `coverage`. */
  excludedDirectories?: ReadonlySet<string>;
}

const CLOCK_TICK_MS = 25;
const COARSE_CLOCK_TICK_MS = 2000;

/** Stats every entry of a directory without reading any file, so that an oversized directory is rejected early. */
export class Scan {
  readonly excluded: ExcludedPaths = { folders: [], tooLarge: [], unreadable: [] };
  readonly temporaryFiles: string[] = [];
  readonly #started = Date.now();
  entryCount = 0;
  #bytes = 0;

  constructor(private readonly options: ScanOptions) {}

  async run(last?: ScanNode): Promise<ScanNode> {
    const children = await this.#scanChildren("", listNames(this.options.root), last, "");
    return createDirectoryNode("", 0, children, last);
  }

  /**
   * Records `path` if `error` means that it is unreadable, ignores an entry that has just disappeared, and rethrows
   * other errors.
   */
  skip(path: string, error: unknown): undefined {
    const code = getErrorCode(error) ?? "";
    if (["EACCES", "EPERM", "ENAMETOOLONG", "ENOTCONN"].includes(code)) this.excluded.unreadable.push(path);
    else if (!["ENOENT", "ENOTDIR", "EISDIR", "ELOOP", "EINVAL", "ENXIO"].includes(code)) throw error;
    return undefined;
  }

  async #scanChildren(
    directory: string,
    names: string[],
    last: ScanNode | undefined,
    repository: string,
  ): Promise<ScanNode[]> {
    const { root, exclude } = this.options;
    this.entryCount += names.length;
    const findPrevious = createOrderedLookup(last?.children ?? []);
    const children: ScanNode[] = [];
    for (const name of names) {
      const path = joinPath(directory, name);
      if (name === ".git" || (exclude.size > 0 && exclude.has(path))) continue;
      try {
        const stats = lstatIfExists(`${root}/${path}`);
        const node = stats?.isDirectory()
          ? await this.#scanDirectory(path, name, stats, findPrevious(name), repository)
          : stats && this.#scanLeaf(path, name, stats, findPrevious(name));
        if (node) children.push(node);
      } catch (error) {
        this.skip(path, error);
      }
      rejectOversized(root, this.entryCount, this.#bytes);
      if (shouldYield()) await yieldToEventLoop();
    }
    return children;
  }

  async #scanDirectory(
    path: string,
    name: string,
    stats: Stats,
    last: ScanNode | undefined,
    repository: string,
  ): Promise<ScanNode | undefined> {
    const names = listNames(`${this.options.root}/${path}`);
    const { coverage, excludedDirectories } = this.options;
    if (excludedDirectories?.has(path) || !(await coverage.covers(path, names, repository))) {
      this.excluded.folders.push(path);
      return undefined;
    }
    const children = await this.#scanChildren(path, names, last, names.includes(".git") ? path : repository);
    // A directory with only excluded content is itself omitted, since no restore could remove it.
    if (children.length === 0 && names.length > 0) return undefined;
    return createDirectoryNode(name, stats.mode & 0o777, children, last);
  }

  #scanLeaf(path: string, name: string, stats: Stats, last?: ScanNode): ScanNode | undefined {
    const kind = stats.isFile() ? "file" : stats.isSymbolicLink() ? "link" : undefined;
    if (!kind) return undefined;
    if (name === TEMPORARY_FILE_NAME) {
      this.temporaryFiles.push(path);
      return undefined;
    }
    const { size, ino: inode, mtimeMs: modified, ctimeMs: changed } = stats;
    if (size > MAX_FILE_BYTES) {
      this.excluded.tooLarge.push(path);
      return undefined;
    }
    this.#bytes += size;
    const mode = kind === "file" ? stats.mode & 0o777 : 0;
    const isUntouched = last?.changed === changed && last.modified === modified && last.inode === inode;
    if (isUntouched && last.size === size && last.mode === mode && last.kind === kind) return last;
    const tick = changed % 10 === 0 ? COARSE_CLOCK_TICK_MS : CLOCK_TICK_MS;
    return { name, kind, mode, size, inode, modified, changed: changed < this.#started - tick ? changed : 0 };
  }
}

function createDirectoryNode(name: string, mode: number, children: ScanNode[], last?: ScanNode): ScanNode {
  const old = last?.children;
  if (last?.mode === mode && old?.length === children.length && children.every((node, index) => node === old[index]))
    return last;
  return { name, kind: "folder", mode, size: 0, inode: 0, modified: 0, changed: 0, children };
}

/** Returns a lookup by name in the sorted `nodes`. Names must be requested in sorted order. */
function createOrderedLookup(nodes: ScanNode[]): (name: string) => ScanNode | undefined {
  let index = 0;
  return (name) => {
    while ((nodes[index]?.name ?? name) < name) index++;
    return nodes[index]?.name === name ? nodes[index++] : undefined;
  };
}

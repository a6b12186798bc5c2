import { existsSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";

/** An in-memory copy of an index file, which is absent in a new repository. */
export class IndexCopy {
  readonly #modified: Date | undefined;
  readonly #bytes: Buffer | undefined;

  constructor(file: string) {
    this.#modified = statSync(file, { throwIfNoEntry: false })?.mtime;
    this.#bytes = this.#modified && readFileSync(file);
  }

  equals(other: IndexCopy): boolean {
    return this.#bytes && other.#bytes ? this.#bytes.equals(other.#bytes) : this.#bytes === other.#bytes;
  }

  writeTo(file: string): void {
    if (this.#bytes) writeFileSync(file, this.#bytes);
    this.backdate(file);
  }

  /**
   * Gives `file` the original's mtime. Git trusts the cached times of files older than the index, so a later mtime
   * could hide an edit.
   */
  backdate(file: string): void {
    if (this.#modified && existsSync(file)) utimesSync(file, this.#modified, this.#modified);
  }
}

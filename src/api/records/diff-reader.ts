import { basename } from "node:path";
import { computeHash } from "../../core/hash.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import { isEnvFile } from "../../sandbox/secret-files.ts";
import { createRedactor, findSecrets } from "../../sandbox/secrets.ts";
import type { Snapshots } from "../../snapshot/snapshots.ts";
import type { DiffRange } from "./item-changes.ts";

/** Reads redacted diffs. A diff shows old file versions, so the secrets of old `.env` files are redacted too. */
export class DiffReader {
  #originalEnvFiles?: Promise<string[]>;
  readonly #redactors = new Map<string, (text: string) => string>();

  constructor(
    private readonly workspace: string,
    private readonly snapshots: Snapshots,
    private readonly originals: SnapshotId,
  ) {}

  /** Returns the unified diffs of `ranges`, concatenated. */
  async read(ranges: DiffRange[]): Promise<string> {
    let patch = "";
    for (const range of ranges) {
      const redact = await this.#getRedactor(range);
      patch += redact(await this.snapshots.patch(range.from, range.to, range.paths));
    }
    return patch;
  }

  async #getRedactor({ from, to, paths }: DiffRange): Promise<(text: string) => string> {
    const { snapshots, originals } = this;
    this.#originalEnvFiles ??= snapshots.list(originals).then(filterEnvFiles);
    const changedPaths = paths ?? (await snapshots.changes(from, to)).map(({ path }) => path);
    const envFiles = [...new Set([...(await this.#originalEnvFiles), ...filterEnvFiles(changedPaths)])];
    const versions = envFiles.flatMap((path) =>
      [originals, from, to].flatMap((snapshot) => snapshots.file(snapshot, path)?.bytes ?? []),
    );
    const key = versions.map(computeHash).join();
    const redact = this.#redactors.get(key) ?? createRedactor(findSecrets(this.workspace, process.env, versions));
    this.#redactors.set(key, redact);
    return redact;
  }
}

const filterEnvFiles = (paths: string[]): string[] => paths.filter((path) => isEnvFile(basename(path)));

import { createHash } from "node:crypto";
import type { StoredFile } from "../snapshots.ts";
import type { Git } from "./git.ts";

/** One path of git's raw diff. Each side is a mode and an object id, as `update-index --index-info` takes them. */
export interface RawChange {
  path: string;
  before: string;
  after: string;
}

const ABSENT_MODE = "000000";
const SHA1_CHARS = 40;

export async function readRawChanges(git: Git, command: string, args: string[]): Promise<RawChange[]> {
  const format = ["--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none"];
  const fields = await git.readFields([command, ...format, ...args]);
  const changes: RawChange[] = [];
  for (let index = 0; index + 1 < fields.length; index += 2) {
    const [oldMode, newMode, oldId, newId] = fields[index]?.trim().slice(1).split(" ") ?? [];
    changes.push({ path: fields[index + 1] ?? "", before: `${oldMode} ${oldId}`, after: `${newMode} ${newId}` });
  }
  return changes;
}

/** Returns the differences between the index and the commit or tree `base`. */
export const readIndexChanges = (git: Git, base: string): Promise<RawChange[]> =>
  readRawChanges(git, "diff-index", ["--cached", base]);

export async function applyChanges(git: Git, changes: readonly RawChange[]): Promise<void> {
  const lines = changes.map(({ path, after }) => `${after}\t${path}`);
  await git.readFields(["update-index", "-z", "--index-info"], lines);
}

export const isAddition = ({ before }: RawChange): boolean => before.startsWith(ABSENT_MODE);

export const getPaths = (changes: readonly RawChange[]): string[] => changes.map(({ path }) => path);

/**
 * Returns the mode and object id that git would give `file` without conversion, with the hash algorithm of `template`.
 */
export function formatSide(file: StoredFile | undefined, template: string): string {
  const idChars = template.length - template.indexOf(" ") - 1;
  if (!file) return `${ABSENT_MODE} ${"0".repeat(idChars)}`;
  const mode = file.kind === "link" ? "120000" : file.mode & 0o100 ? "100755" : "100644";
  const hash = createHash(idChars === SHA1_CHARS ? "sha1" : "sha256");
  return `${mode} ${hash.update(`blob ${file.bytes.length}\0`).update(file.bytes).digest("hex")}`;
}

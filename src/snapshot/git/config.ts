import type { Git } from "./git.ts";

const FALLBACK_IDENTITY = { "user.name": "Pawl", "user.email": "pawl@localhost" };
const FILTER_KEYS = ["clean", "smudge", "process", "required"];

export interface ConfiguredGit {
  /** Runs no filter or hook, and has an author identity. */
  git: Git;
  /** The names of the disabled filters, such as `lfs`. */
  filters: Set<string>;
}

/** Reads the repository's configuration, uncached, since the user may change it during a run. */
export async function configureGit(git: Git): Promise<ConfiguredGit> {
  const fields = await git.readFields(["config", "-z", "--get-regexp", "^((filter|hook)\\..+\\.|user\\.)"]);
  const values = new Map(fields.map((field) => field.split("\n") as [key: string, value: string]));
  const listNames = (section: string): string[] =>
    [...values.keys()].flatMap((key) =>
      key.startsWith(`${section}.`) ? key.slice(section.length + 1, key.lastIndexOf(".")) : [],
    );
  const filters = new Set(listNames("filter"));
  const overrides = [
    ...[...filters].flatMap((name) => FILTER_KEYS.map((key) => [`filter.${name}.${key}`, ""])),
    // Since git 2.54, hooks that are defined in the configuration run whatever `core.hooksPath` is.
    ...listNames("hook").map((name) => [`hook.${name}.enabled`, "false"]),
  ];
  const identity = Object.entries(FALLBACK_IDENTITY).filter(([key]) => !values.get(key));
  return { git: git.with({ settings: Object.fromEntries([...overrides, ...identity]) }), filters };
}

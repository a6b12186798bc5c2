import { existsSync, readFileSync } from "node:fs";
import { createUsageError } from "../core/errors.ts";
import { writeJsonAtomically } from "./atomic.ts";

const VERSION = 1;

export function writeVersioned(file: string, fields: object): void {
  writeJsonAtomically(file, { v: VERSION, ...fields });
}

/** Reads a file that `writeVersioned` wrote. Returns undefined if it is absent, and throws if it is invalid. */
export function readVersioned<Fields>(
  file: string,
  isValid: (fields: Fields) => boolean = () => true,
): Fields | undefined {
  if (!existsSync(file)) return undefined;
  const text = readFileSync(file, "utf8");
  try {
    const { v, ...fields } = JSON.parse(text);
    if (v === VERSION && isValid(fields)) return fields;
  } catch {
    // Invalid JSON gets the same error as an unknown version.
  }
  throw createUsageError(`${file} is damaged, or from a newer Pawl. Update Pawl, or delete the file.`);
}

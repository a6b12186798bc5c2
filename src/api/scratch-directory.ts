import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Defer } from "./cleanup.ts";

/** An empty directory that is deleted afterwards. What an agent made undeletable there is no reason to fail. */
export function createScratchDirectory(purpose: string, defer: Defer): string {
  const directory = mkdtempSync(join(tmpdir(), `pawl-${purpose}-`));
  defer(() => rm(directory, { recursive: true, force: true }).catch(() => {}));
  return directory;
}

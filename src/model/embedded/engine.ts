// node-llama-cpp is too large to ship with Pawl, so it is installed into the cache on first use.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { createSystemError, getErrorMessage } from "../../core/errors.ts";
import { importModule } from "../../core/import-module.ts";
import { truncateMiddle } from "../../core/text.ts";
import type { Engine } from "./engine-types.ts";

const VERSION = "3.22.3";
const BUILDS: Record<string, string> = {
  "linux-x64": "linux-x64",
  "linux-arm64": "linux-arm64",
  "darwin-arm64": "mac-arm64-metal",
  "darwin-x64": "mac-x64",
};

const getEngineDirectory = (cacheDirectory: string): string => join(cacheDirectory, `node-llama-cpp-${VERSION}`);

export const hasEngine = (cacheDirectory: string): boolean => existsSync(getEngineDirectory(cacheDirectory));

/** Installs into a staging directory and renames it, so that an interrupted installation is never used. */
export async function installEngine(cacheDirectory: string, signal?: AbortSignal): Promise<void> {
  const machine = `${process.platform}-${process.arch}`;
  const build = BUILDS[machine];
  if (!build) throw createSystemError(`The embedded engine has no build for ${machine}. Use Ollama or llama-server.`);
  await mkdir(cacheDirectory, { recursive: true });
  const staging = await mkdtemp(join(cacheDirectory, "installing-"));
  try {
    const dependencies = { "node-llama-cpp": VERSION, [`@node-llama-cpp/${build}`]: VERSION };
    await writeFile(join(staging, "package.json"), JSON.stringify({ private: true, dependencies }));
    const flags = ["--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund"];
    await promisify(execFile)("npm", ["install", "--prefix", staging, ...flags], { cwd: staging, signal });
    await rename(staging, getEngineDirectory(cacheDirectory));
  } catch (error) {
    signal?.throwIfAborted();
    if (hasEngine(cacheDirectory)) return;
    throw createSystemError(
      `The embedded engine could not be installed; it needs npm and the network.\n${truncateMiddle(getErrorMessage(error), 600)}`,
    );
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

export function loadEngine(cacheDirectory: string): Promise<Engine> {
  const entry = createRequire(join(getEngineDirectory(cacheDirectory), "package.json")).resolve("node-llama-cpp");
  return importModule(pathToFileURL(entry).href);
}

#!/usr/bin/env node
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
// Runs the bundled command from the code that V8 compiled for it last time.
// Node's own compile cache is missing from version 20, and leaves out every function that is compiled on first use.
import { EXIT, ignoreErrors } from "../core/errors.ts";
import { getCodeCacheDirectory } from "../state/home.ts";

/** These are I/O-bound. For them, V8's optimising compilers and default heap growth cost 50 MB and gain little. */
const IO_BOUND_COMMANDS = ["run", "do"];

const bundleUrl = new URL("command.js", import.meta.url);
const bundle = fileURLToPath(bundleUrl);
const load = createRequire(bundle);
const args = process.argv.slice(2);
const command = args[0]?.match(/^[a-z]{1,20}$/)?.[0] ?? "pawl";
const cacheFile = join(getCodeCacheDirectory(), args.includes("--help") || args.includes("-h") ? "help" : command);

if (IO_BOUND_COMMANDS.includes(command)) reduceMemoryUsage();

// V8 compares only the length of the source, so the cache starts with the identity of the file.
const { ino, ctimeMs } = statSync(bundle);
const fingerprint = Buffer.from(`${ino} ${ctimeMs} ${process.version}\n`);
const script = new Script(readFileSync(bundle, "utf8"), { filename: bundle, cachedData: readCodeCache() });

if (script.cachedDataRejected !== false) process.on("exit", writeCodeCache);
script.runInThisContext()(load, bundleUrl.href);

function readCodeCache(): Buffer | undefined {
  const cached = ignoreErrors(() => readFileSync(cacheFile));
  return cached?.subarray(0, fingerprint.length).equals(fingerprint) ? cached.subarray(fingerprint.length) : undefined;
}

function writeCodeCache(exitCode: number): void {
  // A command that failed early or was interrupted has compiled little of its code.
  if (exitCode === EXIT.badInput || exitCode === EXIT.machineFailed || exitCode === EXIT.interrupted) return;
  ignoreErrors(() => {
    const temporaryPath = `${cacheFile}.${process.pid}.part`;
    mkdirSync(dirname(cacheFile), { recursive: true, mode: 0o700 });
    writeFileSync(temporaryPath, Buffer.concat([fingerprint, script.createCachedData()]), { mode: 0o600, flush: true });
    renameSync(temporaryPath, cacheFile);
  });
}

function reduceMemoryUsage(): void {
  const v8: typeof import("node:v8") = load("node:v8");
  // Node's built-in code cache is valid only with the default V8 flags, so its large modules are loaded first.
  for (const name of ["child_process", "crypto", "fs/promises", "http", "perf_hooks", "timers/promises"])
    load(`node:${name}`);
  v8.setFlagsFromString("--no-opt --no-maglev --semi-space-growth-factor=1 --heap-growing-percent=25");
}

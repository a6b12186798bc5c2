// Times the static pass over 2,000 source files, and the resync after one of them changes, as whole commands.
// Usage: node bench/map/speed.mjs DIRECTORY...    The files are drawn evenly from the directories, and copied.
import { execFileSync } from "node:child_process";
import { appendFileSync, cpSync, statSync } from "node:fs";
import { join } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import { runPawlMap, scratch } from "./pawl.mjs";

const FILES = 2000;
const RESYNCS = 7;

const directories = process.argv.slice(2);
const workspace = join(scratch, "work");
const copies = directories.flatMap((directory, index) => {
  const list = ["--files", "--sort=path", "--no-ignore", "-g*.{ts,js,py,go,rs}", "-g!{node_modules,vendor}/"];
  const paths = execFileSync(rgPath, list, { cwd: directory, encoding: "utf8", maxBuffer: 1 << 28 })
    .trim()
    .split("\n");
  const share = Math.ceil(FILES / directories.length);
  if (paths.length < share) throw new Error(`${directory} has fewer than ${share} source files.`);
  return Array.from({ length: share }, (_, n) => {
    const path = paths[Math.floor((n * paths.length) / share)];
    const copy = join(workspace, `p${index}`, path);
    cpSync(join(directory, path), copy);
    return copy;
  });
});
if (copies.length === 0) throw new Error("Give one or more directories of source code.");

const megabytes = copies.reduce((sum, copy) => sum + statSync(copy).size, 0) / 1e6;
const build = runPawlMap(workspace, "build", "--no-model");
console.log(`${copies.length} files, ${megabytes.toFixed(1)} MB. ${build.lines.at(-1)}`);

const resyncs = Array.from({ length: RESYNCS }, (_, n) => {
  appendFileSync(copies[Math.floor(((n + 0.5) * copies.length) / RESYNCS)], "\n");
  return runPawlMap(workspace, "build", "--no-model");
});
const median = (key) => resyncs.map((run) => run[key]).sort((a, b) => a - b)[RESYNCS >> 1];
const row = (wall, cpu) => ({ "wall s": wall, "CPU s": Number(cpu.toFixed(3)) });
console.table({ "static pass": row(build.wall, build.cpu), "one-file resync": row(median("wall"), median("cpu")) });

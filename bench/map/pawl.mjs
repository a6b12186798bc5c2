import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const BIN = fileURLToPath(new URL("../../dist/pawl.js", import.meta.url));

export const scratch = mkdtempSync(join(tmpdir(), "pawl-map-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Runs the built `pawl map` in a directory, and times it. The CPU time includes that of its children. */
export function runPawlMap(directory, ...args) {
  const env = { ...process.env, LC_ALL: "C", PAWL_HOME: join(scratch, "state") };
  const script = 'TIMEFORMAT="%R %U %S"; exec 3>&2; { time "$@" 2>&3; } 2>&1';
  const command = ["-c", script, "bash", process.execPath, BIN, "map", ...args];
  const lines = execFileSync("bash", command, { cwd: directory, env, encoding: "utf8" }).trimEnd().split("\n");
  const [wall, user, system] = lines.pop().split(" ").map(Number);
  return { lines, wall, cpu: user + system };
}

import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import type { CompleterResult } from "node:readline";
import { ignoreErrors } from "../../../core/errors.ts";

/** Completes the last word of `line`: one of `commands` at the start of the line, and otherwise a path. */
export function completeInput(line: string, commands: string[], workspace: string): CompleterResult {
  if (/^\/[a-z]*$/.test(line)) return [commands.filter((command) => command.startsWith(line)), line];
  const path = /[^\s@!"'`(]*$/.exec(line.slice(-1000))?.[0] ?? "";
  const directory = path.slice(0, path.lastIndexOf("/") + 1);
  const prefix = path.slice(directory.length);
  const entries = ignoreErrors(() => readdirSync(resolve(workspace, directory), { withFileTypes: true })) ?? [];
  const names = entries
    .filter(({ name }) => name.startsWith(prefix) && (prefix !== "" || !name.startsWith(".")))
    // readline prints the candidates without sanitizing them.
    .filter(({ name }) => !/[\p{Cc}\p{Cf}]/u.test(name))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
  return [names.sort(), prefix];
}

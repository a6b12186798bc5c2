// Locates the programs that Pawl runs outside the sandbox, which must never come from the workspace.

import { execFile } from "node:child_process";
import { accessSync, constants, existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { ignoreErrors } from "../core/errors.ts";
import { isWithin } from "../core/paths.ts";
import { resolveRealLocation } from "./locations.ts";

/** Lists the absolute directories on PATH that are outside `workspace`. */
export const listTrustedPath = (workspace: string): string[] =>
  [...new Set((process.env.PATH ?? "").split(delimiter))].filter(
    (directory) =>
      isAbsolute(directory) && !isWithin(workspace, directory) && !isWithin(workspace, resolveRealLocation(directory)),
  );

export function findProgram(name: string, directories: string[]): string | undefined {
  return directories
    .map((directory) => join(directory, name))
    .find((file) => existsSync(file) && ignoreErrors(() => isExecutable(file)));
}

function isExecutable(file: string): true {
  accessSync(file, constants.X_OK);
  return true;
}

/** Returns the path of a standard utility, such as `cp`. */
export const findSystemProgram = (name: string, workspace: string): string =>
  findProgram(name, ["/usr/bin", "/bin"]) ?? findProgram(name, listTrustedPath(workspace)) ?? `/usr/bin/${name}`;

/** Runs `program` with an empty environment in `/`, so that neither can influence it. */
export const runProgram = (program: string, args: string[]): Promise<{ stdout: string }> =>
  promisify(execFile)(program, args, { cwd: "/", env: {} });

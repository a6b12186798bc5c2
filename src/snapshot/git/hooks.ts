import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { split } from "shlex";
import untildify from "untildify";
import { ignoreErrors } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import { queryGit } from "../../sandbox/git-query.ts";
import { listLinkedGitDirectories } from "../../sandbox/layout/repositories.ts";
import { listAncestors, readDirectoryEntries, resolveRealLocation } from "../../sandbox/locations.ts";

const COMMAND_KEY = /^(hook\..+\.command|core\.fsmonitor|filter\..+\.(clean|smudge|process))$/;
const INCLUDE_KEY = /^include(if\..+)?\.path$/;
/** Hook managers, as their installed hooks name them, and the files from which they read commands. */
const MANAGER_FILES = Object.entries({
  "pre-commit-config": [".pre-commit-config.yaml"],
  lefthook: ["lefthook.yml", ".lefthook.yml", "lefthook-local.yml", ".lefthook"],
});

/**
 * Lists the workspace-relative paths that the user's next git command would execute or read settings from, outside the
 * sandbox: hook directories and scripts, hook managers' settings, and included configuration files. Omits those in `editable`.
 */
export function listGitExecutedPaths(workspace: string, editable: string[]): string[] {
  const root = [workspace, ...listAncestors(workspace)].find((directory) => existsSync(join(directory, ".git")));
  if (!root) return [];
  const gitDirectory = listLinkedGitDirectories(join(root, ".git")).at(-1) ?? join(root, ".git");
  const entries = queryGit(workspace, ["config", "--list", "-z"])
    .split("\0")
    .map((entry) => entry.split("\n"));
  const hooksPath = entries.findLast(([key]) => key === "core.hookspath")?.[1];
  const hooksDirectory = hooksPath ? resolve(root, untildify(hooksPath)) : join(gitDirectory, "hooks");
  const paths = [
    // Husky's hooks are in `.husky/_`, and each runs the script of the same name in `.husky`.
    basename(hooksDirectory) === "_" ? dirname(hooksDirectory) : hooksDirectory,
    ...listHookDependencies(hooksDirectory, root),
    ...entries.flatMap(([key = "", value = ""]) => {
      if (INCLUDE_KEY.test(key)) return resolve(gitDirectory, untildify(value));
      return COMMAND_KEY.test(key) ? listScripts(value, root) : [];
    }),
  ];
  const isEditable = (path: string): boolean => editable.some((entry) => isWithin(resolve(workspace, entry), path));
  const inWorkspace = [...paths, ...paths.map((path) => resolveRealLocation(path))].filter(
    (path) => path !== workspace && isWithin(workspace, path) && !isWithin(gitDirectory, path) && !isEditable(path),
  );
  return [...new Set(inWorkspace.map((path) => relative(workspace, path)))];
}

/** Lists the targets of hooks that are symbolic links, and the settings of the manager that installed a hook. */
function listHookDependencies(hooksDirectory: string, root: string): string[] {
  const hooks = readDirectoryEntries(hooksDirectory).filter(({ name }) => !name.endsWith(".sample"));
  return hooks.flatMap((entry) => {
    const hook = join(hooksDirectory, entry.name);
    const script = isFile(hook) ? (ignoreErrors(() => readFileSync(hook, "latin1")) ?? "") : "";
    const managerFiles = MANAGER_FILES.flatMap(([manager, files]) => (script.includes(manager) ? files : []));
    return [
      ...(entry.isSymbolicLink() ? [resolveRealLocation(hook)] : []),
      ...managerFiles.map((file) => join(root, file)),
    ];
  });
}

/** Returns the program of `command` and its first operand, as in `sh scripts/lint.sh`, if they are files. */
const listScripts = (command: string, root: string): string[] =>
  (ignoreErrors(() => split(command)) ?? [])
    .filter((word) => !word.startsWith("-"))
    .slice(0, 2)
    .map((word) => resolve(root, untildify(word)))
    .filter(isFile);

const isFile = (path: string): boolean => ignoreErrors(() => statSync(path).isFile()) === true;

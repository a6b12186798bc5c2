// Selects where a stdio server runs, so that code which a model wrote never runs outside the sandbox.
import { existsSync } from "node:fs";
import { basename, delimiter, isAbsolute, resolve } from "node:path";
import { isWithin } from "../../core/paths.ts";
import { mapStrings } from "../../core/text.ts";
import { resolveRealLocation } from "../../sandbox/locations.ts";
import { findProgram } from "../../sandbox/programs.ts";

export interface ServerCommand {
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd?: string;
}

export interface LaunchSpec extends ServerCommand {
  cwd: string;
  /** Whether the server can execute files of the workspace, and therefore runs in the sandbox. */
  loadsWorkspaceCode: boolean;
}

export interface LaunchDirectories {
  /** The directory that the model can modify. */
  workspace: string;
  /** The base of relative paths in the configuration. */
  base: string;
  /** An empty directory that no model can write to. */
  isolated: string;
}

const SCRIPT_PATH = /\.([cm]?[jt]s|[jt]sx|py|sh|rb|php|pl|jar|dll)$/;
const DOT_RELATIVE_PATH = /(?<=^|^--[\w-]+=)\.\.?(\/.*)?$/;
/** Given a script path, these resolve imports from the script's directory and not from the working directory. */
const INTERPRETER = /^(node|python[\d.]*|ruby|php|perl)$/;
const PACKAGE_RUNNER = /^(npx|bunx|pnpx|uvx)$/;
/** These execute code that they find in the working directory or in their arguments. */
const PROJECT_RUNNER =
  /^(npm|pnpm|yarn|bun|deno|tsx|ts-node|uv|poetry|pdm|pipenv|hatch|pixi|fastmcp|mcp|cargo|go|dotnet|java|mvn|gradle|bundle|mix|make|just|task|mise|env|(ba|da|z)?sh)$/;
const CODE_PATH_VARIABLE = /^(PATH|PYTHONPATH|NODE_PATH|NODE_OPTIONS|RUBYLIB|PERL5LIB|CLASSPATH|LD_\w+)$/;

/**
 * A server that loads workspace code keeps its working directory. Any other server starts in `isolated` with its `./`
 * paths made absolute, so that an unrecognised launcher finds no workspace file to execute. The exceptions are an
 * explicit `cwd` and an interpreter that is given an external script.
 */
export function resolveLaunch(server: ServerCommand, directories: LaunchDirectories): LaunchSpec {
  const cwd = resolve(directories.base, server.cwd ?? "");
  const loadsWorkspaceCode = canLoadWorkspaceCode(server, cwd, directories.workspace);
  const keepsDirectory = server.cwd !== undefined || !isInWorkspace(directories.workspace, cwd) || runsScript(server);
  if (loadsWorkspaceCode || keepsDirectory) return { ...server, cwd, loadsWorkspaceCode };
  const absolute = mapStrings(server, (text) => text.replace(DOT_RELATIVE_PATH, (path) => resolve(cwd, path)));
  return { ...absolute, cwd: directories.isolated, loadsWorkspaceCode };
}

/** Lists the existing programs and scripts that the command line names, and the paths that would shadow its module. */
export function listEntryPoints(server: ServerCommand, base: string): string[] {
  const cwd = resolve(base, server.cwd ?? "");
  const paths = [...(server.command.includes("/") ? [server.command] : []), ...listScripts(server)];
  return [...paths.map((path) => resolve(cwd, path)).filter(existsSync), ...listModulePaths(server, cwd)];
}

function canLoadWorkspaceCode(server: ServerCommand, cwd: string, workspace: string): boolean {
  const { command, args, env } = server;
  const isInside = (path: string): boolean => isInWorkspace(workspace, resolve(cwd, path));
  const searchPath = (env.PATH ?? process.env.PATH ?? "").split(delimiter).map((entry) => resolve(cwd, entry));
  const program = command.includes("/") ? command : findProgram(command, searchPath);
  const codePaths = Object.entries(env).flatMap(([name, value]) =>
    CODE_PATH_VARIABLE.test(name) ? listPaths(value) : [],
  );
  if ([program ?? "/", ...listScripts(server), ...codePaths].some(isInside)) return true;
  if (runsScript(server)) return isInside(args[0] ?? "");
  if (server.cwd !== undefined && isInside(".")) return true;

  const modulePaths = listModulePaths(server, cwd);
  if (modulePaths.length > 0) return modulePaths.some((path) => isInside(path) && existsSync(path));
  const name = basename(command);
  if (PACKAGE_RUNNER.test(name) && isFetchedPackage(server)) {
    // Arguments after the package name are the server's data, such as a directory to serve.
    const packageIndex = args.findIndex((argument) => !argument.startsWith("-"));
    return args
      .slice(0, packageIndex + 1)
      .flatMap(listPaths)
      .some(isInside);
  }
  const isLauncher = [INTERPRETER, PACKAGE_RUNNER, PROJECT_RUNNER].some((pattern) => pattern.test(name));
  return isLauncher && [".", ...args.flatMap(listPaths)].some(isInside);
}

/** Tests both spellings: the model can replace a symbolic link in the workspace, or the file that a link points to. */
const isInWorkspace = (workspace: string, path: string): boolean =>
  isWithin(workspace, path) || isWithin(workspace, resolveRealLocation(path));

const listPaths = (text: string): string[] =>
  text.split(/[\s:=]/).filter((token) => isAbsolute(token) || token.startsWith("."));

const listScripts = ({ args }: ServerCommand): string[] =>
  args.filter((argument) => SCRIPT_PATH.test(argument)).map((argument) => argument.replace(/^--[\w-]+=/, ""));

/** Whether the command is an interpreter whose first argument is an absolute or `../` script path. */
const runsScript = ({ command, args: [first = ""] }: ServerCommand): boolean =>
  INTERPRETER.test(basename(command)) && /^(\/|\.\.\/)/.test(first);

/** Without `--yes` or a version, the name may refer to a package that is installed in the workspace. */
const isFetchedPackage = ({ command, args }: ServerCommand): boolean =>
  basename(command) === "uvx" || args.some((argument) => /^(-y|--yes)$|.@(latest|\d)/.test(argument));

function listModulePaths({ command, args }: ServerCommand, directory: string): string[] {
  const runsModule = /^python[\d.]*$/.test(basename(command)) && args.includes("-m");
  const name = runsModule && args[args.indexOf("-m") + 1]?.split(".")[0];
  return name ? [name, `${name}.py`, `src/${name}`].map((path) => resolve(directory, path)) : [];
}

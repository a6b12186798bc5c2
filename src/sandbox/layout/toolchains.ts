import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { isWithin } from "../../core/paths.ts";
import { listAncestors, readDirectoryEntries, resolveRealLocation } from "../locations.ts";
import { listTrustedPath } from "../programs.ts";
import { readPathVariable, resolveHomePaths } from "./home-paths.ts";

const INSTALLED = `.pyenv .nvm .rustup .cargo/bin .cargo/config.toml .asdf .tool-versions .volta .fnm .bun .deno .rbenv
  .rvm .gem .sdkman .ghcup .opam .dotnet .nix-profile .virtualenvs miniconda3 anaconda3 miniforge3 .conda/envs .local/lib
  .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools .local/share/mise .config/mise
  .local/share/fnm .local/share/pnpm .local/share/virtualenvs .cache/pypoetry/virtualenvs .cache/ms-playwright
  .cache/puppeteer .cache/node/corepack`.split(/\s+/);

/** Tools write to these even when they fetch nothing. */
const CACHES = `.cargo/registry .cargo/git go/pkg/mod .cache/go-build .npm/_cacache .m2/repository .gradle/caches
  .gradle/wrapper .yarn/berry/cache .local/share/pnpm/store`.split(/\s+/);

const TOOLCHAIN_VARIABLES =
  `RUSTUP_HOME PYENV_ROOT RBENV_ROOT DOTNET_ROOT GOROOT JAVA_HOME VOLTA_HOME PNPM_HOME GEM_HOME GEM_PATH
  ANDROID_HOME NVM_DIR ASDF_DATA_DIR VIRTUAL_ENV CONDA_PREFIX LD_LIBRARY_PATH PLAYWRIGHT_BROWSERS_PATH`.split(/\s+/);

/**
 * Lists the directories that appear empty to commands: those with the user's files, or with other programs' sockets.
 */
export function listPrivateDirectories(): string[] {
  const directories = ["/home", "/root", "/tmp", "/var/tmp", "/run", "/mnt", "/media", homedir()];
  return [...new Set(directories.filter(existsSync).map((directory) => resolveRealLocation(directory)))].filter(
    (path) => path !== "/",
  );
}

export interface Toolchains {
  installed: string[];
  caches: string[];
  /** Each `node_modules` above the workspace. Vite and others keep temporary files there. */
  packages: string[];
}

/** Finds the paths inside the private directories that the user's programs need. */
export function findToolchains(workspace: string): Toolchains {
  const privatePaths = listPrivateDirectories();
  const onPath = listTrustedPath(workspace).filter((directory) =>
    privatePaths.some((each) => isWithin(each, directory)),
  );
  const linked = onPath.flatMap((directory) =>
    readDirectoryEntries(directory)
      .filter((entry) => entry.isSymbolicLink())
      .map((entry) => resolveRealLocation(join(directory, entry.name))),
  );
  const installed = [
    ...resolveHomePaths(INSTALLED),
    ...TOOLCHAIN_VARIABLES.flatMap(readPathVariable),
    ...onPath.map((directory) => findInstallation(directory) ?? directory),
    ...[process.execPath, ...linked].flatMap(listProgramFiles),
  ];
  const packages = listAncestors(workspace)
    .map((directory) => join(directory, "node_modules"))
    .filter((directory) => !isWithin(resolveRealLocation(directory), workspace));
  const isMountable = (path: string): boolean => existsSync(path) && !privatePaths.includes(resolveRealLocation(path));
  return {
    installed: [...new Set(installed)].filter(isMountable),
    caches: resolveHomePaths(CACHES).filter(isMountable),
    packages: packages.filter(isMountable),
  };
}

/** Returns the installation that contains `program`, or else the file itself, both before and after resolving links. */
export function listProgramFiles(program: string): string[] {
  return [program, resolveRealLocation(program)].map((file) => findInstallation(dirname(file)) ?? file);
}

function findInstallation(directory: string): string | undefined {
  const packages = [directory, ...listAncestors(directory)].findLast((each) => basename(each) === "node_modules");
  if (packages) return packages;
  const prefix = dirname(directory);
  const hasLibraries = ["lib", "libexec"].some((part) => existsSync(join(prefix, part)));
  if (!hasLibraries || !/^(s?bin|shims)$/.test(basename(directory))) return undefined;
  const shared = [...listPrivateDirectories(), "/", join(homedir(), ".local")];
  return shared.includes(prefix) ? undefined : prefix;
}

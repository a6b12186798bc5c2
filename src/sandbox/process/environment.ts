import { existsSync } from "node:fs";
import { join } from "node:path";
import { resolveHomePaths } from "../layout/home-paths.ts";
import type { Access, SandboxOptions } from "../sandbox.ts";

/** The variables that identify the user, the locale and the toolchains. */
const INHERITED =
  /^(CI|PATH|HOME|USER|LOGNAME|TZ|LANG|LANGUAGE|LC_[A-Z]+|LD_LIBRARY_PATH|PKG_CONFIG_PATH|CC|CXX|(JAVA|CARGO|RUSTUP|VOLTA|PNPM|GEM|ANDROID)_HOME|(PYENV|RBENV|DOTNET)_ROOT|(PYENV|RBENV)_VERSION|RUSTUP_TOOLCHAIN|NVM_DIR|ASDF_DATA_DIR|GO(ROOT|PATH|MODCACHE|TOOLCHAIN)|GEM_PATH|NODE_PATH|PYTHONPATH|VIRTUAL_ENV|CONDA_PREFIX|PLAYWRIGHT_BROWSERS_PATH)$/;
const INHERITED_WITH_NETWORK =
  /^((https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(REQUESTS|CURL)_CA_BUNDLE|GOPROXY|PIP_INDEX_URL|npm_config_registry)$/i;

/**
 * Disables prompts, pagers and editors. Python bytecode is disabled so that a stale `.pyc` never replaces its source.
 */
const NONINTERACTIVE_DEFAULTS = {
  TERM: "dumb",
  NO_COLOR: "1",
  PAGER: "cat",
  GIT_PAGER: "cat",
  EDITOR: "false",
  VISUAL: "false",
  GIT_EDITOR: "false",
  GIT_TERMINAL_PROMPT: "0",
  GIT_OPTIONAL_LOCKS: "0",
  DEBIAN_FRONTEND: "noninteractive",
  PYTHONDONTWRITEBYTECODE: "1",
  PYTHONUNBUFFERED: "1",
  npm_config_update_notifier: "false",
};

export const hasNetwork = (options: SandboxOptions, access: Access): boolean =>
  options.network || access.grant?.network === true;

export function createCleanEnvironment(options: SandboxOptions, access: Access): Record<string, string> {
  const granted = [...options.env, ...(access.grant?.env ?? [])];
  const online = hasNetwork(options, access) || !options.isolate;
  const env: Record<string, string> = {
    LANG: "C.UTF-8",
    ...NONINTERACTIVE_DEFAULTS,
    ...getPnpmEnvironment(options.workspace),
  };
  for (const name of Object.keys(process.env)) {
    const isInherited = INHERITED.test(name) || granted.includes(name) || (online && INHERITED_WITH_NETWORK.test(name));
    if (isInherited) env[name] = process.env[name] ?? "";
  }
  return env;
}

/**
 * pnpm selects a store from which it can hard-link into the project, and refuses to run if that is not the store that
 * `node_modules` was installed from. No link can cross the sandbox's mounts, so the user's store is named explicitly.
 */
function getPnpmEnvironment(workspace: string): Record<string, string> {
  if (!existsSync(join(workspace, "pnpm-lock.yaml"))) return {};
  const store = resolveHomePaths([".local/share/pnpm/store"]).findLast(existsSync);
  return store ? { npm_config_store_dir: store, pnpm_config_store_dir: store } : {};
}

import { spawnSync } from "node:child_process";
import { findProgram, listTrustedPath } from "./programs.ts";

const TIMEOUT_MS = 5000;
const MAX_OUTPUT_BYTES = 64 << 20;
const INHERITED_VARIABLE = /^(HOME|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/;

/**
 * Runs a read-only git command in `workspace`, without starting other programs or fetching objects. Returns its output,
 * which is empty outside a repository and partial after a timeout.
 */
export function queryGit(workspace: string, args: string[], input?: string): string {
  const git = findProgram("git", listTrustedPath(workspace));
  if (!git) return "";
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED_VARIABLE.test(name));
  const { stdout } = spawnSync(git, ["-c", "core.fsmonitor=false", ...args], {
    cwd: workspace,
    env: { ...Object.fromEntries(inherited), GIT_ALLOW_PROTOCOL: "none", GIT_OPTIONAL_LOCKS: "0" },
    input,
    encoding: "utf8",
    timeout: TIMEOUT_MS,
    maxBuffer: MAX_OUTPUT_BYTES,
  });
  return stdout ?? "";
}

import { relative, resolve } from "node:path";
import { isWithin } from "../core/paths.ts";
import { ToolError } from "../core/tool.ts";
import { findOverlay, resolveCopyPath } from "./copy-paths.ts";
import { listCredentialPaths } from "./layout/credentials.ts";
import { resolveRealLocation, resolveRealPaths } from "./locations.ts";
import type { Access, SandboxOptions } from "./sandbox.ts";

export interface ResolvedPath {
  /** The host path of the content, with every symbolic link resolved. */
  absolute: string;
  /** Relative to the workspace; "." for the workspace itself. */
  relative: string;
}

type Grants = Pick<SandboxOptions, "workspace" | "origin" | "writable" | "readable" | "secret" | "spillDirectory">;

const MAX_PATH_CHARS = 4096;

/** Resolved once for each sandbox, as there are dozens. */
const credentialsByGrants = new WeakMap<Grants, string[]>();

/** Resolves `path` for a file tool, and throws a `ToolError` if a command would be denied the same access. */
export function resolveConfinedPath(
  options: Grants,
  access: Access,
  path: string,
  mode: "read" | "write",
): ResolvedPath {
  if (path.includes("\0") || path.length > MAX_PATH_CHARS) {
    throw new ToolError(`Cannot ${mode} that path: it is not a valid file name. Give a path such as src/main.py.`, {
      kind: "invalid",
    });
  }
  const workspace = resolveRealLocation(resolve(options.workspace));
  const { logical, physical } = resolveCopyPath({ workspace, origin: options.origin }, path);
  const target = { absolute: logical, relative: relative(workspace, logical) || "." };
  const reason = getDenialReason({ ...options, workspace }, getCredentialPaths(options), access, target, mode);
  if (reason) throw new ToolError(`Cannot ${mode} ${path}: ${reason}`, { kind: "permission" });
  return { ...target, absolute: physical };
}

function getCredentialPaths(options: Grants): string[] {
  const paths = credentialsByGrants.get(options) ?? resolveRealPaths("/", listCredentialPaths());
  credentialsByGrants.set(options, paths);
  return paths;
}

function getDenialReason(
  options: Grants,
  credentials: string[],
  access: Access,
  target: ResolvedPath,
  mode: "read" | "write",
): string | undefined {
  const containsTarget = (directory: string): boolean => isWithin(directory, target.absolute);
  const filterContaining = (paths: string[]): string[] =>
    paths.map((path) => resolveCopyPath(options, path).logical).filter(containsTarget);
  const writable = [options.workspace, ...options.writable, ...(access.grant?.writable ?? [])];
  const readable = [...options.readable, ...(access.grant?.readable ?? []), options.spillDirectory];
  const grants = filterContaining(mode === "write" ? writable : [...writable, ...readable]);
  if (grants.length === 0) return `it leads outside the workspace. Use a path inside ${options.workspace}.`;

  // The innermost rule applies: the spill directory and the working copy are inside Pawl's state directory.
  const isUngranted = (directory: string): boolean => !grants.some((grant) => isWithin(directory, grant));
  if ([...filterContaining(options.secret), ...credentials.filter(containsTarget)].some(isUngranted)) {
    return "it holds credentials or Pawl's own state. Work without it, or call ask if the task needs it.";
  }
  if (filterContaining(access.hidden).length > 0) {
    return "it belongs to a hidden check. Solve the task as it is stated, without this file.";
  }
  const inGit = target.relative.toLowerCase().split("/").includes(".git");
  if (mode === "read") {
    return inGit && access.hidden.length > 0 ? "git's store is closed in this run. Read the working files." : undefined;
  }
  if (inGit) return "git's own files are read-only. Change the working files; Pawl commits accepted work.";
  if (findOverlay(options, target.relative)) return "it is in a dependency or build directory. Use bash to change it.";
  if (filterContaining(access.readOnly).length > 0) {
    return "it is protected. Change other files; if this one is itself wrong, call blocked and say why.";
  }
  return undefined;
}

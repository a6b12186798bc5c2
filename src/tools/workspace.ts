import { isAbsolute, relative, resolve, sep } from "node:path";
import * as z from "zod";
import { ignoreErrors } from "../core/errors.ts";
import { isWithin } from "../core/paths.ts";
import type { Service } from "../core/plan.ts";
import { type Permission, ToolError } from "../core/tool.ts";
import { listCredentialPaths } from "../sandbox/layout/credentials.ts";
import { resolveRealPaths } from "../sandbox/locations.ts";
import { type ResolvedPath, resolveConfinedPath } from "../sandbox/paths.ts";
import type { Access, Sandbox, Shell } from "../sandbox/sandbox.ts";

/** The directory that a session's tools operate on, with that session's permissions. */
export interface Workspace {
  sandbox: Sandbox;
  shell: Shell;
  access: Access;
  /** Returns the reason why `relativePath` must not be written, if there is one. */
  getWriteDenial?(relativePath: string): string | undefined;
  commandPermission?(command: string): Permission;
  /** Called before a service starts. Returns the service definition to use. */
  admitService?(service: Service): Service;
  /** Called immediately before a file is written. */
  beforeWrite?(relativePath: string): void;
}

export type { ResolvedPath };

/** Small models send numbers as strings. */
export const optionalNumber = z.coerce.number().optional();

export function resolveReadablePath({ sandbox, access }: Workspace, path: string): ResolvedPath {
  return resolveConfinedPath(sandbox.options, access, path, "read");
}

export const isReadable = (workspace: Workspace, path: string): boolean =>
  ignoreErrors(() => resolveReadablePath(workspace, path)) !== undefined;

/** Returns a cached `isReadable` for a directory walk that starts at a readable path and follows no symlinks. */
export function createWalkFilter(workspace: Workspace): (path: string) => boolean {
  const { options } = workspace.sandbox;
  const deniedPaths = [...workspace.access.hidden, ...options.secret, ...listCredentialPaths()];
  const boundaries = resolveRealPaths(options.workspace, [...deniedPaths, ...listGrantedPaths(workspace)]);
  const cache = new Map<string, boolean>();
  return (path) => {
    const absolutePath = resolve(options.workspace, path);
    // Paths inside the same set of boundaries have the same permissions.
    const key = boundaries.filter((directory) => isWithin(directory, absolutePath)).join("\0");
    const readable = cache.get(key) ?? isReadable(workspace, absolutePath);
    cache.set(key, readable);
    return readable;
  };
}

function listGrantedPaths({ sandbox: { options }, access: { grant } }: Workspace): string[] {
  const directories = [options.readable, options.writable, grant?.readable ?? [], grant?.writable ?? []];
  return [options.workspace, options.spillDirectory, ...directories.flat()];
}

/** Checks `workspace.getWriteDenial` first, before and after resolving symlinks, because its message is the most specific. */
export function resolveWritablePath(workspace: Workspace, path: string): ResolvedPath {
  const { options } = workspace.sandbox;
  assertUnprotected(workspace, relative(options.workspace, resolve(options.workspace, path)));
  if (isReadable(workspace, path)) assertUnprotected(workspace, resolveReadablePath(workspace, path).relative);
  return resolveConfinedPath(options, workspace.access, path, "write");
}

function assertUnprotected(workspace: Workspace, path: string): void {
  const isInWorkspace = !isAbsolute(path) && path.split(sep)[0] !== "..";
  const reason = isInWorkspace ? workspace.getWriteDenial?.(path) : undefined;
  if (reason) throw new ToolError(reason, { kind: "permission" });
}

export const createArgumentError = (message: string): ToolError => new ToolError(message, { kind: "invalid" });

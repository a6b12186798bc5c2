import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ignoreErrors } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import { listAncestors, resolveRealLocation, resolveRealPaths } from "../locations.ts";
import type { Access, SandboxOptions } from "../sandbox.ts";
import { listCredentialPaths } from "./credentials.ts";
import { findRepositories, type Repositories } from "./repositories.ts";
import { findToolchains, listPrivateDirectories, type Toolchains } from "./toolchains.ts";

/**
 * - `discard`: the host's content; writes are discarded.
 * - `private`: an empty, writable directory.
 * - `hidden`: neither readable nor writable.
 */
export type MountMode = "read" | "write" | "discard" | "private" | "hidden";

/** The mount mode of each path. An unlisted path has the mode of its nearest listed ancestor. */
export class MountTable extends Map<string, MountMode> {
  /** The symbolic links to recreate inside invisible directories, each with its resolved target. */
  readonly links = new Map<string, string>();

  /** `exists` reports whether there is anything to mount at a path. */
  constructor(private readonly exists: (path: string) => boolean) {
    super();
  }

  getMode(path: string): MountMode {
    return this.get(path) ?? this.get(listAncestors(path).find((directory) => this.has(directory)) ?? "/") ?? "read";
  }

  isVisible(path: string): boolean {
    return !["private", "hidden"].includes(this.getMode(path));
  }

  isWritable(path: string): boolean {
    return ["write", "discard"].includes(this.getMode(path));
  }

  /** Sets the mode of those `paths` that exist and satisfy `predicate`, outermost first. */
  setMode(mode: MountMode, paths: string[], predicate: (path: string) => boolean = () => true): void {
    for (const path of paths.toSorted()) if (predicate(path) && this.exists(path)) this.set(path, mode);
  }

  listOuterFirst(): [string, MountMode][] {
    return [...this].sort(([a], [b]) => (a < b ? -1 : 1));
  }
}

/** The host's paths, detected once for all shells of a sandbox. */
export interface HostPaths {
  toolchains: Toolchains;
  repositories: Repositories;
  /** The directory of Pawl's temporary files, including those of other shells. */
  scratch: string;
  /** Returns the host path that supplies the content of a path in the sandbox. */
  getSource(path: string): string;
}

export const findHostPaths = (workspace: string, scratch: string): Omit<HostPaths, "getSource"> => ({
  toolchains: findToolchains(workspace),
  repositories: findRepositories(workspace),
  scratch,
});

export function buildMountTable(
  options: SandboxOptions,
  access: Access,
  hostPaths: HostPaths,
  writesOnly?: string[],
): MountTable {
  const mountTable = new MountTable((path) => existsSync(hostPaths.getSource(path)));
  mountTable.setMode("private", listPrivateDirectories());
  mountToolchains(mountTable, options, hostPaths);
  applyGrants(mountTable, options, access);
  if (writesOnly) {
    mountTable.set(options.workspace, "read");
    mountTable.setMode("write", writesOnly);
  }
  applyRestrictions(mountTable, options, access, hostPaths);
  for (const { lower } of options.origin?.overlays ?? [])
    if (mountTable.isVisible(lower)) mountTable.set(lower, mountTable.getMode(lower));
  pinParents(mountTable);
  recreateLinks(mountTable, options, access, hostPaths.toolchains);
  return mountTable;
}

function mountToolchains(
  mountTable: MountTable,
  { workspace, secret }: SandboxOptions,
  { toolchains, repositories }: HostPaths,
): void {
  const hiddenPaths = resolveRealPaths(workspace, secret);
  const excludeHidden = (paths: string[]): string[] =>
    resolveRealPaths(workspace, paths).filter((path) => !hiddenPaths.some((directory) => isWithin(directory, path)));
  const needsMount = (path: string): boolean =>
    !mountTable.isVisible(path) && !mountTable.has(path) && !isWithin(workspace, path);
  const above = repositories.above ? [repositories.above] : [];
  // A repository of the whole home directory is as private as the directory.
  const isHomeRepository = (path: string): boolean =>
    above.some((top) => mountTable.has(top) && path === join(top, ".git"));
  const metadata = repositories.metadata.filter((path) => !isHomeRepository(path));
  mountTable.setMode("read", excludeHidden([...toolchains.installed, "/etc/resolv.conf"]), needsMount);
  mountTable.setMode("read", [...above, ...metadata], needsMount);
  const cacheDirectories = [...excludeHidden(toolchains.caches), ...resolveRealPaths(workspace, toolchains.packages)];
  mountTable.setMode("discard", cacheDirectories, (path) => !isWithin(workspace, path));
}

function applyGrants(mountTable: MountTable, options: SandboxOptions, access: Access): void {
  const { workspace } = options;
  const isOutside = (path: string): boolean => !isWithin(workspace, path);
  // The model controls the links in the workspace, so their targets are never made readable.
  const protectedOutside = access.readOnly.filter((path) => isOutside(resolve(workspace, path)));
  const readable = [
    ...options.readable,
    ...(access.grant?.readable ?? []),
    ...protectedOutside,
    options.spillDirectory,
  ];
  const writable = resolveRealPaths(workspace, [...options.writable, ...(access.grant?.writable ?? [])]);
  mountTable.setMode(
    "private",
    resolveRealPaths(workspace, access.grant?.privateDirectories),
    (path) => isOutside(path) && !mountTable.has(path),
  );
  mountTable.setMode("read", resolveRealPaths(workspace, readable), isOutside);
  for (const path of mountTable.keys()) {
    if (mountTable.isVisible(path) && writable.some((directory) => isWithin(directory, path))) mountTable.delete(path);
  }
  mountTable.setMode("write", writable, (path) => isOutside(path) || !access.discardWrites);
  mountTable.set(workspace, access.discardWrites ? "discard" : "write");
}

function applyRestrictions(
  mountTable: MountTable,
  options: SandboxOptions,
  access: Access,
  hostPaths: HostPaths,
): void {
  const { workspace } = options;
  const { metadata, history } = hostPaths.repositories;
  const hidden = access.hidden.length > 0 ? resolveRealPaths(workspace, [...access.hidden, ...history]) : [];
  const secret = resolveRealPaths(workspace, [
    ...options.secret,
    hostPaths.scratch,
    ...listCredentialPaths().filter(existsSync),
  ]);
  const hiddenPaths = new Set(hidden);
  for (const path of mountTable.keys())
    if (listAncestors(path).some((directory) => hiddenPaths.has(directory))) mountTable.delete(path);
  mountTable.setMode("hidden", secret, (path) => mountTable.isVisible(path) && !mountTable.has(path));
  mountTable.setMode("hidden", [...hidden, ...listHostSockets()], (path) => mountTable.isVisible(path));
  const readOnly = resolveRealPaths(workspace, [...metadata, ...access.readOnly]);
  const readOnlyPaths = new Set(readOnly);
  for (const path of mountTable.keys()) {
    const isInReadOnly =
      isWithin(workspace, path) && listAncestors(path).some((directory) => readOnlyPaths.has(directory));
    if (isInReadOnly && path !== workspace && mountTable.isWritable(path)) mountTable.delete(path);
  }
  mountTable.setMode("read", readOnly, (path) => mountTable.isWritable(path));
  mountTable.setMode(
    "read",
    resolveRealPaths(workspace, [options.spillDirectory]),
    (path) => mountTable.getMode(path) !== "read",
  );
}

/** Makes each writable ancestor of a mount a mount point too, since only mount points cannot be renamed. */
function pinParents(mountTable: MountTable): void {
  for (const path of [...mountTable.keys()]) {
    for (const directory of listAncestors(path))
      if (mountTable.isWritable(directory)) mountTable.set(directory, mountTable.getMode(directory));
  }
}

/**
 * Recreates the links that private directories conceal. Mounting a link's target a second time would expose what is
 * hidden within it. The workspace gets no second path, since protected files are mounted under the first only.
 */
function recreateLinks(
  mountTable: MountTable,
  options: SandboxOptions,
  { grant }: Access,
  toolchains: Toolchains,
): void {
  const granted = [options.readable, options.writable, grant?.readable ?? [], grant?.writable ?? []];
  const paths = [...Object.values(toolchains), ...granted].flat().map((path) => resolve(options.workspace, path));
  for (const path of new Set(paths.toSorted())) {
    if (
      mountTable.isVisible(path) ||
      mountTable.has(path) ||
      listAncestors(path).some((directory) => mountTable.links.has(directory))
    )
      continue;
    const real = resolveRealLocation(path);
    if (mountTable.isVisible(real) && !isWithin(real, options.workspace)) mountTable.links.set(path, real);
  }
}

/**
 * Lists the host's listening Unix sockets. They must be hidden, since a read-only mount does not prevent a connection.
 */
export function listHostSockets(): string[] {
  const table = ignoreErrors(() => readFileSync("/proc/net/unix", "utf8")) ?? "";
  const paths = new Set(Array.from(table.matchAll(/ 01 +\d+ (\/.*)$/gm), (match) => match[1] ?? ""));
  return [...paths].filter((path) => !path.startsWith("/run/")).map((path) => resolveRealLocation(path));
}

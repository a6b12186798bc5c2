import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, relative } from "node:path";
import { ignoreErrors } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import { findOverlay, rebasePath } from "../copy-paths.ts";
import type { MountMode, MountTable } from "../layout/mount-table.ts";
import { listAncestors, resolveRealLocation } from "../locations.ts";
import { findSystemProgram, runProgram } from "../programs.ts";
import type { BubblewrapBackend } from "./backend.ts";
import { createStagingArgv, type Mount } from "./staging.ts";

/** Above this number of mounts in the workspace, staging them is faster. */
const MAX_DIRECT_MOUNTS = 32;
/** Tools fail if these caches are read-only, and work if they are absent. */
const OPTIONAL_CACHES = ["go-build", "_cacache"];

interface MountOptions {
  /** Whether writes to the working copy's overlays persist. */
  ownsOverlays: boolean;
  /** The host directory to mount at `/tmp`; without one, `/tmp` is a tmpfs. */
  tmp: string | undefined;
  newDirectory(): string;
}

interface MountPlan {
  /** Mounts to make before bubblewrap starts. */
  staged: Mount[];
  /** Replacements for bubblewrap's default arguments, by mount target. */
  overrides: Map<string, string[]>;
}

const DEFAULT_PLAN: MountPlan = { staged: [], overrides: new Map() };

/** Converts `layout` into the command prefix that goes before bubblewrap, and bubblewrap's mount arguments. */
export async function planMounts(
  mountTable: MountTable,
  host: BubblewrapBackend,
  options: MountOptions,
): Promise<{ before: string[]; args: string[] }> {
  const { workspace } = host.options;
  protectTmpParents(mountTable);
  const mounts = mountTable.listOuterFirst().flatMap(([path, view]) => createMount(host, path, view, options) ?? []);
  const inner = mounts.filter(({ target }) => isWithin(workspace, target));
  const caches = mounts.filter(({ target, view }) => view === "discard" && !isWithin(workspace, target));
  const plans = await Promise.all([planWorkspace(inner, host, options), planCaches(caches, host)]);
  const staged = plans.flatMap((plan) => plan.staged);
  const overrides = new Map(plans.flatMap((plan) => [...plan.overrides]));
  if (options.tmp && mountTable.get("/tmp") === "private") overrides.set("/tmp", ["--bind", options.tmp, "/tmp"]);
  // A shell's /tmp outlasts a restart, so a link created there would already exist at the next start.
  const links = [...mountTable.links].filter(([path]) => dirname(path) !== "/tmp");
  return {
    before: staged.length > 0 ? createStagingArgv(staged, options.newDirectory(), host.capabilities, workspace) : [],
    args: [
      ...mounts.flatMap((mount) => overrides.get(mount.target) ?? getMountArguments(mount)),
      ...links.flatMap(([path, target]) => ["--symlink", target, path]),
      ...mounts.filter(isHiddenDirectory).flatMap(({ target }) => ["--remount-ro", target]),
    ],
  };
}

/** Returns undefined for a mount that would expose the user's directory to writes, or follow a link in the copy. */
function createMount(
  host: BubblewrapBackend,
  target: string,
  view: MountMode,
  { ownsOverlays }: MountOptions,
): Mount | undefined {
  const { workspace, origin } = host.options;
  const source = host.getSource(target);
  if (!origin || !isWithin(workspace, target)) return { source, target, view };
  const copyPath = host.toCopyPath(target);
  if (resolveRealLocation(copyPath) !== copyPath) return undefined;
  if (source === copyPath) return { source, target, view };

  const overlay = findOverlay(host.options, relative(workspace, target));
  if (overlay?.lower === target && view !== "hidden") {
    if (!existsSync(source)) return undefined;
    mkdirSync(copyPath, { recursive: true });
    return { source, target, view: ownsOverlays ? view : "discard", overlay };
  }
  if (view !== "read" && view !== "hidden") return undefined;
  if (!overlay) createMountPoint(copyPath, source);
  return { source, target, view };
}

/** Bubblewrap cannot create a missing mount point in a workspace that it has mounted read-only. */
function createMountPoint(path: string, source: string): void {
  const isDirectory = isDirectoryPath(source);
  ignoreErrors(() => {
    mkdirSync(isDirectory ? path : dirname(path), { recursive: true });
    if (!isDirectory) writeFileSync(path, "", { flag: "wx" });
  });
}

async function planWorkspace(mounts: Mount[], host: BubblewrapBackend, options: MountOptions): Promise<MountPlan> {
  const { copyDirectory } = host;
  const view = mounts[0]?.view;
  const probeMounts: Mount[] = [{ source: copyDirectory, target: copyDirectory, view: "discard" }];
  const needsOverlay = view === "discard" || mounts.some(({ overlay }) => overlay);
  const mounter = needsOverlay ? await host.findMounter(probeMounts) : "bubblewrap";
  if (!mounter) return planThrowawayCopy(mounts, host, options.newDirectory());
  const hasManyMounts = view !== "read" && mounts.length > MAX_DIRECT_MOUNTS;
  if (mounter !== "staging" && !(hasManyMounts && (await host.canStage(probeMounts)))) return DEFAULT_PLAN;

  const hiddenDirectories = mounts.filter(isHiddenDirectory).map(({ target }) => target);
  const staged = mounts.filter(({ target }) => !hiddenDirectories.some((directory) => isWithin(directory, target)));
  const getArguments = (target: string): string[] =>
    target === host.options.workspace ? ["--bind", copyDirectory, target] : [];
  return {
    staged: staged.map((mount) => ({ ...mount, target: host.toCopyPath(mount.target) })),
    overrides: new Map(staged.map(({ target }) => [target, getArguments(target)])),
  };
}

/** Without overlays, writes are discarded by making them in a temporary copy at `directory`. */
async function planThrowawayCopy(mounts: Mount[], host: BubblewrapBackend, directory: string): Promise<MountPlan> {
  const { copyDirectory, options } = host;
  await runProgram(findSystemProgram("cp", options.workspace), [
    "-a",
    "--reflink=auto",
    `${copyDirectory}/.`,
    directory,
  ]);
  const copied = mounts.filter(({ view }) => view === "discard").map(({ target }) => target);
  return {
    staged: [],
    overrides: new Map(copied.map((path) => [path, ["--bind", rebasePath(path, options.workspace, directory), path]])),
  };
}

async function planCaches(mounts: Mount[], host: BubblewrapBackend): Promise<MountPlan> {
  const mounter = mounts.length > 0 ? await host.findMounter(mounts) : "bubblewrap";
  if (mounter === "bubblewrap") return DEFAULT_PLAN;
  const getArguments = (mount: Mount): string[] => {
    if (mounter === "staging") return getMountArguments({ ...mount, view: "write" });
    return OPTIONAL_CACHES.includes(basename(mount.target)) ? [] : getMountArguments({ ...mount, view: "read" });
  };
  return {
    staged: mounter === "staging" ? mounts : [],
    overrides: new Map(mounts.map((mount) => [mount.target, getArguments(mount)])),
  };
}

/**
 * Makes the ancestors of each mount under `/tmp` read-only. A write beside the workspace then fails instead of
 * appearing to succeed, and no command can insert a link on the path to a mount point for the next start to follow.
 */
function protectTmpParents(mountTable: MountTable): void {
  const topDirectories = [...mountTable.keys(), ...mountTable.links.keys()].flatMap((path) =>
    listAncestors(path).filter((directory) => /^\/tmp\/[^/]+$/.test(directory)),
  );
  for (const top of topDirectories)
    if (mountTable.getMode(top) === "private" && !mountTable.has(top)) mountTable.set(top, "hidden");
}

export function getMountArguments(mount: Mount): string[] {
  const { source, target, view, overlay } = mount;
  if (overlay) {
    const lower = ["--overlay-src", source];
    if (view === "write") return [...lower, "--overlay", overlay.upper, overlay.work, target];
    return [...lower, "--overlay-src", overlay.upper, view === "read" ? "--ro-overlay" : "--tmp-overlay", target];
  }
  switch (view) {
    case "read":
      return ["--ro-bind-try", source, target];
    case "write":
      return ["--bind", source, target];
    case "discard":
      return ["--overlay-src", source, "--tmp-overlay", target];
    case "private":
      return ["--tmpfs", target];
    case "hidden":
      // A device on a nodev mount cannot be opened.
      return isHiddenDirectory(mount) ? ["--tmpfs", target] : ["--ro-bind", "/dev/null", target];
  }
}

const isDirectoryPath = (path: string): boolean => ignoreErrors(() => statSync(path).isDirectory()) === true;

const isHiddenDirectory = ({ source, view }: Mount): boolean => view === "hidden" && isDirectoryPath(source);

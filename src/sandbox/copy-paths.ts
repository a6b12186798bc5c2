// Path translation between a working copy on the host and the user's directory, at whose path commands see the copy.

import { lstatSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { ignoreErrors } from "../core/errors.ts";
import { isWithin } from "../core/paths.ts";
import { escapeRegExp } from "../core/text.ts";
import { resolveRealLocation } from "./locations.ts";
import type { Overlay, SandboxOptions } from "./sandbox.ts";

type CopyOptions = Pick<SandboxOptions, "workspace" | "origin">;

/** Limits how often resolution follows a link that leads from the copy back to the user's directory. */
const MAX_REDIRECTS = 16;

/** Replaces the prefix `from` of `path` with `to`. A path outside `from` is returned unchanged. */
export const rebasePath = (path: string, from: string, to: string): string =>
  isWithin(from, path) ? join(to, relative(from, path)) : path;

/** Replaces each mention of the directory `from` in `text` with `to`. Longer names that start with `from` are kept. */
export const replacePathInText = (text: string, from: string, to: string): string =>
  text.replace(new RegExp(`(?<![\\w.-])${escapeRegExp(from)}(?![\\w.-])`, "g"), () => to);

export const getUserDirectory = ({ workspace, origin }: CopyOptions): string => origin?.directory ?? workspace;

/** Returns the overlay that contains the workspace-relative `path`. */
export const findOverlay = ({ origin }: CopyOptions, path: string): Overlay | undefined =>
  origin?.overlays.find((overlay) => isWithin(overlay.path, path));

/** Returns the host path that has the content of the workspace-relative `path`: in the copy, or in an overlay's layer. */
export function resolveReadPath(options: CopyOptions, path: string): string {
  const overlay = findOverlay(options, path);
  if (!overlay) return join(options.workspace, path);
  const upperPath = rebasePath(path, overlay.path, overlay.upper);
  const lowerPath = rebasePath(path, overlay.path, overlay.lower);
  const [upper, lower] = [upperPath, lowerPath].map((file) => ignoreErrors(() => lstatSync(file)));
  // An upper directory lists only the changed entries, so the lower one is the closer listing.
  return !upper || (upper.isDirectory() && lower?.isDirectory()) ? lowerPath : upperPath;
}

/**
 * Resolves `path` as a command would, following links. `logical` is the result with the workspace spelled as
 * `options.workspace`; `physical` is where its content is stored, which differs only inside an overlay.
 */
export function resolveCopyPath(options: CopyOptions, path: string): { logical: string; physical: string } {
  const { workspace, origin } = options;
  const toLogical = (file: string): string => {
    if (!origin || isWithin(workspace, file)) return file;
    const overlay = origin.overlays.find(({ upper }) => isWithin(upper, file));
    if (overlay) return rebasePath(file, overlay.upper, join(workspace, overlay.path));
    return rebasePath(file, origin.directory, workspace);
  };
  let logical = toLogical(resolve(origin?.directory ?? workspace, path));
  for (let redirects = 0; redirects < MAX_REDIRECTS; redirects++) {
    const stored = isWithin(workspace, logical) ? resolveReadPath(options, relative(workspace, logical)) : logical;
    const physical = resolveRealLocation(stored);
    if (physical === stored) return { logical, physical };
    logical = toLogical(physical);
  }
  throw Object.assign(new Error(`Too many levels of symbolic links in ${path}`), { code: "ELOOP" });
}

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { quote } from "shlex";
import { isWithin } from "../../core/paths.ts";
import type { MountMode } from "../layout/mount-table.ts";
import { findSystemProgram } from "../programs.ts";
import type { Overlay } from "../sandbox.ts";
import type { SandboxCapabilities } from "./capabilities.ts";

export interface Mount {
  source: string;
  target: string;
  view: MountMode;
  /** Set when `source` is the lower layer of one of the working copy's overlays. */
  overlay?: Overlay;
}

const READ_ONLY = "ro,nosuid,nodev";

/**
 * Returns a command prefix that creates `mounts` in a new mount namespace, which bubblewrap inherits. Used when
 * bubblewrap has no overlay support, and for many mounts, since bubblewrap's start time is quadratic in their number.
 */
export function createStagingArgv(
  mounts: Mount[],
  directory: string,
  capabilities: SandboxCapabilities,
  workspace: string,
): string[] {
  const findTool = (name: string): string => findSystemProgram(name, workspace);
  const discarded = mounts.filter(({ view }) => view === "discard");
  const isNested = ({ target }: Mount): boolean =>
    discarded.some((outer) => outer.target !== target && isWithin(outer.target, target));
  const overlaid = mounts.filter((mount) => mount.overlay ?? (mount.view === "discard" && !isNested(mount)));
  const getLayerPaths = (mount: Mount): string[] =>
    ["lower", "upper", "work"].map((layer) => join(directory, `${layer}${overlaid.indexOf(mount)}`));
  const lines = mounts.map((mount) =>
    overlaid.includes(mount) ? formatOverlay(mount, getLayerPaths(mount)) : formatBind(mount),
  );
  const table = `${directory}.fstab`;
  writeFileSync(table, lines.join(""));

  const mount = [findTool("mount"), "--no-mtab", "--no-canonicalize"];
  const makeLayers = [
    [...mount, "-t", "tmpfs", "tmpfs", directory],
    [findTool("mkdir"), ...overlaid.flatMap(getLayerPaths)],
  ];
  const steps = [...(overlaid.length > 0 ? makeLayers : []), [...mount, "--all", "--fstab", table]];
  const script = [...steps.map((step) => step.map(quote).join(" ")), 'exec "$@"'].join(" && ");
  return [
    findTool("unshare"),
    "--mount",
    ...(capabilities.privileged ? [] : ["--map-root-user"]),
    findTool("sh"),
    "-c",
    script,
    "sh",
  ];
}

function formatBind({ source, target, view }: Mount): string {
  if (view === "hidden") return formatFstabLine("/dev/null", target, "none", `bind,${READ_ONLY}`);
  return formatFstabLine(source, target, "none", view === "read" ? `rbind,${READ_ONLY}` : "rbind");
}

/**
 * The lower directory is bound to a plain name first, because an overlay's options cannot hold every path. That name is
 * also the overlay's source, since `mount --all` skips a line whose source is already mounted there.
 */
function formatOverlay({ source, target, view, overlay }: Mount, [lower = "", upper, work]: string[]): string {
  const layers =
    overlay && view === "write"
      ? `lowerdir=${lower},upperdir=${overlay.upper},workdir=${overlay.work}`
      : `lowerdir=${overlay ? `${overlay.upper}:` : ""}${lower},upperdir=${upper},workdir=${work}`;
  const options = `${view === "read" ? "ro," : ""}${layers},userxattr`;
  return formatFstabLine(source, lower, "none", "bind") + formatFstabLine(lower, target, "overlay", options);
}

const formatFstabLine = (...fields: string[]): string => `${fields.map(escapeField).join(" ")} 0 0\n`;

const escapeField = (field: string): string =>
  field.replace(/[ \t\n\r\\#]/g, (char) => `\\${char.charCodeAt(0).toString(8).padStart(3, "0")}`);

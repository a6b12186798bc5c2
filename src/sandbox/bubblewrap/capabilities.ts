import { readFileSync, statSync } from "node:fs";
import { getErrorMessage, ignoreErrors } from "../../core/errors.ts";
import { findProgram, findSystemProgram, listTrustedPath, runProgram } from "../programs.ts";
import { SandboxUnavailableError } from "../unavailable.ts";

const CAP_SYS_ADMIN = 1n << 21n;
const WRITABLE_BY_ALL = 0o002;
const INSTALL_FIX = "Install bubblewrap: sudo apt install bubblewrap (or dnf install, pacman -S, apk add).";
/** The first version with `--perms`, as [major, minor]. */
const MIN_VERSION = [0, 5] as const;
const APPARMOR_RESTRICTION = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const APPARMOR_FIX = `AppArmor restricts user namespaces on this system, as on Ubuntu 24.04. Load its profile for bubblewrap:
  sudo apt install apparmor-profiles
  sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`;
const NAMESPACE_FIX =
  "It needs user namespaces. In Docker, pass --security-opt seccomp=unconfined --security-opt apparmor=unconfined.";

/** The features that bubblewrap can use on this machine. */
export interface SandboxCapabilities {
  bwrap: string;
  /** Whether Pawl is root with CAP_SYS_ADMIN, and so needs no user namespace. */
  privileged: boolean;
  /**
   * Containers often forbid mounting `/proc`. The host's is then used, and a user namespace protects other processes'
   * data.
   */
  canMountProc: boolean;
}

export const getIdentityArguments = ({ privileged }: SandboxCapabilities): string[] =>
  privileged ? [] : ["--unshare-user", "--uid", String(process.getuid?.()), "--gid", String(process.getgid?.())];

export const getProcArguments = ({ canMountProc }: SandboxCapabilities): string[] =>
  canMountProc ? ["--proc", "/proc"] : ["--ro-bind", "/proc", "/proc"];

/** Keyed by bubblewrap's path. The lab opens hundreds of sandboxes in one process. */
const capabilitiesByPath = new Map<string, SandboxCapabilities>();

/** Starts a test sandbox, since an installed bubblewrap often lacks the permissions to work. */
export async function detectCapabilities(workspace: string): Promise<SandboxCapabilities> {
  const bwrap = findProgram("bwrap", listTrustedPath(workspace));
  if (!bwrap) throw new SandboxUnavailableError("bwrap is not on PATH.", INSTALL_FIX);
  const privileged = isPrivileged();
  if (!privileged) requireWorkspaceOwnership(workspace);
  const cached = capabilitiesByPath.get(bwrap);
  if (cached) return cached;
  await requireMinVersion(bwrap);
  const candidates = [
    ...(privileged ? [{ bwrap, privileged: true, canMountProc: true }] : []),
    { bwrap, privileged: false, canMountProc: true },
    { bwrap, privileged: false, canMountProc: false },
  ];
  let cause = "";
  for (const capabilities of candidates) {
    try {
      await probeSandbox(capabilities, ["--unshare-net", ...getProcArguments(capabilities)], workspace);
      capabilitiesByPath.set(bwrap, capabilities);
      return capabilities;
    } catch (error) {
      cause = (error as { stderr?: string }).stderr?.trim() || getErrorMessage(error);
    }
  }
  // These are bubblewrap's errors when AppArmor grants it a namespace without capabilities.
  const isRestricted =
    ignoreErrors(() => readFileSync(APPARMOR_RESTRICTION, "utf8").trim()) === "1" ||
    /RTM_NEWADDR|setting up uid map: Permission denied/.test(cause);
  const fix = isRestricted ? `${APPARMOR_FIX}\n${NAMESPACE_FIX}` : NAMESPACE_FIX;
  throw new SandboxUnavailableError(`bubblewrap cannot run here (${cause}).`, fix);
}

async function requireMinVersion(bwrap: string): Promise<void> {
  const { stdout } = await runProgram(bwrap, ["--version"]).catch(() => ({ stdout: "" }));
  const [version, major, minor] = /(\d+)\.(\d+)\S*/.exec(stdout) ?? [];
  if (version && (Number(major) - MIN_VERSION[0] || Number(minor) - MIN_VERSION[1]) < 0)
    throw new SandboxUnavailableError(
      `bubblewrap ${version} (${bwrap}) is too old.`,
      `Install version ${MIN_VERSION.join(".")} or later, from your distribution or from conda-forge.`,
    );
}

export async function probeSandbox(
  capabilities: SandboxCapabilities,
  args: string[],
  workspace: string,
  wrapper: string[] = [],
): Promise<void> {
  const base = [
    capabilities.bwrap,
    ...getIdentityArguments(capabilities),
    "--unshare-pid",
    "--as-pid-1",
    "--ro-bind",
    "/",
    "/",
  ];
  const [program = "", ...rest] = [...wrapper, ...base, ...args, findSystemProgram("true", workspace)];
  await runProgram(program, rest);
}

/** Inside a user namespace, root cannot override the permissions of other users' files. */
function requireWorkspaceOwnership(workspace: string): void {
  const { uid, gid, mode } = statSync(workspace);
  if (process.getuid?.() !== 0 || uid === 0 || mode & WRITABLE_BY_ALL) return;
  throw new SandboxUnavailableError(
    `${workspace} belongs to user ${uid}, and root in a container could not write to it from the sandbox.`,
    `Run Pawl as that user (docker run --user ${uid}:${gid}).`,
  );
}

function isPrivileged(): boolean {
  const effective = /^CapEff:\s*(\w+)/m.exec(ignoreErrors(() => readFileSync("/proc/self/status", "utf8")) ?? "")?.[1];
  return process.getuid?.() === 0 && (BigInt(`0x${effective ?? 0}`) & CAP_SYS_ADMIN) !== 0n;
}

// The macOS backend: each command runs under `sandbox-exec`, from a supervisor that is itself unconfined.
import { existsSync, writeFileSync } from "node:fs";
import { quote } from "shlex";
import type { Backend } from "./backend.ts";
import { getUserDirectory } from "./copy-paths.ts";
import { listCredentialPaths } from "./layout/credentials.ts";
import { findRepositories } from "./layout/repositories.ts";
import { listAncestors, resolveRealPaths } from "./locations.ts";
import { hasNetwork } from "./process/environment.ts";
import type { Access, SandboxOptions } from "./sandbox.ts";
import type { Scratch } from "./scratch.ts";
import { SandboxUnavailableError } from "./unavailable.ts";
import { createUnconfinedBackend } from "./unconfined.ts";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";

/**
 * What ordinary programs need. Launch Services and Apple events stay denied, since they start programs outside the
 * sandbox. Apple's mktemp ignores TMPDIR and uses the per-user directory under /private/var/folders.
 */
const BASE_PROFILE = `(version 1)
(deny default)
(allow process-exec process-fork)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow sysctl-read user-preference-read iokit-get-properties)
(allow ipc-posix-sem ipc-posix-shm pseudo-tty system-socket)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
${formatServiceRule(["bsd.dirhelper", "logd", "system.logger", "system.notification_center", "system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "PowerManagement.control", "FSEvents"])}
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow file-read*)
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|u?random|dtracehelper|tty|ptmx|stdout|stderr|fd/[0-9]+)$"))
(allow file-write* (subpath "/private/tmp") (subpath "/private/var/tmp") (regex #"^/private/var/folders/[^/]+/[^/]+/T/"))`;

const NETWORK_PROFILE = `(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
${formatServiceRule(["SecurityServer", "networkd", "ocspd", "trustd.agent", "SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration"])}`;

function formatServiceRule(services: string[]): string {
  return `(allow mach-lookup ${services.map((name) => `(global-name "com.apple.${name}")`).join(" ")})`;
}

interface ShellPaths {
  /** The temporary files of all of the sandbox's shells. */
  scratch: string;
  /** This shell's directory in `scratch`. */
  tmp: string;
  /** If set, the only writable directories of the workspace. */
  writesOnly?: string[];
}

export function openSeatbelt(options: SandboxOptions, scratch: Scratch): Backend {
  if (!existsSync(SANDBOX_EXEC))
    throw new SandboxUnavailableError(
      `${SANDBOX_EXEC} does not exist.`,
      "Run Pawl in a Linux container or virtual machine.",
    );
  const backend = createUnconfinedBackend(getUserDirectory(options));
  return {
    ...backend,
    kind: "seatbelt",
    createInstance(access, writesOnly) {
      const tmp = scratch.newDirectory();
      const profileFile = scratch.createPath();
      writeFileSync(profileFile, createProfile(options, access, { scratch: scratch.directory, tmp, writesOnly }));
      const argv = [SANDBOX_EXEC, "-f", profileFile, "/bin/bash", "-o", "pipefail", "-c", "--"];
      return {
        ...backend.createInstance(access),
        wrap: async (command) => `TMPDIR=${quote(tmp)} exec ${[...argv, command].map(quote).join(" ")}`,
        close: () => scratch.remove(tmp),
      };
    },
  };
}

/** Returns the Seatbelt profile of one shell. Paths are literal, and the last rule that matches a path decides. */
export function createProfile(
  options: SandboxOptions,
  access: Access,
  { scratch, tmp, writesOnly }: ShellPaths,
): string {
  const { workspace } = options;
  const userDirectory = getUserDirectory(options);
  const resolvePaths = (...lists: (string[] | undefined)[]): string[] =>
    resolveRealPaths(
      workspace,
      lists.flatMap((list) => list ?? []),
    );
  const { metadata, history } = findRepositories(userDirectory);
  const hiddenInputs = access.hidden.length > 0 ? [...access.hidden, ...history] : [];
  const hidden = [...resolvePaths(hiddenInputs), ...resolveRealPaths(userDirectory, hiddenInputs)];
  const secret = resolvePaths(options.secret, listCredentialPaths(), [scratch]);
  const writable = resolvePaths(
    [tmp],
    writesOnly ?? [workspace],
    options.writable,
    access.grant?.writable,
    access.grant?.privateDirectories,
  );
  const readable = resolvePaths(
    [workspace, options.spillDirectory],
    options.readable,
    access.grant?.readable,
    writable,
  );
  const readOnly = resolvePaths([".git"], metadata, access.readOnly, hidden);
  return [
    BASE_PROFILE,
    ...(hasNetwork(options, access) ? [NETWORK_PROFILE] : []),
    ...formatNestedRules("file-read*", secret, readable),
    // Resolving a path in the working copy needs the metadata of the state directories above it.
    ...formatRule("allow file-read-metadata", "literal", readable.flatMap(listAncestors)),
    ...formatRule("deny file-read*", "subpath", hidden),
    ...formatNestedRules("file-write*", [...secret, userDirectory, workspace], writable),
    ...formatRule("deny file-write*", "subpath", readOnly),
    // Renaming a parent directory would move a path out from under its rule.
    ...formatRule("deny file-write-unlink", "literal", [...readOnly, ...secret, userDirectory].flatMap(listAncestors)),
    ...formatRule("allow network-bind network-outbound", "subpath", resolvePaths([tmp, workspace])),
  ].join("\n");
}

/** Orders the rules from outer to inner paths, so that the innermost decides. `allowed` wins for an equal path. */
function formatNestedRules(operation: string, denied: string[], allowed: string[]): string[] {
  const actions = new Map([
    ...denied.map((path) => [path, "deny"] as const),
    ...allowed.map((path) => [path, "allow"] as const),
  ]);
  return [...actions.keys()]
    .sort()
    .flatMap((path) => formatRule(`${actions.get(path)} ${operation}`, "subpath", [path]));
}

/** Returns no rule for no paths, since a rule without a filter would match every path. */
function formatRule(action: string, filter: "subpath" | "literal", paths: string[]): string[] {
  const filters = [...new Set(paths)].map((path) => `(${filter} "${path.replace(/["\\]/g, "\\$&")}")`);
  return filters.length > 0 ? [`(${action} ${filters.join(" ")})`] : [];
}

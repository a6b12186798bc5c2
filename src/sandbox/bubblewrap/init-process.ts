import { statSync } from "node:fs";
import { quote } from "shlex";
import type { LaunchSpec } from "../backend.ts";
import { findSystemProgram } from "../programs.ts";
import type { SandboxCapabilities } from "./capabilities.ts";

const BASH_COPY_PATH = "/run/pawl-shell";

/** From the init process of a PID namespace, `kill -1` reaches all other processes, and none of them can kill it. */
const PRELUDE = `
sweep() { while kill -9 -1; do :; done; }
`;

/**
 * Completes a bubblewrap command line so that bash is the namespace's init process. It runs from a copy that cannot
 * be read, and the kernel then denies other processes its memory, its descriptors and ptrace.
 *
 * In another user's workspace root must keep CAP_DAC_OVERRIDE, and so can read the copy. The init process then
 * has one capability more than its jobs, which the kernel treats in the same way.
 */
export function createInitLaunch(argv: string[], workspace: string, { privileged }: SandboxCapabilities): LaunchSpec {
  const isForeignWorkspace = privileged && statSync(workspace).uid !== 0;
  const retainedCapabilities = isForeignWorkspace ? ["CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_SETPCAP"] : [];
  const demote = `demote=(${quote(findSystemProgram("setpriv", workspace))} --inh-caps=-all --bounding-set=-all,+dac_override,+fowner)`;
  return {
    argv: [
      ...argv,
      ...["--unshare-pid", "--as-pid-1", "--die-with-parent", "--new-session", "--info-fd", "4"],
      ...["--cap-drop", "ALL", ...retainedCapabilities.flatMap((capability) => ["--cap-add", capability])],
      ...["--perms", "0111", "--file", "5", BASH_COPY_PATH, "--remount-ro", "/run", BASH_COPY_PATH],
    ],
    prelude: PRELUDE + (isForeignWorkspace ? demote : ""),
    bashToCopy: findSystemProgram("bash", workspace),
  };
}

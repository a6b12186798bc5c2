import { quote } from "shlex";
import type { Access, Overlay, Sandbox } from "./sandbox.ts";

/** Describes how to start a bash script under a backend's confinement. */
export interface LaunchSpec {
  /** A command line that ends with bash, to which bash's arguments are appended. */
  argv: string[];
  /**
   * Bash code that defines `sweep`, which kills every process that `$job` left, and optionally `demote`, a command
   * prefix that drops a job's privileges.
   */
  prelude: string;
  /**
   * Bubblewrap only: the bash executable that it copies from descriptor 5 and runs as the init process of a PID
   * namespace. It reports that process's id on descriptor 4.
   */
  bashToCopy?: string;
}

/** The confinement of one shell. It outlives any one process, so that a restart keeps `/tmp`. */
export interface SandboxInstance {
  launch(): Promise<LaunchSpec>;
  /** Returns a value that changes when an already launched process no longer has the correct confinement. */
  getFingerprint(): string;
  /** Returns `command` wrapped in its confinement, for backends that confine each command separately. */
  wrap?(command: string): Promise<string>;
  /** Called before each command. */
  onCommand?(): void;
  close(): Promise<void>;
}

export interface Backend {
  kind: Sandbox["kind"];
  supportsOverlay?(overlay: Overlay): Promise<boolean>;
  /** With `writesOnly`, the rest of the workspace is read-only. */
  createInstance(access: Access, writesOnly?: string[]): SandboxInstance;
  /** Makes all instances that launch afterwards share one loopback interface. */
  shareLoopback(): Promise<void>;
  close(): Promise<void>;
}

/** Shell code that makes the kernel kill commands first when memory runs out, rather than the model server. */
export const RAISE_OOM_SCORE = "{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null";

export const formatExports = (env: Record<string, string>): string =>
  Object.entries(env)
    .map(([name, value]) => `export ${quote(`${name}=${value.replaceAll("\0", "")}`)};`)
    .join("");

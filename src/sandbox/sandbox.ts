import type { Service } from "../core/plan.ts";

/** A directory that commands see as the user's version (`lower`) with the working copy's changes (`upper`) on top. */
export interface Overlay {
  /** Relative to the workspace. */
  path: string;
  lower: string;
  upper: string;
  /** The kernel's scratch directory, on the same file system as `upper`. */
  work: string;
}

/** The user's directory, of which a sandbox's workspace is a copy. */
export interface Origin {
  readonly directory: string;
  /** Replaced by a new array whenever a layer is changed from outside, which makes running shells mount again. */
  overlays: readonly Overlay[];
}

/** The permissions that the user grants for a whole run. */
export interface SandboxOptions {
  /** The host directory that commands and file tools change. */
  workspace: string;
  /** Set when `workspace` is a working copy. */
  origin?: Origin;
  /** False for `--no-sandbox`. */
  isolate: boolean;
  network: boolean;
  /** The host's loopback ports that commands can reach without `network`. */
  ports?: number[];
  /** The limit for one command with all its processes. Default: half of the machine's memory. */
  maxMemoryBytes?: number;
  /** Absolute directories outside the workspace. */
  writable: string[];
  readable: string[];
  /** Names of environment variables to pass in. */
  env: string[];
  /** Absolute paths that nothing inside may read, such as Pawl's own state. */
  secret: string[];
  /** Where long output and service logs are kept. The model may read it. */
  spillDirectory: string;
  redact(text: string): string;
}

/** The permissions of one shell. Paths are absolute, or relative to the workspace. */
export interface Access {
  readOnly: string[];
  /** Unreadable, as are their copies in git's history. */
  hidden: string[];
  /** Writes succeed, but never reach the real workspace, and are gone when the shell closes. */
  discardWrites?: boolean;
  /** Additional grants for this shell only, as an external agent needs. */
  grant?: Partial<Pick<SandboxOptions, "network" | "writable" | "readable" | "env">> & {
    /** Directories that appear empty except for what is granted within them. Other writes are discarded. */
    privateDirectories?: string[];
  };
}

export interface CommandOptions {
  timeoutMs: number;
  signal?: AbortSignal;
  env?: Record<string, string>;
  /** How much output to hold in memory, as head and tail. Default: 64,000. */
  maxChars?: number;
}

export interface CommandResult {
  ending: "exited" | "timeout" | "aborted";
  exitCode: number;
  /** Standard output and error, interleaved. Redacted only if it was truncated. */
  output: string;
  /** If `output` was truncated: a redacted file with more of it. Never set under `discardWrites`. */
  spillFile?: string;
  ms: number;
}

/** A process whose standard streams are piped to Pawl. `kill` ends it and all its descendants. */
export interface PipedProcess {
  stdin: NodeJS.WritableStream;
  stdout: NodeJS.ReadableStream;
  stderr: NodeJS.ReadableStream;
  exited: Promise<number>;
  kill(): Promise<void>;
}

export interface Shell {
  /** Runs bash with `pipefail` in the workspace, with closed input. No state, and no process, outlives the command. */
  run(command: string, options: CommandOptions): Promise<CommandResult>;
  close(): Promise<void>;
}

export interface ServiceStatus {
  name: string;
  up: boolean;
  logFile: string;
}

export interface Services {
  /** Starts or restarts the service, and waits until it is ready or has clearly failed. */
  start(service: Service, access: Access): Promise<ServiceStatus>;
  /** Checks the process and the `ready` command of each started service. */
  status(): Promise<ServiceStatus[]>;
  stop(name: string): Promise<void>;
  stopAll(): Promise<void>;
}

/** All shells and services of one sandbox share one loopback. */
export interface Sandbox {
  readonly kind: "bubblewrap" | "seatbelt" | "none";
  readonly options: SandboxOptions;
  /** The path at which commands see the workspace. Under bubblewrap this is the user's directory. */
  readonly cwd: string;
  readonly services: Services;
  /** Whether `overlay` can be mounted, which depends on the backend, the kernel and the file systems. */
  supportsOverlay(overlay: Overlay): Promise<boolean>;
  /** Returns immediately; the shell's process starts in the background. */
  shell(access: Access): Shell;
  spawn(command: string, access: Access, env?: Record<string, string>): Promise<PipedProcess>;
  close(): Promise<void>;
}

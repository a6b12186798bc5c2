import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { json } from "node:stream/consumers";
import { quote } from "shlex";
import { createSystemError, getErrorMessage, ignoreErrors } from "../../core/errors.ts";
import { formatExports, type LaunchSpec, RAISE_OOM_SCORE } from "../backend.ts";

/** Bash can lose a signal that comes between two commands. */
const TERMINATE = { intervalMs: 250, maxAttempts: 8 };

/**
 * Returns the script's preamble. It waits for Pawl's reply, by which time the script is guaranteed to die with Pawl.
 * The reply sets the directory and the environment for jobs only: outside the sandbox, a library path could load code
 * from the workspace. `set -m` gives each job its own process group, and avoids the ignored SIGINT of a background
 * command. LC_ALL is not exported: it only stops each job from loading the user's locale both before and after its
 * `exec`.
 */
const formatHandshake = (bash: string): string => `
LC_ALL=C
exec 6>&2 2>/dev/null
echo >&3 && IFS= read -r -d '' -u 3 setting || exit
declare -F guard >/dev/null && guard
set -m
trap : USR1 INT
exec_job() {
  eval "$setting$exports" && exec "\${demote[@]}" ${quote(bash)} --norc -o pipefail -c -- "$1" bash 3>&- 6>&-
  exit 126
}
`;

/**
 * If Pawl dies just after bubblewrap forks, the child blocks forever. A watcher therefore waits for Pawl to write to
 * descriptor 6, and kills the process group if the descriptor closes first.
 */
const WATCHED_START = [
  "/bin/sh",
  "-c",
  `${RAISE_OOM_SCORE}; { read -r _ || kill -9 0; } <&6 >&- 2>&- 3>&- 4>&- 5>&- & exec "$@" 6>&-`,
  "sh",
];

/** The shell, working directory and environment of commands. */
export interface SpawnOptions {
  bash: string;
  cwd: string;
  env: Record<string, string>;
}

/** A bash script and its descendants. The script has standard error on descriptor 6, and runs a job with `exec_job`. */
export class ProcessTree {
  readonly exited: Promise<number>;
  alive = true;
  /** The script's process id, as the host numbers it. */
  leader: number | undefined;

  private constructor(
    readonly child: ChildProcess,
    private readonly namespaced: boolean,
  ) {
    this.exited = new Promise((resolve) => {
      const end = (code: number): void => {
        this.alive = false;
        resolve(code);
      };
      child.on("error", () => end(127));
      child.on("exit", (code, signal) => end(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
    });
    // A broken pipe means that the process ended, which `exited` reports.
    for (const stream of child.stdio) stream?.on("error", () => {});
  }

  static async start(
    launch: LaunchSpec,
    script: string,
    spawnOptions: SpawnOptions,
    stdout: number | "pipe",
  ): Promise<ProcessTree> {
    const { argv, prelude, bashToCopy } = launch;
    const [program = "", ...args] = bashToCopy ? [...WATCHED_START, ...argv] : argv;
    const copySource = bashToCopy ? openSync(bashToCopy, "r") : undefined;
    // Descriptor 3 is for the handshake. Bubblewrap reports on 4 and reads 5, and the watcher of its start has 6.
    const forBubblewrap = copySource === undefined ? [] : (["pipe", copySource, "pipe"] as const);
    const child = spawn(program, [...args, "--norc", "-c", prelude + formatHandshake(spawnOptions.bash) + script], {
      cwd: "/",
      env: {},
      detached: true,
      stdio: ["pipe", stdout, "pipe", "pipe", ...forBubblewrap],
    });
    if (copySource !== undefined) closeSync(copySource);
    const tree = new ProcessTree(child, bashToCopy !== undefined);
    await tree.#performHandshake(
      `cd ${quote(spawnOptions.cwd)} || exit; unset OLDPWD; ${formatExports(spawnOptions.env)}`,
    );
    return tree;
  }

  async #performHandshake(setupScript: string): Promise<void> {
    const { child } = this;
    const [controlSocket, info, , watcher] = child.stdio.slice(3) as [Socket, Socket?, null?, Socket?];
    void this.exited.then(() => watcher?.destroy());
    let stderr = "";
    const collectStderr = (data: Buffer): string => (stderr += data);
    child.stderr?.on("data", collectStderr);
    const failed = once(child, "close").then(() => Promise.reject(new Error("it exited immediately")));
    const leader = info && readInitPid(info);
    try {
      await Promise.race([once(controlSocket, "data"), failed]);
    } catch (error) {
      throw createSystemError(`A shell could not start: ${stderr.trim() || getErrorMessage(error)}. Run pawl doctor.`);
    }
    this.leader = (await leader) ?? child.pid;
    child.stderr?.off("data", collectStderr).pause();
    watcher?.end("\n").unref();
    controlSocket.write(`${setupScript}\0`);
    controlSocket.unref();
    void this.exited.then(() => controlSocket.destroy());
  }

  /** Interrupts the script's wait for its job, after which the script kills the job. */
  interrupt(): void {
    this.#sendSignal("SIGUSR1");
  }

  async kill(): Promise<void> {
    this.child.ref();
    let attemptCount = 0;
    const sendSignals = (): void => {
      // The kernel kills a PID namespace with its init process. Without one, the script or its guard runs `sweep`.
      this.#sendSignal(this.namespaced || ++attemptCount > TERMINATE.maxAttempts ? "SIGKILL" : "SIGTERM");
      this.#sendSignal("SIGCONT");
    };
    sendSignals();
    const timer = setInterval(sendSignals, TERMINATE.intervalMs);
    await this.exited;
    clearInterval(timer);
  }

  #sendSignal(signal: NodeJS.Signals): void {
    const leader = this.leader;
    if (this.alive && leader) ignoreErrors(() => process.kill(leader, signal));
  }
}

/** Returns the init process's id from bubblewrap's status report, or undefined if bubblewrap failed to start. */
async function readInitPid(info: Socket): Promise<number | undefined> {
  const report = (await json(info).catch(() => ({}))) as { "child-pid"?: number };
  return report["child-pid"];
}

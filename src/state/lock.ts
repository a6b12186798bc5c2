import { spawnSync } from "node:child_process";
import {
  closeSync,
  constants,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { createUsageError, getErrorCode, ignoreErrors } from "../core/errors.ts";
import { wrapStateErrors } from "./atomic.ts";

// A claim is a numbered symlink whose target identifies a process, and the highest number owns the lock. Creating the
// next number is atomic, so two processes that both find a dead owner cannot both take over.
const RELEASED = "released";

/** Acquires the exclusive lock in `directory`, and returns the function that releases it. */
export function acquireLock(directory: string): () => void {
  wrapStateErrors(directory, () => mkdirSync(directory, { recursive: true, mode: 0o700 }));
  const identity = getProcessIdentity(process.pid) ?? String(process.pid);
  for (;;) {
    const latestClaim = getLatestClaim(directory);
    const owner = getLiveOwner(directory, latestClaim);
    if (owner)
      throw createUsageError(
        `Another Pawl (process ${owner}) is already running in this workspace. Wait for it, or end it with "pawl stop".`,
      );
    const claim = latestClaim + 1;
    const closeFifo = openLivenessFifo(getFifoPath(directory, identity));
    if (
      wrapStateErrors(directory, () => createClaim(directory, claim, identity)) &&
      getLatestClaim(directory) === claim
    ) {
      for (const staleClaim of listClaims(directory).filter((number) => number < claim))
        removeClaim(directory, staleClaim, identity);
      return () => {
        createClaim(directory, claim + 1, RELEASED);
        closeFifo();
      };
    }
    closeFifo();
  }
}

/** Returns the process id of the lock's owner, as its own PID namespace numbers it, if that process is alive. */
export const getLockOwner = (directory: string): number | undefined =>
  getLiveOwner(directory, getLatestClaim(directory));

const listClaims = (directory: string): number[] =>
  existsSync(directory) ? readdirSync(directory).map(Number).filter(Boolean) : [];

const getLatestClaim = (directory: string): number => Math.max(0, ...listClaims(directory));

const readClaim = (directory: string, claim: number): string =>
  ignoreErrors(() => readlinkSync(join(directory, String(claim)))) ?? RELEASED;

const getFifoPath = (directory: string, identity: string): string => join(directory, `${identity}.fifo`);

/** Returns false if another process has created `claim`. */
function createClaim(directory: string, claim: number, identity: string): boolean {
  try {
    symlinkSync(identity, join(directory, String(claim)));
    return true;
  } catch (error) {
    if (getErrorCode(error) === "EEXIST") return false;
    throw error;
  }
}

function removeClaim(directory: string, claim: number, ownIdentity: string): void {
  const identity = readClaim(directory, claim);
  if (identity !== ownIdentity) rmSync(getFifoPath(directory, identity), { force: true });
  rmSync(join(directory, String(claim)), { force: true });
}

/**
 * Opens a new FIFO for reading, and returns the function that removes it. The kernel closes it when this process dies,
 * which a process in any PID namespace can observe. Does nothing on a file system without FIFOs.
 */
function openLivenessFifo(path: string): () => void {
  spawnSync("mkfifo", [path], { env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" }, stdio: "ignore" });
  const descriptor = ignoreErrors(() => openSync(path, constants.O_RDONLY | constants.O_NONBLOCK));
  return () => {
    if (descriptor !== undefined) closeSync(descriptor);
    rmSync(path, { force: true });
  };
}

function getLiveOwner(directory: string, claim: number): number | undefined {
  const identity = readClaim(directory, claim);
  const pid = Number.parseInt(identity, 10);
  if (!(pid > 0)) return undefined;
  try {
    closeSync(openSync(getFifoPath(directory, identity), constants.O_WRONLY | constants.O_NONBLOCK));
    return pid;
  } catch (error) {
    // ENXIO means that the FIFO has no reader. Without a FIFO, only this PID namespace can be searched.
    return getErrorCode(error) !== "ENXIO" && getProcessIdentity(pid) === identity ? pid : undefined;
  }
}

/** Returns `pid`, on Linux with the start time that distinguishes a reused id. Undefined if the process is dead. */
function getProcessIdentity(pid: number): string | undefined {
  return ignoreErrors(() => {
    process.kill(pid, 0);
    if (process.platform !== "linux") return String(pid);
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const [state, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return state === "Z" ? undefined : `${pid}@${fields[18]}`;
  });
}

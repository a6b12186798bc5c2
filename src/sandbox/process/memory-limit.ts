// Limits a command's memory by polling /proc. An rlimit would break the runtimes that reserve address space (V8, the
// JVM, sanitizers), and a cgroup needs a delegation that containers and most desktops do not grant.
import { readdirSync, readFileSync } from "node:fs";
import { totalmem } from "node:os";
import { ignoreErrors } from "../../core/errors.ts";
import { sumBy } from "../../core/sum.ts";

const POLL_INTERVAL_MS = 250;

/** Half of the machine's memory, or of the container's limit. */
export const getDefaultMemoryLimit = (): number => Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2;

/**
 * Calls `onExceeded` whenever process `pid` and its descendants use more than `limitBytes`. Returns the function that
 * stops the polling. Measures nothing on a system without /proc.
 */
export function watchMemory(pid: number, limitBytes: number, onExceeded: () => void): () => void {
  const timer = setInterval(() => {
    const pids = listProcessTree(pid);
    // The resident size is cheap to read, but counts a page once for each forked process that shares it.
    const residentBytes = sumBy(pids, (each) =>
      readMemoryBytes(`/proc/${each}/status`, /^Rss(?:Anon|Shmem):\s*(\d+)/gm),
    );
    if (residentBytes <= limitBytes) return;
    const proportionalBytes = sumBy(pids, (each) =>
      readMemoryBytes(`/proc/${each}/smaps_rollup`, /^Pss_(?:Anon|Shmem):\s*(\d+)/gm),
    );
    if ((proportionalBytes || residentBytes) > limitBytes) onExceeded();
  }, POLL_INTERVAL_MS).unref();
  return () => clearInterval(timer);
}

function listProcessTree(root: number): string[] {
  const pids = [String(root)];
  for (const pid of pids) {
    for (const thread of ignoreErrors(() => readdirSync(`/proc/${pid}/task`)) ?? [])
      pids.push(...(readProcFile(`/proc/${pid}/task/${thread}/children`).match(/\d+/g) ?? []));
  }
  return pids;
}

/** Sums the fields of `file` that `pattern` captures, which are in KiB. */
const readMemoryBytes = (file: string, pattern: RegExp): number =>
  1024 * sumBy([...readProcFile(file).matchAll(pattern)], ([, kibibytes]) => Number(kibibytes));

/** Returns an empty string for a process that has exited. */
const readProcFile = (file: string): string => ignoreErrors(() => readFileSync(file, "latin1")) ?? "";

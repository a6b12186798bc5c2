import type { Command } from "commander";
import type { ClusterFlags } from "../../cluster/cluster.ts";
import { createUsageError } from "../../core/errors.ts";
import { printError } from "../../ui/safe-text.ts";
import { addCommand, parsePositiveInteger } from "../arguments.ts";
import { addSettingOptions, getCliSettings } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";

export function addWorkerCommand(program: Command): void {
  const worker = addCommand(
    program,
    "worker",
    "Execute the runs and trials of a Temporal task queue",
    "pawl worker --queue night --shared /mnt/pawl",
  );
  addSettingOptions(worker, "Model", "Work", "External agent", "External tools", "Protection", "Sandbox")
    .option("--queue <name>", "the task queue", "pawl")
    .option("--jobs <n>", "concurrent runs and trials (default: 1)", parsePositiveInteger);
  addConnectionOptions(worker).action(async (flags: ClusterFlags & { jobs?: number }) => {
    const { runWorker } = await import("../../cluster/worker/worker.ts");
    await runWorker({
      ...flags,
      settings: getCliSettings(worker),
      signal: createInterruptSignal(),
      printLine: printError,
    });
  });
}

const addConnectionOptions = (command: Command): Command =>
  command
    .option("--shared <directory>", "a directory that all machines can write (default: $PAWL_SHARED)")
    .option("--temporal <host:port>", "the Temporal server (default: $TEMPORAL_ADDRESS, or 127.0.0.1:7233)");

/** Adds the options that submit the work of `command` to a cluster. */
export function addClusterOptions(command: Command): Command {
  command.optionsGroup("Cluster:").option("--queue <name>", "submit the work to this Temporal task queue");
  return addConnectionOptions(command)
    .option("--takeover-after <time>", "the heartbeat timeout after which another worker takes over (default: 1m)")
    .optionsGroup("Options:");
}

/** Returns undefined if the work runs locally. */
export function getClusterFlags(command: Command): ClusterFlags | undefined {
  const { queue, temporal, shared, takeoverAfter } = command.opts<Partial<ClusterFlags>>();
  if (queue !== undefined) return { queue, temporal, shared, takeoverAfter };
  if (temporal ?? shared ?? takeoverAfter)
    throw createUsageError("Cluster options require a task queue, as in --queue pawl.");
  return undefined;
}

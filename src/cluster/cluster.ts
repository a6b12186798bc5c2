import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { quote } from "shlex";
import { createUsageError, getErrorCode } from "../core/errors.ts";
import { durationSchema } from "../plan/duration.ts";
import { validate } from "../plan/validation.ts";

export interface ClusterFlags {
  queue: string;
  temporal?: string;
  shared?: string;
  takeoverAfter?: string;
}

/** The connection settings that submitters and workers share. */
export interface Cluster {
  queue: string;
  address: string;
  namespace: string;
  /** A directory that every machine can write to, possibly under different paths. */
  shared: string;
  /** A worker that sends no heartbeat for this long loses its job. */
  takeoverMs: number;
}

/** A job's Temporal workflow. Payloads contain only the job id. */
export interface JobHandle {
  /** Resolves with the error message if the workflow failed. Rejects if Temporal is unreachable. */
  ended: Promise<string | undefined>;
  cancel(): Promise<void>;
  terminate(): Promise<void>;
}

export interface JobQueue {
  /** Idempotent: returns the existing workflow if the job was already submitted. */
  submit(job: string): Promise<JobHandle>;
  close(): Promise<void>;
}

/** One worker's attempt at a job. A later attempt has a higher `rank`. */
export interface JobAttempt {
  job: string;
  rank: number;
  signal: AbortSignal;
}

export interface WorkerService {
  slots: number;
  signal: AbortSignal;
  onReady(): void;
  /** If it throws, the job is retried, except after a usage error. */
  perform(attempt: JobAttempt): Promise<void>;
}

/**
 * The two modules that import Temporal. They are loaded by a path pattern, so that Pawl compiles and runs without it.
 */
export interface TemporalModules {
  client: { openQueue(cluster: Cluster): Promise<JobQueue> };
  worker: { serve(cluster: Cluster, service: WorkerService): Promise<void> };
}

export async function loadTemporal<Name extends keyof TemporalModules>(name: Name): Promise<TemporalModules[Name]> {
  try {
    return await import(`./temporal/${name}.ts`);
  } catch (error) {
    if (getErrorCode(error) !== "MODULE_NOT_FOUND") throw error;
    throw createUsageError(
      `This needs Temporal's packages, which are optional. Install them with:\n  ${getInstallCommand()}`,
    );
  }
}

/** Returns the install command for a source checkout, a project dependency or a global install. */
function getInstallCommand(): string {
  const root = fileURLToPath(new URL("..", import.meta.url));
  if (basename(dirname(root)) !== "node_modules") return `npm run --prefix ${quote(root)} install:temporal`;
  const { scripts } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const packages: string[] = scripts["install:temporal"].match(/@temporalio\S+/g);
  const project = dirname(dirname(root));
  const targetFlags = existsSync(join(project, "package.json"))
    ? `--prefix ${quote(project)}`
    : `--global --prefix ${quote(dirname(project))}`;
  return `npm install ${targetFlags} ${packages.join(" ")}`;
}

export function resolveCluster({ queue, temporal, shared, takeoverAfter = "1m" }: ClusterFlags): Cluster {
  const { TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, PAWL_SHARED } = process.env;
  const directory = shared || PAWL_SHARED;
  if (!queue.trim()) throw createUsageError("The queue's name is empty. Give one, as in --queue NAME.");
  if (!directory) throw createUsageError("Name the directory that all machines share, with --shared or PAWL_SHARED.");
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory())
    throw createUsageError(`The shared directory ${directory} does not exist. Mount it, or create it.`);
  const takeoverMs = validate(takeoverAfter, durationSchema, "value of --takeover-after");
  if (takeoverMs < 3000) throw createUsageError("--takeover-after is too short for a heartbeat. Give 3s or more.");
  return {
    queue,
    address: temporal || TEMPORAL_ADDRESS || "127.0.0.1:7233",
    namespace: TEMPORAL_NAMESPACE || "default",
    shared: realpathSync(directory),
    takeoverMs,
  };
}

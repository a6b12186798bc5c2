import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import * as z from "zod";
import { settingsSchema } from "../api/settings.ts";
import { createUsageError, type Outcome } from "../core/errors.ts";
import { armSchema, suiteModelSchema } from "../lab/suite/arm.ts";
import type { TrialInput } from "../lab/trial/record.ts";
import { parseJson } from "../model/calls/json.ts";
import type { PlanInput } from "../plan/schema.ts";
import { validate } from "../plan/validation.ts";
import { readTextIfExists } from "../snapshot/disk.ts";
import { writeJsonAtomically } from "../state/atomic.ts";
import { type ControlMessage, drainInbox, enqueueControlMessage } from "../state/inbox.ts";
import { CLUSTER_VERSION, versionSchema } from "./log-segment.ts";
import type { ReplicationLog } from "./replication-log.ts";

const workspacePathSchema = z
  .string()
  .refine((path) => !isAbsolute(path) && !path.split("/").includes(".."), "must lie within the workspace.");
const { shape } = settingsSchema;
const secondsSchema = z.number().positive();

/**
 * The settings that a submitter controls. The model, API keys, external tools and sandbox are configured on the worker.
 */
export const jobSettingsSchema = z
  .strictObject({
    maxTurns: shape.maxTurns,
    maxTokens: shape.maxTokens,
    maxTime: secondsSchema,
    maxCost: shape.maxCost,
    maxItemTurns: shape.maxItemTurns,
    maxItemTokens: shape.maxItemTokens,
    maxItemTime: secondsSchema,
    maxItemCost: shape.maxItemCost,
    parallel: shape.parallel,
    allow: shape.allow,
    editable: z.array(workspacePathSchema),
  })
  .partial();

/** Accepts any object. The runner validates its content, as it does for library input. */
const createObjectSchema = <Value>(): z.ZodType<Value> => z.looseObject({}) as z.ZodType as z.ZodType<Value>;

const jobSchema = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("run"),
    run: z.string().regex(/^[\w-]+$/),
    plan: z.union([workspacePathSchema, createObjectSchema<PlanInput>()]),
    settings: jobSettingsSchema,
  }),
  z.object({
    kind: z.literal("trial"),
    task: createObjectSchema<TrialInput["task"]>(),
    arm: armSchema,
    repeat: z.int(),
    budget: createObjectSchema<TrialInput["budget"]>(),
  }),
  /** Resolves an arm's model against a worker's server. */
  z.object({ kind: z.literal("model"), model: suiteModelSchema }),
]);

export type Job = z.output<typeof jobSchema>;
export type JobOf<Kind extends Job["kind"]> = Extract<Job, { kind: Kind }>;

/** A job's subdirectory of the shared directory. */
export class JobDirectory {
  readonly path: string;

  constructor(
    shared: string,
    readonly id: string,
  ) {
    this.path = join(shared, validate(id, z.uuid(), "job's id"));
  }

  /** The directory is private, because it contains the entire workspace. */
  static create(shared: string, job: Job): JobDirectory {
    const directory = new JobDirectory(shared, randomUUID());
    mkdirSync(directory.path, 0o700);
    writeFileSync(directory.#file, JSON.stringify({ v: CLUSTER_VERSION, job }), { flush: true });
    return directory;
  }

  read(): Job {
    if (!existsSync(this.#file))
      throw createUsageError(
        `The worker cannot find ${this.#file}. Give it the same --shared directory as the submitter.`,
      );
    const document = parseJson(readFileSync(this.#file, "utf8"));
    return validate(document, z.object({ v: versionSchema, job: jobSchema }), "job").job;
  }

  /** Queues a `pawl steer` or `pawl reply` message for the worker. */
  enqueueMessage(message: ControlMessage): void {
    enqueueControlMessage(this.#inbox, message);
  }

  forwardMessages(inbox: string): void {
    drainInbox(this.#inbox, (message) => enqueueControlMessage(inbox, message));
  }

  /**
   * Renames before deleting, which fences a late writer atomically. Deleting alone would free segment numbers one by
   * one.
   */
  async remove(): Promise<void> {
    const closed = `${this.path}.done`;
    renameSync(this.path, closed);
    // NFS cannot delete a file that a suspended worker has open. That must not fail a finished job.
    await rm(closed, { recursive: true, force: true }).catch(() => {});
  }

  get #inbox(): string {
    return join(this.path, "inbox");
  }

  get #file(): string {
    return join(this.path, "job.json");
  }
}

/** The result of a job. Once it is published, no attempt executes the job again. */
export type JobResult<Value> = { value: Value } | { refusal: { outcome: Outcome; message: string } };

const RESULT_FILE = "answer.json";

export function publishResult(log: ReplicationLog, result: JobResult<unknown>): void {
  writeJsonAtomically(join(log.replica, RESULT_FILE), result);
  log.push([RESULT_FILE]);
}

export function readResult<Value>({ replica }: ReplicationLog): JobResult<Value> | undefined {
  const text = readTextIfExists(join(replica, RESULT_FILE));
  return text === undefined ? undefined : JSON.parse(text);
}

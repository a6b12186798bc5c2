import * as z from "zod";
import { durationSchema } from "../../plan/duration.ts";

/** A dotted path into one of the agent's JSON events. Arrays along the path are flattened. */
const fieldPathSchema = z.string().optional();
/** Paths whose values are summed. */
const sumPathsSchema = z.array(z.string()).optional();

const eventRuleSchema = z.strictObject({
  when: z.record(z.string(), z.union([z.string(), z.boolean()])),
  /** The agent's reply text. */
  text: fieldPathSchema,
  /** An action, such as a command. */
  action: fieldPathSchema,
  /** An error that ended the agent's turn. */
  fault: fieldPathSchema,
  input: sumPathsSchema,
  cached: sumPathsSchema,
  output: sumPathsSchema,
  cost: sumPathsSchema,
});

/** The definition of an external agent: a preset, or an entry of the `agents` setting. */
export const agentSchema = z.strictObject({
  command: z.string().trim().min(1),
  /** Appended only in the sandbox, to disable the agent's approval prompts. */
  sandboxedFlags: z.string().optional(),
  /** Added under `--no-sandbox`. */
  unconfinedFlags: z.string().optional(),
  /** `stdin`: the agent reads the task prompt and exits when done. `acp`: the Agent Client Protocol. */
  protocol: z.enum(["stdin", "acp"]).optional(),
  /** The agent's settings directories, which are replaced by temporary ones. `~` and `${VARIABLE:-default}` expand. */
  folders: z.array(z.string()).optional(),
  /** Readable entries of the real directories: relative names or absolute paths. */
  readOnly: z.array(z.string()).optional(),
  /**
   * Entries whose changes persist, such as credentials. A file that configures what the agent executes must not be
   * listed.
   */
  writable: z.array(z.string()).optional(),
  /** Names or globs of the variables to pass in. */
  env: z.array(z.string()).optional(),
  /** Variables to set inside Pawl's sandbox. */
  set: z.record(z.string(), z.string()).optional(),
  /** Rules for parsing JSON Lines output. Every matching rule applies. */
  events: z.array(eventRuleSchema).optional(),
  /** The timeout of one invocation. */
  timeout: durationSchema.optional(),
});

export type Agent = z.output<typeof agentSchema>;
export type EventRule = z.output<typeof eventRuleSchema>;

/** Whether the agent reports `measure`. An ACP agent is assumed to. */
export const reportsUsage = ({ protocol, events = [] }: Agent, measure: "input" | "cost"): boolean =>
  protocol === "acp" || events.some((rule) => rule[measure]);

import * as z from "zod";
import { COMPONENTS } from "../../api/options.ts";
import { createUsageError } from "../../core/errors.ts";
import { modelProfileSchema } from "../../model/profile.ts";

/** Only the lab can disable `acceptance`. */
const LAB_COMPONENTS = [...COMPONENTS, "acceptance"] as const;
export type LabComponent = (typeof LAB_COMPONENTS)[number];

/** Components of Pawl's agent loop, which an external agent does not use. */
const LOOP_COMPONENTS: LabComponent[] = ["retry", "reset", "explore", "rewrite", "map"];

/** A task or arm name, which is also used as a directory name. */
export const nameSchema = z.coerce
  .string()
  .regex(/^\w[\w.-]{0,79}$/, "use up to 80 letters, digits, dots, - and _, starting with a letter or digit.");

/** Suites are untrusted, so they cannot name an environment variable to send to their server. */
export const suiteModelSchema = modelProfileSchema.omit({ apiKeyEnv: true });
export type SuiteModel = z.output<typeof suiteModelSchema>;

const command = z.string().trim().min(1);

export const armSchema = z
  .strictObject({
    name: nameSchema,
    model: suiteModelSchema.default({}),
    without: z.array(z.enum(LAB_COMPONENTS)).default([]),
    /**
     * An external agent's shell command, or a list of lines that arms can share. It gets the prompt on standard input.
     */
    agent: z
      .union([
        command,
        z
          .array(command)
          .min(1)
          .transform((parts) => parts.join("\n")),
      ])
      .optional(),
    /** Runs without Pawl's verification and recovery. */
    bare: z.boolean().default(false),
  })
  .refine(({ bare, without }) => !bare || without.length === 0, 'a bare arm has no components. Remove "without".')
  .refine(
    ({ agent, without }) => !agent || !without.some((component) => LOOP_COMPONENTS.includes(component)),
    `an external agent does not use ${LOOP_COMPONENTS.join(", ")}. Remove them from "without".`,
  );

export type Arm = z.output<typeof armSchema>;

/** The model as its server described it at the start of the experiment. */
export type PinnedModel = SuiteModel & { model: string; baseUrl: string; contextWindow: number };
export type PinnedArm = Arm & { model: PinnedModel };

/** These keys together identify a model. Every other key of a profile is a separate setting. */
const MODEL_IDENTITY_KEYS = ["provider", "baseUrl", "model", "prices"];

/** Lists the variables in which two arms differ. `agent` and `bare` are one variable, the harness. */
export function listDifferences(one: Arm, other: Arm): string[] {
  const keys = Object.keys({ ...one.model, ...other.model }) as (keyof SuiteModel)[];
  const settings = keys
    .filter((key) => JSON.stringify(one.model[key]) !== JSON.stringify(other.model[key]))
    .map((key) => (MODEL_IDENTITY_KEYS.includes(key) ? "model" : key));
  return [
    ...(one.agent !== other.agent || one.bare !== other.bare ? ["harness"] : []),
    ...new Set(settings),
    ...LAB_COMPONENTS.filter((component) => one.without.includes(component) !== other.without.includes(component)),
  ];
}

export function requireOneDifference(one: Arm, other: Arm): void {
  const variables = listDifferences(one, other);
  if (variables.length <= 1) return;
  throw createUsageError(
    `The arms "${one.name}" and "${other.name}" cannot be compared: they differ in ${variables.join(" and ")}, so an ` +
      'effect could be due to either. Make one the same in both, or add an arm between them and list the pairs under "compare".',
  );
}

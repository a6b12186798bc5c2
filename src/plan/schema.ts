import * as z from "zod";
import { createUsageError, ignoreErrors } from "../core/errors.ts";
import type { JsonSchema } from "../core/model.ts";
import type { Check, Item, MetricCheck, Plan } from "../core/plan.ts";
import { formatSuggestion } from "../core/text.ts";
import { decodeDocument } from "./document.ts";
import { durationSchema } from "./duration.ts";
import { validateItemGraph } from "./graph.ts";

const MAX_ITEMS = 5000;
const TOO_MANY_ITEMS = `a plan has at most ${MAX_ITEMS} items. Use foreach, or split it into several plans.`;
export const MAX_FOREACH_VALUES = 20_000;

const textSchema = z.string().trim().min(1, "it is empty. Give it a value, or remove it.");
const scalarSchema = z
  .union([z.string(), z.number(), z.boolean()], "it must be text or a number.")
  .transform((value) => String(value).trim());
const idSchema = scalarSchema.pipe(
  z.string().regex(/^[^\p{Cc}]{1,100}$/u, "an id is one line of 1 to 100 characters."),
);
/** YAML parses `[ -f x ]` as a list that contains "-f x", and the commands `true` and `false` as booleans. */
export const commandSchema = z.union(
  [
    textSchema
      .regex(/(?:^|\n)[ \t]*[^#\s]/, "it is only a comment. Give it a command, or remove it.")
      .regex(/^(?!-)/, "this is not a command. Put a command that starts with a bracket in quotes.")
      .regex(
        /^(?![^'"]*\u00a0)/,
        "it contains a no-break space, which bash does not treat as a separator. Type the spaces again.",
      ),
    z.boolean().transform(String),
  ],
  "it must be a command, in quotes if it starts with a bracket.",
);

/** Accepts a list of `element`, or a single `element` as a list of one. */
function createListSchema<Output, Input>(element: z.ZodType<Output, Input>): z.ZodType<Output[], Input | Input[]> {
  return z.union(
    [z.array(element), element.transform((value) => [value])],
    'it must be one value or a list. Quote text that contains ": ".',
  );
}

export const patternSchema = z
  .string()
  .refine(
    (source) => source !== "" && ignoreErrors(() => new RegExp(source)) !== undefined,
    "it is not a regular expression. Escape brackets with a backslash.",
  );

const checkFieldsSchema = z.strictObject({
  run: commandSchema.optional().describe("A bash command; it passes on exit 0"),
  expect: scalarSchema.optional().describe("The command's complete output, trimmed"),
  match: textSchema.pipe(patternSchema).optional().describe("A regular expression that the output must match"),
  junit: textSchema.optional().describe("A JUnit XML file that the command writes"),
  minTests: z.int().min(1).optional().describe("How many tests must run; default as many as before the work"),
  file: textSchema.optional().describe("A JSON file to validate against `schema`"),
  schema: z
    .union([textSchema, z.record(z.string(), z.unknown())])
    .optional()
    .describe("A JSON Schema, or the path of one"),
  use: textSchema.optional().describe("The name of a check function passed to the library"),
  hidden: z.boolean().optional().describe("Hide its files and output from the model"),
  timeout: durationSchema.optional().describe("Such as 90s or 20m; default 10m"),
  repeat: z.int().min(1).max(1000).optional().describe("How many times in a row it must pass"),
});

function hasOneCheckKind({
  run,
  expect,
  match,
  junit,
  minTests,
  file,
  schema,
  use,
}: z.output<typeof checkFieldsSchema>): boolean {
  const kinds = [run ?? expect ?? match ?? junit ?? minTests, file ?? schema, use].filter(
    (value) => value !== undefined,
  );
  return kinds.length === 1 && Boolean(run ?? use ?? (file && schema));
}

const checkSchema = z.union([
  commandSchema.transform((run): Check => ({ run })),
  checkFieldsSchema
    .refine(hasOneCheckKind, 'a check needs either "run", or "file" with "schema", or "use".')
    .transform(({ timeout, ...fields }) => (timeout ? { ...fields, timeoutMs: timeout } : fields) as Check),
]);

export const checksSchema = createListSchema(checkSchema);

const metricSchema = z
  .strictObject({
    run: commandSchema.describe("A bash command; the value is the last number on its standard output"),
    direction: z.enum(["minimize", "maximize"], 'it must be "minimize" or "maximize".').describe("Which way is better"),
    target: z.number().optional().describe("The value at which the item is done; without it, work ends at a plateau"),
    repeat: z.int().min(1).max(1000).optional().describe("Samples in one measurement; default 1, or 5 if it is noisy"),
    timeout: durationSchema.optional().describe("For one sample, such as 90s or 20m; default 10m"),
  })
  .transform(({ run, timeout, ...metric }): MetricCheck => ({ run, metric, ...(timeout && { timeoutMs: timeout }) }));

const foreachSchema = z.union(
  [
    textSchema,
    z
      .array(scalarSchema.pipe(textSchema))
      .min(1, "the list is empty. Add a value, or remove the item.")
      .max(MAX_FOREACH_VALUES, `it has more than ${MAX_FOREACH_VALUES} values. Split the list.`),
    z.strictObject({ run: commandSchema.describe("A bash command that prints one value on each line") }),
  ],
  'it must be a glob, a list of values, or "run:" with a command.',
);

/** Other text in double braces, such as a template in the task, is left alone. */
function findMisspeltPlaceholders(text: string): string[] {
  return [...text.matchAll(/\{\{\s*(\w+)\s*\}\}/g)].flatMap(([placeholder, name = ""]) => {
    const isMisspelt = !/^(value|stem)$/.test(name) && formatSuggestion(name, ["value", "stem"]) !== "";
    return isMisspelt ? `${placeholder} is not a placeholder. Write {{value}} or {{stem}}.` : [];
  });
}

const itemSchema = z
  .strictObject({
    id: idSchema.describe("A short name, used in commits and in `needs`"),
    do: textSchema.describe("What the model is to do"),
    needs: createListSchema(idSchema).optional().describe("Items that must be accepted first"),
    check: checksSchema.optional().describe("Must pass after the work"),
    milestone: z.boolean().optional().describe("Later work may undo it, so it is not checked again"),
    rubric: textSchema.optional().describe("Criteria that an evaluator applies after the checks pass"),
    edits: createListSchema(textSchema).optional().describe("The only paths that the item may change"),
    editable: createListSchema(textSchema)
      .optional()
      .describe("Check files that this item may change without approval"),
    refactor: z.boolean().optional().describe("Verified if files change and the original tests pass before and after"),
    metric: metricSchema.optional().describe("A number to improve; each improvement is committed"),
    foreach: foreachSchema
      .optional()
      .describe("Repeats the item for each value, with {{value}} and {{stem}} filled in"),
  })
  .refine(({ metric, refactor }) => !(metric && refactor), 'it has both "metric" and "refactor". Remove "refactor".')
  .superRefine((input, context) => {
    const [misspelling] = input.foreach ? findMisspeltPlaceholders(JSON.stringify(input)) : [];
    if (misspelling) context.addIssue({ code: "custom", message: misspelling });
  })
  .transform(
    ({ check = [], metric, needs = [], milestone = false, ...rest }): Item => ({
      ...rest,
      checks: metric ? [...check, metric] : check,
      needs,
      milestone,
    }),
  );

const serviceSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[\w-]+$/, "use letters, digits, - and _ only.")
    .describe("Identifies it in logs and prompts"),
  run: commandSchema.describe("A bash command that keeps running"),
  ready: commandSchema.optional().describe("A command that exits 0 once the service is ready"),
  writes: createListSchema(textSchema).optional().describe("Workspace directories that it may write"),
  keep: z.boolean().optional().describe("Do not restart it when files change"),
});

export const planSchema = z
  .strictObject({
    $schema: z.string().optional(),
    goal: textSchema.describe("The purpose of the job; included in every request"),
    rules: createListSchema(textSchema).optional().describe("Constraints on the model; included in every request"),
    setup: commandSchema.optional().describe("Rebuilds the environment; runs at every start"),
    guards: checksSchema.optional().describe("Checks that must pass at every acceptance"),
    protect: createListSchema(textSchema).optional().describe("Paths that the model may not change"),
    editable: createListSchema(textSchema).optional().describe("Check files that may change without approval"),
    newTests: z.boolean().optional().describe("False: new tests that fail on the old code do not verify an item"),
    services: z
      .array(serviceSchema)
      .refine(
        (all) => new Set(all.map(({ name }) => name)).size === all.length,
        "two have the same name. Give each its own.",
      )
      .optional()
      .describe("Long-lived processes for sessions and checks"),
    items: z
      .array(itemSchema)
      .min(1, "a plan needs at least one item. Add one with id, do and check.")
      .max(MAX_ITEMS, TOO_MANY_ITEMS)
      .describe("The units of work"),
  })
  .transform(
    (
      { goal, rules = [], setup, guards = [], protect = [], services = [], items, $schema: _, ...rest },
      context,
    ): Plan => {
      for (const issue of validateItemGraph(items)) context.addIssue({ code: "custom", ...issue });
      return { goal, rules, setup, guards, protect, services, items, ...rest };
    },
  );

/** Parses and validates the content of the plan file `file`. */
export function decodePlan(bytes: Buffer, file: string): Plan {
  // The YAML parser takes seconds for each megabyte, so the `do` keys are counted first.
  const itemCount = bytes.toString().match(/[\s{,]["']?do["']? *:/g)?.length ?? 0;
  if (itemCount > 2 * MAX_ITEMS) throw createUsageError(`${file} has about ${itemCount} items, and ${TOO_MANY_ITEMS}`);
  return decodeDocument(bytes, file, planSchema, "plan");
}

/** A plan as it is written in a file, before defaults and shorthands are applied. */
export type PlanInput = z.input<typeof planSchema>;

export const createPlanJsonSchema = (): JsonSchema => ({
  title: "Pawl plan",
  ...z.toJSONSchema(planSchema, { io: "input", target: "draft-7" }),
});

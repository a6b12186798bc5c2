import * as z from "zod";
import { durationSchema } from "../../plan/duration.ts";
import { patternSchema } from "../../plan/schema.ts";

const lookupSchema = z.strictObject({
  /** A tool of the same server. */
  tool: z.string(),
  /** `$operation` expands to the operation id, and `$NAME` to an argument of the call. */
  args: z.record(z.string(), z.unknown()).optional(),
  done: patternSchema,
  absent: patternSchema,
});

const toolSchema = z
  .strictObject({
    keyArgument: z.string().optional(),
    lookup: lookupSchema.optional(),
    dedupeWindow: durationSchema.optional(),
    timeout: durationSchema.optional(),
  })
  .refine(({ keyArgument, lookup }) => !lookup || keyArgument || lookup.args, {
    message: "a lookup needs arguments. Set keyArgument on the tool, or args on the lookup.",
  });

const serverSchema = z.strictObject({
  /** Accept the server's `readOnlyHint` and `idempotentHint` annotations. */
  trusted: z.boolean().optional(),
  /** False runs a server that loads workspace code outside the sandbox, including any code that a model wrote. */
  sandbox: z.boolean().optional(),
  /** Gives a sandboxed server network access without giving it to the model's commands. */
  network: z.boolean().optional(),
  timeout: durationSchema.optional(),
  tools: z.record(z.string(), toolSchema).optional(),
});

/** Keyed by server name. */
export const mcpSettingsSchema = z.record(z.string(), serverSchema);

export type McpSettings = z.output<typeof mcpSettingsSchema>;
export type ServerSettings = z.output<typeof serverSchema>;
export type ToolSettings = z.output<typeof toolSchema>;

import type { core } from "zod";
import { getErrorMessage } from "../../core/errors.ts";
import { computeHash } from "../../core/hash.ts";
import type { JsonSchema } from "../../core/model.ts";
import { formatList, formatSuggestion, truncateToLine } from "../../core/text.ts";
import type { Tool } from "../../core/tool.ts";
import { getRequiredProperties, getSchemaProperties, UNREADABLE } from "../../model/calls/arguments.ts";
import { getParameters } from "./specs.ts";

type Args = Record<string, unknown>;

/** A call with validated, frozen arguments. */
export interface ValidCall {
  tool: Tool;
  args: Args;
  /** The input that `args` was parsed from. The state log stores this form, because it can be parsed again. */
  input: Args;
  argsHash: string;
}

const MAX_REPORTED_ISSUES = 5;
const NOT_JSON = `its arguments are not valid JSON. Put names and texts in double quotes, and write each " within as \\".`;

export function validateCall(tool: Tool, args: Args): ValidCall | { problem: string } {
  try {
    if (args?.[UNREADABLE] !== undefined) return { problem: `${tool.name} was not run: ${NOT_JSON}` };
    const input = removeInvalidNulls(args, getParameters(tool)) as Args;
    const parsed = tool.schema.safeParse(input, { reportInput: true });
    if (!parsed.success) return { problem: formatValidationError(tool, input, parsed.error.issues) };
    return { tool, input, args: deepFreeze(parsed.data), argsHash: computeHash(parsed.data) };
  } catch (error) {
    return {
      problem: `${tool.name} was not run: its arguments cannot be read (${getErrorMessage(error)}). Change them.`,
    };
  }
}

const isContainer = (value: unknown): value is Args => typeof value === "object" && value !== null;

/** Returns a deep copy without the null properties that `schema` rejects. Models send null for omitted arguments. */
function removeInvalidNulls(value: unknown, schema?: JsonSchema): unknown {
  if (Array.isArray(value)) return value.map((element) => removeInvalidNulls(element, schema?.items as JsonSchema));
  if (!isContainer(value)) return value;
  const properties = getSchemaProperties(schema ?? {});
  const entries = Object.entries(value).filter(([name, field]) => field !== null || !rejectsNull(properties[name]));
  return Object.fromEntries(entries.map(([name, field]) => [name, removeInvalidNulls(field, properties[name])]));
}

function rejectsNull(schema?: JsonSchema): boolean {
  if (!isContainer(schema)) return false;
  const options = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(options)) return options.every(rejectsNull);
  if (Array.isArray(schema.enum)) return !schema.enum.includes(null);
  return "$ref" in schema || ("type" in schema && ![schema.type].flat().includes("null"));
}

function deepFreeze<Value>(value: Value): Value {
  if (!isContainer(value) || ArrayBuffer.isView(value)) return value;
  for (const field of Object.values(value)) deepFreeze(field);
  return Object.freeze(value);
}

function formatValidationError(tool: Tool, input: Args, issues: readonly core.$ZodIssue[]): string {
  const schema = getParameters(tool);
  const names = Object.keys(getSchemaProperties(schema));
  const unknownNames = listUnknownArguments(schema, input);
  return [
    `${tool.name} was not run.`,
    ...issues.slice(0, MAX_REPORTED_ISSUES).map(describeIssue),
    ...unknownNames
      .slice(0, MAX_REPORTED_ISSUES)
      .map((name) => `It has no argument "${name}".${formatSuggestion(name, names)}`),
    `Call it again with these arguments: ${tool.unlisted ? JSON.stringify(schema) : formatSignature(schema)}`,
  ].join("\n");
}

/** Returns a note on the arguments that the schema dropped, so that the model does not assume that they applied. */
export function formatIgnoredArguments({ tool, input, args }: ValidCall): string {
  const schema = getParameters(tool);
  const ignored = listUnknownArguments(schema, input).filter((name) => !Object.hasOwn(args, name));
  if (ignored.length === 0) return "";
  return `\n[Ignored: ${truncateToLine(formatList(ignored))}. The arguments of ${tool.name} are: ${formatSignature(schema)}]`;
}

function listUnknownArguments(schema: JsonSchema, input: Args): string[] {
  const names = Object.keys(getSchemaProperties(schema));
  return names.length > 0 && isContainer(input) ? Object.keys(input).filter((name) => !names.includes(name)) : [];
}

function describeIssue({ path, message, input }: core.$ZodIssue): string {
  if (path.length === 0) return message;
  return input === undefined ? `"${path.join(".")}" is missing.` : `"${path.join(".")}": ${message}`;
}

function formatSignature(schema: JsonSchema): string {
  const described = Object.entries(getSchemaProperties(schema)).map(
    ([name, { type }]) =>
      `${name} (${type ?? "any"}${getRequiredProperties(schema).includes(name) ? "" : ", optional"})`,
  );
  return formatList(described, 20) || "none";
}

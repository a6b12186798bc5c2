import { type core, toJSONSchema, type ZodType } from "zod";
import { createUsageError } from "../core/errors.ts";
import { formatSuggestion } from "../core/text.ts";

type ZodIssue = core.$ZodIssue;

export interface ValidationIssue {
  path: PropertyKey[];
  message: string;
}

const MAX_UNKNOWN_KEYS = 20;

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  array: "a list",
  object: "a set of keys and values",
  boolean: "true or false",
  number: "a number",
  int: "a whole number",
};

/** Validates a `value` from a program or a flag, with the same messages as for a file. `label` names it in errors. */
export function validate<Value>(value: unknown, schema: ZodType<Value>, label: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const lines = describeIssues(result.error.issues, schema, value).map(({ message }) => `  ${message}`);
  throw createUsageError([`The ${label} is not valid:`, ...lines].join("\n"));
}

/** Converts zod's `issues` to messages for the user. Unknown keys come first, because a typo often causes the rest. */
export function describeIssues(issues: ZodIssue[], schema: ZodType, value: unknown): ValidationIssue[] {
  const flatIssues = issues.flatMap(selectUnionBranch);
  const validKeys = collectKeys(toJSONSchema(schema, { io: "input", unrepresentable: "any" }));
  const unknownKeys = flatIssues
    .flatMap((issue) =>
      issue.code === "unrecognized_keys" ? issue.keys.map((key) => ({ path: issue.path, key })) : [],
    )
    .slice(0, MAX_UNKNOWN_KEYS)
    .map(({ path, key }) => describeUnknownKey(path, key, validKeys));
  const otherIssues = flatIssues
    .filter(({ code }) => code !== "unrecognized_keys")
    .map((issue) => ({ path: issue.path, message: formatIssue(issue, value) }));
  return [...unknownKeys, ...otherIssues];
}

function describeUnknownKey(path: PropertyKey[], key: string, validKeys: string[]): ValidationIssue {
  const otherKeys = validKeys.filter((name) => name !== key);
  const fix = formatSuggestion(key, otherKeys) || " Remove it, or check its spelling and indentation.";
  return {
    path: [...path, key],
    message: `unknown key "${key}"${path.length ? ` in ${formatPath(path)}` : ""}.${fix}`,
  };
}

/** For a union, returns the issues of the branch whose type the value has. */
function selectUnionBranch(issue: ZodIssue): ZodIssue[] {
  if (issue.code !== "invalid_union") return [issue];
  const hasBranchType = (inner: ZodIssue): boolean =>
    inner.path.length > 0 || !/^invalid_(type|union)$/.test(inner.code);
  const branches = issue.errors.map((branch) => branch.flatMap(selectUnionBranch));
  const selected = branches.find((branch) => branch.some(hasBranchType));
  return selected?.map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] })) ?? [issue];
}

function formatIssue(issue: ZodIssue, root: unknown): string {
  const name = formatPath(issue.path);
  const input = issue.path.reduce((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], root);
  if (issue.code !== "invalid_type" && issue.code !== "invalid_union") return `${name}: ${issue.message}`;
  if (input === undefined) return `${name} is missing. Add it.`;
  if (input === null) return `${name} is empty. Give it a value, or remove the key.`;
  if (issue.code === "invalid_union") return `${name}: ${issue.message}`;
  const fix = issue.expected === "string" ? " Put the value in quotes." : "";
  return `${name} must be ${TYPE_NAMES[issue.expected] ?? issue.expected}.${fix}`;
}

function formatPath(path: PropertyKey[]): string {
  const name = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
  return name.slice(1) || "the top level";
}

/** Returns every property name in a JSON `schema`, at any depth. */
function collectKeys(schema: unknown): string[] {
  if (schema === null || typeof schema !== "object") return [];
  const keys = "properties" in schema ? Object.keys(schema.properties as object) : [];
  return [...keys, ...Object.values(schema).flatMap(collectKeys)];
}

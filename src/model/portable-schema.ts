// Reduces tool schemas to the JSON Schema keywords that every provider accepts. Arguments are still validated against
// the original schema, so the model is told about any constraint that it violates.
import { isDeepStrictEqual } from "node:util";
import { memoizeByIdentity } from "../core/memo.ts";
import type { JsonSchema, ToolSpec } from "../core/model.ts";
import { isObject } from "./calls/json.ts";

const MAX_DEPTH = 5;
const TYPES = ["object", "array", "string", "integer", "number", "boolean"];
/** Anthropic's restriction on property names. */
const PORTABLE_NAME = /^[\w.-]{1,64}$/;

export const toPortableTool = memoizeByIdentity(
  (tool: ToolSpec): ToolSpec => ({
    ...tool,
    parameters: simplifySchema({ ...tool.parameters, type: "object" }, tool.parameters, 0),
  }),
);

export const hasNonPortableSchema = (tool: ToolSpec): boolean =>
  !isDeepStrictEqual(tool.parameters, toPortableTool(tool).parameters);

function simplifySchema(input: unknown, root: JsonSchema, depth: number): JsonSchema {
  const schema = flattenSchema(input, root, depth);
  const { description, enum: values, properties, required, items } = schema;
  const declaredType = [schema.type].flat().find((name) => TYPES.includes(name as string));
  const type = declaredType ?? (properties ? "object" : items ? "array" : "string");
  const result: JsonSchema = { type, ...(typeof description === "string" && { description }) };
  if (type === "array") result.items = simplifySchema(depth < MAX_DEPTH ? items : {}, root, depth + 1);
  if (
    type === "string" &&
    Array.isArray(values) &&
    values.length > 0 &&
    values.every((value) => typeof value === "string")
  ) {
    result.enum = values;
  }
  if (type !== "object") return result;
  const entries = Object.entries(isObject(properties) && depth < MAX_DEPTH ? properties : {}).filter(([name]) =>
    PORTABLE_NAME.test(name),
  );
  result.properties = Object.fromEntries(
    entries.map(([name, value]) => [name, simplifySchema(value, root, depth + 1)]),
  );
  if (Array.isArray(required)) result.required = required.filter((name) => entries.some(([key]) => key === name));
  return result;
}

/** Inlines `$ref`, and merges the non-null branches of a union: the first one's keywords, and everyone's properties. */
function flattenSchema(input: unknown, root: JsonSchema, depth: number): JsonSchema {
  if (!isObject(input) || depth > MAX_DEPTH) return {};
  const target = typeof input.$ref === "string" ? resolvePointer(root, input.$ref) : undefined;
  const branches = [target, input.allOf, input.anyOf, input.oneOf]
    .flat()
    .filter((branch) => isObject(branch) && branch.type !== "null")
    .map((branch) => flattenSchema(branch, root, depth + 1));
  const properties = [...branches, input].flatMap((schema) => Object.entries(schema.properties ?? {}));
  return {
    ...branches[0],
    // A property that only one alternative requires is optional.
    ...(branches.length > 1 && { required: undefined }),
    ...input,
    ...(properties.length > 0 && { properties: Object.fromEntries(properties) }),
  };
}

const resolvePointer = (root: JsonSchema, pointer: string): unknown =>
  pointer
    .split("/")
    .slice(1)
    .reduce<unknown>((node, key) => (isObject(node) ? node[key] : undefined), root);

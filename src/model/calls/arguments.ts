import type { JsonSchema } from "../../core/model.ts";
import { findJsonEnd, isObject, type JsonObject, parseLenientJson } from "./json.ts";

/**
 * The only argument of a call whose arguments are not JSON. It contains their text, so that the history stays valid.
 */
export const UNREADABLE = "invalid_json";

/**
 * Parses the arguments of a call. Returns one object, several if the server concatenated calls, or none if `json` is
 * truncated.
 */
export function readArguments(json: string): JsonObject[] {
  const text = json.trim();
  const parsed = text ? parseLenientJson(text) : {};
  if (isObject(parsed)) return [parsed];
  if (typeof parsed === "string") return readArguments(parsed);
  if (text === "null" || text === "[]") return [{}];

  const chunks = new Set<string>();
  for (let start = text.indexOf("{"); start >= 0; ) {
    const end = findJsonEnd(text, start);
    if (end === undefined) return [];
    chunks.add(text.slice(start, end));
    start = text.indexOf("{", end);
  }
  const objects = [...chunks].map(parseLenientJson);
  if (objects.length === 0 || !objects.every(isObject)) return [{ [UNREADABLE]: text }];
  const nonEmpty = objects.filter((object) => Object.keys(object).length > 0);
  return nonEmpty.length > 0 ? nonEmpty : [{}];
}

export const getSchemaProperties = (schema: JsonSchema): Record<string, JsonSchema> =>
  (schema.properties ?? {}) as Record<string, JsonSchema>;

export const getRequiredProperties = (schema: JsonSchema): string[] =>
  Array.isArray(schema.required) ? schema.required : [];

/** Coerces each argument to the type that `schema` requires, where that is unambiguous. Does not validate. */
export function decodeArguments(args: JsonObject, schema: JsonSchema): JsonObject {
  const properties = getSchemaProperties(schema);
  const keys = Object.keys(args);
  const [wrapper = "", ...otherKeys] = keys.filter((key) => key !== "name");
  const isWrapped =
    /^(arguments|parameters|args|input)$/.test(wrapper) && !otherKeys.length && !keys.some((key) => properties[key]);
  const inner = isWrapped ? decodeValue(args[wrapper], { type: "object" }) : undefined;
  return decodeObject(isObject(inner) ? inner : args, schema);
}

function decodeObject(object: JsonObject, schema: JsonSchema): JsonObject {
  const properties = getSchemaProperties(schema);
  const meansAbsent = (key: string): boolean =>
    object[key] === null &&
    !getRequiredProperties(schema).includes(key) &&
    !listTypes(properties[key] ?? {}).includes("null");
  return Object.fromEntries(
    Object.entries(object)
      .filter(([key]) => !(properties[key] && meansAbsent(key)))
      .map(([key, value]) => [key, decodeValue(value, properties[key] ?? {})]),
  );
}

function listTypes(schema: JsonSchema): unknown[] {
  const choices = schema.anyOf ?? schema.oneOf;
  return Array.isArray(choices) ? choices.flatMap(listTypes) : [schema.type ?? []].flat();
}

function decodeValue(value: unknown, schema: JsonSchema): unknown {
  const types = listTypes(schema).filter((type) => type !== "null");
  if (types.length === 0 || value === null) return value;
  if (types.every((type) => type === "string")) {
    return typeof value === "string" ? value : JSON.stringify(value, null, 2);
  }
  if (typeof value === "string") return types.includes("string") ? value : decodeText(value, schema);
  if (Array.isArray(value)) return value.map((each) => decodeValue(each, isObject(schema.items) ? schema.items : {}));
  return isObject(value) ? decodeObject(value, schema) : value;
}

function decodeText(text: string, schema: JsonSchema): unknown {
  const parsed = parseLenientJson(text.replace(/^(True|False)$/, (word) => word.toLowerCase()));
  if (parsed !== undefined) return decodeValue(parsed, schema);
  return schema.type === "array" && !text.trimStart().startsWith("[") ? [text] : text;
}

import { type OutputUnit, Validator } from "@cfworker/json-schema";
import * as z from "zod";
import type { JsonSchema } from "../../core/model.ts";

type Args = Record<string, unknown>;

/** Returns the schema for the model: `inputSchema` without `keyArgument`, which Pawl supplies. */
export function createParameters(inputSchema: JsonSchema, keyArgument?: string): JsonSchema {
  const { $schema: _dialect, title: _title, properties = {}, required, ...rest } = inputSchema;
  const requiredNames = Array.isArray(required) ? required.filter((name) => name !== keyArgument) : [];
  const visibleProperties = omitKey(properties as Args, keyArgument);
  return {
    ...rest,
    type: "object",
    properties: visibleProperties,
    ...(requiredNames.length > 0 && { required: requiredNames }),
  };
}

/** Validates arguments against a server's JSON Schema, and drops a `keyArgument` that the model supplied. */
export function createArgumentsSchema(parameters: JsonSchema, keyArgument?: string): z.ZodType<Args> {
  let validator: Validator | undefined;
  const listErrors = (args: Args): OutputUnit[] => {
    try {
      validator ??= new Validator(removeFormats(parameters), "2019-09", false);
      return validator.validate(args).errors;
    } catch {
      // The schema is invalid, so validation is left to the server.
      return [];
    }
  };
  return z.record(z.string(), z.unknown()).transform((input, context) => {
    const args = omitKey(input, keyArgument);
    for (const { instanceLocation, error } of listErrors(args).filter(isRootCause)) {
      const path = instanceLocation.split("/").slice(1).map(decodeURIComponent);
      context.addIssue({ code: "custom", path, input: args, message: error.replace(/^Instance /, "The value ") });
    }
    return args;
  });
}

/** `format` is an annotation in JSON Schema, but the validator asserts it. A property named "format" is an object. */
const removeFormats = (schema: JsonSchema): JsonSchema =>
  JSON.parse(
    JSON.stringify(schema, (key, value) => (key === "format" && typeof value === "string" ? undefined : value)),
  );

/** The validator also reports every object and array that contains an error. */
const isRootCause = ({ keyword }: OutputUnit, index: number, errors: OutputUnit[]): boolean =>
  index === errors.length - 1 || !["properties", "items", "$ref", "false"].includes(keyword);

const omitKey = (values: Args, name?: string): Args =>
  Object.fromEntries(Object.entries(values).filter(([key]) => key !== name));

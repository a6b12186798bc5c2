import { toJSONSchema, type ZodType } from "zod";
import { memoizeByIdentity } from "../../core/memo.ts";
import type { JsonSchema, ToolSpec } from "../../core/model.ts";
import type { Tool } from "../../core/tool.ts";

const convertOnce = memoizeByIdentity(convertSchema);

export const createToolSpec = (tool: Tool): ToolSpec => ({
  name: tool.name,
  description: tool.description,
  parameters: getParameters(tool),
});

export function getParameters({ parameters, schema }: Tool): JsonSchema {
  return parameters ?? convertOnce(schema);
}

/**
 * Converts `schema` to JSON Schema, without the keywords that cost tokens in every request and tell the model nothing.
 */
function convertSchema(schema: ZodType): JsonSchema {
  const { $schema: _dialect, ...compact } = toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override: ({ jsonSchema: node }) => {
      if (typeof node.additionalProperties === "boolean" || isEmpty(node.additionalProperties)) {
        delete node.additionalProperties;
      }
      if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
      if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
      if (JSON.stringify(node.propertyNames) === '{"type":"string"}') delete node.propertyNames;
      if (node.format) delete node.pattern;
    },
  });
  return compact;
}

const isEmpty = (value: unknown): boolean => JSON.stringify(value) === "{}";

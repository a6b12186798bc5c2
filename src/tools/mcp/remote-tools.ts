import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock, Tool as RemoteTool } from "@modelcontextprotocol/client";
import { createUsageError, ignoreErrors } from "../../core/errors.ts";
import { computeHash } from "../../core/hash.ts";
import { formatList, formatSuggestion, truncateMiddle } from "../../core/text.ts";
import type { Effect, Lookup, Tool, ToolContext, ToolResult } from "../../core/tool.ts";
import { createArgumentsSchema, createParameters } from "./schema.ts";
import type { McpServer } from "./server.ts";
import type { ServerSettings, ToolSettings } from "./settings.ts";

type Args = Record<string, unknown>;

const MAX_NAME_CHARS = 64;
const MAX_DESCRIPTION_CHARS = 2_000;

/** Converts a server's tool definitions to `Tool`s, sorted by name so that the prompt is deterministic. */
export function createRemoteTools(server: McpServer, definitions: RemoteTool[], settings: ServerSettings = {}): Tool[] {
  const byName = new Map(definitions.map((remote) => [remote.name, remote]));
  const getDefinition = (name: string): RemoteTool =>
    byName.get(name) ?? throwUnvalidNamesName(`the MCP server "${server.name}" has no tool`, name, [...byName.keys()]);
  for (const name of Object.keys(settings.tools ?? {})) getDefinition(name);

  return [...byName.keys()].sort().map((name): Tool => {
    const remote = getDefinition(name);
    const { keyArgument, lookup, dedupeWindow, timeout } = settings.tools?.[name] ?? {};
    const validNames = Object.keys(remote.inputSchema.properties ?? {});
    // If the server ignored the idempotency key, every retry would repeat the side effect.
    if (keyArgument && !validNames.includes(keyArgument))
      throwUnvalidNamesName(`the tool "${name}" has no argument`, keyArgument, validNames);
    const createKeyArgs = (id: string): Args => (keyArgument ? { [keyArgument]: id } : {});
    const parameters = createParameters(remote.inputSchema, keyArgument);
    return {
      name: qualifyName(server.name, name),
      description: truncateMiddle(remote.description ?? remote.title ?? "", MAX_DESCRIPTION_CHARS),
      parameters,
      schema: createArgumentsSchema(parameters, keyArgument),
      effect: keyArgument ? "idempotent" : getEffect(remote, settings),
      timeoutMs: timeout ?? settings.timeout,
      dedupeWindowMs: dedupeWindow,
      lookup:
        lookup &&
        createLookup(server, getDefinition(lookup.tool), {
          ...lookup,
          args: lookup.args ?? createKeyArgs("$operation"),
        }),
      run: async (args, { signal, operationId }) =>
        convertResult(await server.callTool(remote, { ...args, ...createKeyArgs(operationId) }, signal)),
    };
  });
}

function throwUnvalidNamesName(problem: string, name: string, validNames: string[]): never {
  throw createUsageError(
    `The MCP settings are invalid: ${problem} "${name}".${formatSuggestion(name, validNames) || ` It has: ${formatList(validNames)}.`}`,
  );
}

/** Annotations are unverified hints, so they apply only to a trusted server. */
function getEffect({ annotations }: RemoteTool, { trusted }: ServerSettings): Effect {
  if (trusted && annotations?.readOnlyHint) return "read";
  return trusted && annotations?.idempotentHint ? "idempotent" : "unsafe";
}

/** Model APIs restrict the characters and length of tool names. A hash suffix keeps altered names unique. */
function qualifyName(server: string, tool: string): string {
  const name = `${server}__${tool}`;
  const sanitized = name.replace(/[^\w-]/g, "_");
  const fits = sanitized.length <= MAX_NAME_CHARS && !/[^\w-]/.test(tool);
  return fits ? sanitized : `${sanitized.slice(0, MAX_NAME_CHARS - 5)}_${computeHash(name).slice(0, 4)}`;
}

function createLookup(
  server: McpServer,
  remote: RemoteTool,
  settings: Required<NonNullable<ToolSettings["lookup"]>>,
): Tool["lookup"] {
  return async (args: Args, { signal, operationId }: ToolContext): Promise<Lookup> => {
    const values: Args = { ...args, operation: operationId };
    const lookupArgs = Object.entries(settings.args).map(([name, value]) => [
      name,
      typeof value === "string" && value.startsWith("$") ? values[value.slice(1)] : value,
    ]);
    const result = convertResult(await server.callTool(remote, Object.fromEntries(lookupArgs), signal));
    const [done, absent] = [settings.done, settings.absent].map((pattern) =>
      new RegExp(pattern, "m").test(result.text),
    );
    if (absent && !done) return { state: "absent" };
    if (result.failed) throw new Error(result.text);
    return done && !absent ? { state: "done", result } : { state: "unknown" };
  };
}

function convertResult({ content = [], structuredContent, isError }: CallToolResult): ToolResult {
  const texts = content.map(formatBlock);
  if (structuredContent !== undefined && !isSerializedIn(texts, structuredContent))
    texts.push(JSON.stringify(structuredContent));
  return { text: texts.join("\n") || "(no output)", failed: isError };
}

/** Servers usually repeat `structuredContent` in the text blocks: as JSON, or as the value of its only property. */
function isSerializedIn(texts: string[], structuredContent: unknown): boolean {
  const values = Object.values(structuredContent ?? {});
  const forms = values.length === 1 ? [structuredContent, ...values] : [structuredContent];
  const textValues = texts.flatMap((text) => [text, ignoreErrors(() => JSON.parse(text))]);
  return forms.some((form) => textValues.some((value) => isDeepStrictEqual(value, form)));
}

function formatBlock(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[link: ${block.name} at ${block.uri}]`;
  if (block.type !== "resource") return `[${block.type} of type ${block.mimeType}, not shown]`;
  return "text" in block.resource ? block.resource.text : `[binary resource ${block.resource.uri}, not shown]`;
}

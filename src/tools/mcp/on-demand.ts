import { stemmer } from "stemmer";
import * as z from "zod";
import { formatList, truncateToLine } from "../../core/text.ts";
import { defineTool, type Tool } from "../../core/tool.ts";

/** The fraction of the context window that MCP tool definitions may occupy. */
const MAX_WINDOW_FRACTION = 0.2;
const CHARS_PER_TOKEN = 4;
const MAX_DETAILED_MATCHES = 3;

/**
 * Lists the servers whose tools fit, smallest first. The remaining tools are reached through `mcp_find` and
 * `mcp_call`, so that the tool list is the same in every request and the prompt cache stays valid.
 */
export function fitToolsToWindow(byServer: Map<string, Tool[]>, window: number): Tool[] {
  let remainingChars = window * MAX_WINDOW_FRACTION * CHARS_PER_TOKEN;
  const deferred = new Map<string, Tool[]>();
  const listed: Tool[] = [];
  for (const [server, tools] of [...byServer].sort(([, a], [, b]) => measureDefinitions(a) - measureDefinitions(b))) {
    remainingChars -= measureDefinitions(tools);
    if (remainingChars < 0) deferred.set(server, tools);
    else listed.push(...tools);
  }
  if (deferred.size === 0) return listed;
  const unlisted = [...deferred.values()].flat().map((tool) => ({ ...tool, unlisted: true }));
  return [...listed, createFindTool(deferred, unlisted), createCallTool([...listed, ...unlisted]), ...unlisted];
}

const measureDefinitions = (tools: Tool[]): number =>
  JSON.stringify(tools.map(({ name, description, parameters }) => ({ name, description, parameters }))).length;

function createFindTool(byServer: Map<string, Tool[]>, tools: Tool[]): Tool {
  const servers = [...byServer].map(([server, { length }]) => `${server} (${length})`);
  return defineTool({
    name: "mcp_find",
    description: `Find more tools by what they do, and see their arguments. Servers: ${formatList(servers, 20)}.`,
    schema: z.object({ query: z.string() }),
    effect: "read",
    run: ({ query }, { maxChars }) => describeMatches(searchTools(tools, query), tools, maxChars),
  });
}

function createCallTool(tools: Tool[]): Tool {
  return defineTool({
    name: "mcp_call",
    description: "Call a tool that mcp_find showed.",
    schema: z.object({ tool: z.string(), args: z.record(z.string(), z.unknown()).optional() }),
    effect: "unsafe",
    forward: ({ tool, args = {} }) => {
      const [match, secondMatch] = tools.filter(({ name }) => name.endsWith(`__${tool}`));
      return { name: match && !secondMatch ? match.name : tool, args };
    },
    run: () => {
      throw new Error("mcp_call works only through the tool dispatcher, which forwards it");
    },
  });
}

const extractStems = (text: string): Set<string> =>
  new Set((text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").match(/[\p{L}\p{N}]+/gu) ?? []).map(stemmer));

/** Ranks tools by inverse document frequency. A match in the name weighs three times one in the description. */
function searchTools(tools: Tool[], query: string): Tool[] {
  const entries = tools.map((tool) => ({
    tool,
    name: extractStems(tool.name),
    description: extractStems(tool.description),
    score: 0,
  }));
  for (const word of extractStems(query)) {
    const matches = entries.filter(({ name, description }) => name.has(word) || description.has(word));
    const weight = Math.log(1 + tools.length / matches.length);
    for (const entry of matches) entry.score += weight * (entry.name.has(word) ? 3 : 1);
  }
  return entries
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score || a.name.size - b.name.size)
    .map(({ tool }) => tool);
}

function describeMatches(matches: Tool[], allTools: Tool[], maxChars: number): string {
  const formatNames = (tools: Tool[], maxCount: number): string =>
    formatList(
      tools.map(({ name }) => name),
      maxCount,
    );
  if (matches.length === 0) return `No tool matches. Search for one of these: ${formatNames(allTools, maxChars / 40)}`;
  const shown: string[] = [];
  for (const { name, description, parameters } of matches.slice(0, MAX_DETAILED_MATCHES)) {
    const entry = `${name}: ${truncateToLine(description, 400)}\nargs: ${JSON.stringify(parameters)}`;
    if (shown.length > 0 && [...shown, entry].join("").length > maxChars * 0.7) break;
    shown.push(entry);
  }
  const others = matches.slice(shown.length);
  const more = others.length > 0 ? [`Also: ${formatNames(others, 8)}`] : [];
  return [...shown, ...more, "Run one with mcp_call."].join("\n\n");
}

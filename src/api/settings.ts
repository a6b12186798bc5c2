import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import untildify from "untildify";
import * as z from "zod";
import { modelProfileSchema } from "../model/profile.ts";
import { readDocument } from "../plan/document.ts";
import { durationSchema } from "../plan/duration.ts";
import { commandSchema } from "../plan/schema.ts";
import { mcpSettingsSchema } from "../tools/mcp/settings.ts";
import { agentSchema } from "../workers/external/agent.ts";
import { parseWindowSize } from "./environment.ts";

const WINDOW_HINT = "Give a number of tokens, such as 8192 or 32k.";
const PORT_HINT = "Give a port number from 1 to 65535.";
const SIZE_HINT = "Give a size with its unit, such as 512M or 8G.";

const text = z.string().trim().min(1, "it is empty. Give it a value, or remove the key.");
const names = z.array(text);
const count = z.int().positive();
const windowSize = z
  .union([z.number(), z.string().transform(parseWindowSize)], WINDOW_HINT)
  .pipe(z.int(WINDOW_HINT).positive(WINDOW_HINT));
const byteSize = z
  .string(SIZE_HINT)
  .regex(/^\d+(\.\d+)? ?[mg](i?b)?$/i, SIZE_HINT)
  .transform((size) => Number.parseFloat(size) * 2 ** (/g/i.test(size) ? 30 : 20))
  .pipe(z.number().positive(SIZE_HINT));
const dollars = z.number().positive();

/** The settings of the settings file, the flags and the library. A key without a description has that of its flag. */
export const settingsSchema = z
  .strictObject({
    model: text,
    baseUrl: text,
    contextWindow: windowSize,
    models: z.record(z.string(), modelProfileSchema).describe("Model profiles, by name"),
    fallback: names.describe("The profiles to use, in order, when the main model is unavailable"),
    escalateTo: text,
    parallel: count.max(64),
    plannerModel: text,
    evaluatorModel: text,
    notify: commandSchema,
    branch: text,
    maxTurns: count,
    maxTokens: count,
    maxTime: durationSchema,
    maxCost: dollars,
    maxItemTurns: count,
    maxItemTokens: count,
    maxItemTime: durationSchema,
    maxItemCost: dollars,
    sandbox: z.boolean().describe("False runs commands with no isolation"),
    network: z.boolean(),
    allowPort: z.array(z.int(PORT_HINT).min(1, PORT_HINT).max(65_535, PORT_HINT)),
    maxMemory: byteSize,
    writable: names,
    readable: names,
    unreadable: names.describe("Paths outside the workspace that commands may not read"),
    env: names,
    commands: z
      .strictObject({ allow: names, ask: names, deny: names })
      .partial()
      .describe("The lists `allow`, `ask` and `deny` of command rules, for use without a sandbox"),
    allow: names,
    editable: names,
    mcpConfig: text,
    mcp: mcpSettingsSchema.describe("The trust, timeouts and tool contracts of MCP servers, by name"),
    agent: z.string(),
    agentCommand: z.string(),
    agentAcp: z.string(),
    agents: z.record(z.string(), agentSchema.partial()).describe("External agents, by name"),
  })
  .partial();

export type SettingsInput = z.input<typeof settingsSchema>;
export type Settings = z.output<typeof settingsSchema>;

export const getConfigDirectory = (): string => join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "pawl");

/** Reads only the user's configuration directory: a cloned repository must not name a server or widen the sandbox. */
export function readUserSettings(): Settings {
  const files = ["settings.yaml", "settings.yml", "settings.json"].map((name) => join(getConfigDirectory(), name));
  const file = files.find((candidate) => existsSync(candidate));
  const settings = file ? readDocument(file, settingsSchema, "settings file") : {};
  // If it were relative to the workspace, a cloned repository could choose the programs that start.
  return {
    ...settings,
    mcpConfig: settings.mcpConfig && resolve(getConfigDirectory(), untildify(settings.mcpConfig)),
  };
}

/** Merges `layers` key by key. The last defined value wins. */
export function mergeSettings(...layers: Settings[]): Settings {
  return Object.fromEntries(layers.flatMap(Object.entries).filter(([, value]) => value !== undefined));
}

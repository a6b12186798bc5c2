import { type Command, Option } from "commander";
import { parseWindowSize, readEnvironmentSettings } from "../api/environment.ts";
import type { SettingsInput } from "../api/settings.ts";
import type { Flags } from "../core/events.ts";
import { collectValues, parseDollars, parsePositiveInteger } from "./arguments.ts";

/** The options that are settings, by help group. Each has the name of its key in the settings file. */
const SETTINGS = {
  Model: () => [
    new Option("--base-url <url>", "the model server (default: a local one on its default port)"),
    new Option("--model <name>", "a model on that server, or a profile from the settings"),
    new Option("--context-window <tokens>", "the context window (default: as the server reports)").argParser(
      parseWindowSize,
    ),
  ],
  Planner: () => [new Option("--planner-model <model>", "the model that writes the plan (default: the main one)")],
  Evaluator: () => [
    new Option("--evaluator-model <model>", "the model that scores work against a rubric (default: the main one)"),
  ],
  Budget: () => [
    new Option("--max-turns <n>", "maximum model requests for the run, across resumes").argParser(parsePositiveInteger),
    new Option("--max-tokens <n>", "maximum tokens for the run").argParser(parsePositiveInteger),
    new Option("--max-time <time>", "maximum working time for the run, such as 90m or 8h"),
    new Option("--max-cost <dollars>", "maximum cost of the run").argParser(parseDollars),
  ],
  "Item budget": () => [
    new Option("--max-item-turns <n>", "maximum model requests per item").argParser(parsePositiveInteger),
    new Option("--max-item-tokens <n>", "maximum tokens per item").argParser(parsePositiveInteger),
    new Option("--max-item-time <time>", "maximum working time per item"),
    new Option("--max-item-cost <dollars>", "maximum cost per item").argParser(parseDollars),
  ],
  Sandbox: () => [
    new Option("--network", "let commands reach the network"),
    new Option("--allow-port <n>", "let commands reach this loopback port of the host").argParser(
      (text, ports: number[] = []) => [...ports, parsePositiveInteger(text)],
    ),
    new Option("--max-memory <size>", "maximum memory per command, such as 8G (default: half of the machine's)"),
    new Option("--writable <directory>", "let commands write to this directory").argParser(collectValues),
    new Option("--readable <directory>", "let commands read this directory").argParser(collectValues),
    new Option("--env <name>", "pass this environment variable to commands").argParser(collectValues),
    new Option("--no-sandbox", "run commands with no isolation"),
  ],
  Protection: () => [
    new Option("--editable <path>", "let the model change this check file or directory without approval").argParser(
      collectValues,
    ),
  ],
  Work: () => [
    new Option("--parallel <n>", "work on this many independent items at once").argParser(parsePositiveInteger),
    new Option("--escalate-to <model>", "a stronger model for an item that keeps failing"),
    new Option("--branch <name>", "switch to this git branch, created if absent, and commit there"),
    new Option("--notify <command>", "run this command when the run ends or needs input"),
  ],
  "External agent": () => [
    new Option("--agent <name>", "let claude, codex, opencode, pi or an agent from the settings do the work"),
    new Option("--agent-command <command>", "let this command do the work, with the task prompt on its standard input"),
    new Option("--agent-acp <command>", "let this command do the work, over the Agent Client Protocol"),
  ],
  "External tools": () => [
    new Option("--mcp-config <file>", "use the tools of the servers in this mcpServers file"),
    new Option("--allow <tool>", "run this external tool without approval").argParser(collectValues),
  ],
} satisfies Record<string, () => Option[]>;

type Group = keyof typeof SETTINGS;

/** The groups of settings that affect how a plan runs. */
export const RUN_SETTINGS: Group[] = [
  "Model",
  "Budget",
  "Item budget",
  "Work",
  "Evaluator",
  "External agent",
  "External tools",
  "Protection",
  "Sandbox",
];

export function addSettingOptions(command: Command, ...groups: Group[]): Command {
  for (const group of groups) {
    for (const option of SETTINGS[group]()) command.addOption(option.helpGroup(`${group}:`));
  }
  return command.hook("preAction", validateSettings);
}

/** The library validates the settings too, but its errors name keys of the settings file instead of flags. */
async function validateSettings(command: Command): Promise<void> {
  const { settingsSchema } = await import("../api/settings.ts");
  const issue = settingsSchema.safeParse(getCliSettings(command)).error?.issues[0];
  const option = command.options.find((candidate) => candidate.attributeName() === issue?.path[0]);
  // `--no-model` sets its option to false, which is not a setting.
  if (issue && option && command.getOptionValue(option.attributeName()) !== false)
    command.error(`error: option '${option.flags}' is invalid. ${issue.message}`);
}

const createOptions = (groups: Group[]): Option[] => groups.flatMap((group) => SETTINGS[group]());

/** Returns the settings on the command line. Defaults are omitted, so that they do not override the settings file. */
export function getCliSettings(command: Command): SettingsInput {
  const names = createOptions(Object.keys(SETTINGS) as Group[]).map((option) => option.attributeName());
  const explicitNames = names.filter((name) => command.getOptionValueSource(name) === "cli");
  return Object.fromEntries(explicitNames.map((name) => [name, command.getOptionValue(name)]));
}

/** Returns the flags that reproduce this command's settings, including those from `PAWL_` variables. */
export function getResumeFlags(command: Command): Flags {
  const settings: Record<string, unknown> = { ...readEnvironmentSettings(), ...getCliSettings(command) };
  return createOptions(RUN_SETTINGS)
    .flatMap((option) => {
      const values = [settings[option.attributeName()] ?? []].flat();
      return values.map((value) => [String(option.long), ...(option.required ? [String(value)] : [])]);
    })
    .filter((flag) => !mayContainSecret(flag));
}

/** A notify command often contains a webhook token, and a URL may contain credentials. */
const mayContainSecret = ([name, value = ""]: string[]): boolean =>
  name === "--notify" || (name === "--base-url" && /[@?]/.test(value));

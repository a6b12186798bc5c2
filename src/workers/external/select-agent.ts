import { basename } from "node:path";
import { createUsageError } from "../../core/errors.ts";
import { formatList, formatSuggestion } from "../../core/text.ts";
import { type Agent, agentSchema } from "./agent.ts";
import presets from "./presets.json" with { type: "json" };

export interface AgentChoice {
  /** A preset, or an entry of `agents`. */
  agent?: string;
  agentCommand?: string;
  /** A command that speaks the Agent Client Protocol. */
  agentAcp?: string;
  /** User-defined agents. An entry with a preset's name overrides keys of that preset. */
  agents?: Record<string, Partial<Agent>>;
}

export function selectAgent({ agent: name, agentCommand, agentAcp, agents = {} }: AgentChoice): Agent {
  const choices = [name, agentCommand, agentAcp].filter((choice) => choice !== undefined);
  if (choices.length > 1) throw createUsageError("Give only one of --agent, --agent-command and --agent-acp.");
  if (!choices[0]?.trim()) throw createUsageError("The agent is empty. Give its name or its command.");

  const definitions = new Map<string, Partial<Agent>>();
  for (const [key, preset] of Object.entries(presets)) definitions.set(key, agentSchema.parse(preset));
  for (const [key, overrides] of Object.entries(agents))
    definitions.set(key, { ...definitions.get(key), ...overrides });

  const command = agentCommand ?? agentAcp;
  if (command) {
    // A custom command line for a known agent still needs that agent's directories and environment variables.
    const { folders, writable, readOnly, env, set, timeout } = definitions.get(basename(getProgram(command))) ?? {};
    return { command, protocol: agentAcp ? "acp" : "stdin", folders, writable, readOnly, env, set, timeout };
  }
  const [agentName] = choices;
  const definition = definitions.get(agentName);
  const names = [...definitions.keys()];
  if (!definition)
    throw createUsageError(
      `There is no agent "${agentName}".${formatSuggestion(agentName, names)} Known: ${formatList(names)}.`,
    );
  if (!definition.command)
    throw createUsageError(`The agent "${agentName}" has no command. Add one under agents in the settings.`);
  return { ...definition, command: definition.command };
}

const getProgram = (command: string): string =>
  command.split(/\s+/).find((token) => token !== "" && !token.includes("=")) ?? "";

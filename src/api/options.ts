import type { Budget } from "../core/budget.ts";
import type { Event, Flags } from "../core/events.ts";
import type { Model, ModelProgress } from "../core/model.ts";
import type { CheckFunction } from "../core/plan.ts";
import type { Person } from "../core/question.ts";
import type { Tool } from "../core/tool.ts";
import type { PlanInput } from "../plan/schema.ts";
import { validate } from "../plan/validation.ts";
import type { Verifier } from "../verify/verifier.ts";
import { readEnvironmentSettings } from "./environment.ts";
import type { Place } from "./run-locator.ts";
import { mergeSettings, readUserSettings, type Settings, type SettingsInput, settingsSchema } from "./settings.ts";

export const COMPONENTS = ["retry", "handoff", "reset", "evaluator", "explore", "rewrite", "map"] as const;

/** An aid that can be switched off, to measure what it earns. */
export type Component = (typeof COMPONENTS)[number];

export interface WorkOptions extends Place {
  /** These go over the environment's, which go over the user's settings file. */
  settings?: SettingsInput;
  /** Leaves out the user's settings file and the PAWL_ variables. */
  ownSettingsOnly?: boolean;
  /** Recorded with the run, so that the commands which Pawl suggests can repeat them. They set nothing. */
  flags?: Flags;
  /** Used in place of the one that the settings name. */
  model?: Model;
  strongerModel?: Model;
  evaluatorModel?: Model;
  tools?: Tool[];
  /** The functions that checks name with `use`. */
  checks?: Record<string, CheckFunction>;
  /** Answers questions and approvals. Without one, they park their item. */
  person?: Person;
  signal?: AbortSignal;
  /** The progress of finding or fetching a model, before the run has begun. */
  onProgress?(progress: ModelProgress): void;
  onEvent?(event: Event): void;
}

export interface RunOptions extends WorkOptions {
  /** A plan, or the path of one. Default: `pawl.yaml`. */
  plan?: string | PlanInput;
  /** Starts a new run, where the plan's last one would otherwise be resumed. */
  fresh?: boolean;
  /** Works on a branch in a git worktree of its own. */
  worktree?: boolean;
  without?: Component[];
}

/** For the lab and the cluster alone, and so not part of the library's exports. */
export interface RunInternals {
  wrapVerifier?(verifier: Verifier): Verifier;
  /** Where MCP servers start. Default: the workspace. */
  mcpDirectory?: string;
  /** Makes no commit, even to a repository above the workspace. */
  withoutRepository?: boolean;
}

export function resolveSettings({ settings = {}, ownSettingsOnly }: WorkOptions): Settings {
  const own = validate(settings, settingsSchema, "set of options");
  if (ownSettingsOnly) return own;
  const fromEnvironment = validate(readEnvironmentSettings(), settingsSchema, "environment (PAWL_ variables)");
  return mergeSettings(readUserSettings(), fromEnvironment, own);
}

const DEFAULT_TURNS = { run: 10_000, item: 600 };

/** Whoever sets the run's turns has chosen how long one item may take, too. */
export function createBudget(settings: Settings): Budget {
  const itemTurns = settings.maxItemTurns ?? (settings.maxTurns ? undefined : DEFAULT_TURNS.item);
  return {
    run: {
      turns: settings.maxTurns ?? DEFAULT_TURNS.run,
      tokens: settings.maxTokens,
      ms: settings.maxTime,
      cost: settings.maxCost,
    },
    item: { turns: itemTurns, tokens: settings.maxItemTokens, ms: settings.maxItemTime, cost: settings.maxItemCost },
  };
}

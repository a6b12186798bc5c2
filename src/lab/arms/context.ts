import { quote } from "shlex";
import type { WorkOptions } from "../../api/options.ts";
import type { Settings } from "../../api/settings.ts";
import type { Event } from "../../core/events.ts";
import type { Check } from "../../core/plan.ts";
import type { Tool } from "../../core/tool.ts";
import type { ModelProfile } from "../../model/profile.ts";
import type { Arm, PinnedModel } from "../suite/arm.ts";
import type { TrialBudget } from "../suite/suite.ts";
import { getFinalChecks, type Task } from "../suite/task.ts";

/** The sandbox permissions of every arm. */
export type Grants = Pick<Settings, "network" | "readable" | "env" | "unreadable" | "mcpConfig" | "allow">;

/** The inputs of an arm for one trial. */
export interface ArmContext extends Required<Pick<WorkOptions, "workspace" | "home" | "signal">> {
  task: Task;
  arm: Arm;
  budget: TrialBudget;
  grants: Grants;
  /** The arm's model, at the meter's URL. */
  model: PinnedModel & ModelProfile;
  tools: Tool[];
  /** The files of the plan's hidden checks. */
  hidden: string[];
  onEvent(event: Event): void;
}

/** The outcome that the arm reports. */
export interface Claim {
  success: boolean;
  reason: string;
}

export const getVisibleChecks = ({ plan }: Task): Check[] => getFinalChecks(plan).filter(({ hidden }) => !hidden);

/** Returns the environment of an external agent's command. Only the meter has the real API key. */
export function getAgentVariables({ model, task }: ArmContext): Record<string, string> {
  const commands = getVisibleChecks(task).flatMap((check) => ("run" in check ? [formatCheckCommand(check)] : []));
  const baseUrl = model.baseUrl.replace(/(\/v1)?$/, "/v1");
  return {
    LAB_BASE_URL: baseUrl,
    LAB_MODEL: model.model,
    LAB_WINDOW: String(model.contextWindow),
    LAB_CHECK: commands.length > 0 ? ["set -o pipefail", ...commands].join(" && ") : "true",
    OPENAI_BASE_URL: baseUrl,
    OPENAI_API_KEY: "placeholder",
  };
}

/** Converts a check to a shell command that prints its output and exits 0 if it passes. */
function formatCheckCommand({ run, expect, match, timeoutMs }: Extract<Check, { run: string }>): string {
  const command = `${timeoutMs ? `timeout ${timeoutMs / 1000} ` : ""}bash -o pipefail -c ${quote(run)}`;
  const conditions = [
    ...(expect === undefined ? [] : [`read -rd '' trimmed <<< "$out"; [ "$trimmed" = ${quote(expect)} ]`]),
    ...(match === undefined ? [] : [`grep -qP -- ${quote(match)} <<< "$out"`]),
  ];
  if (conditions.length === 0) return command;
  const tests = ['[ "$status" = 0 ]', ...conditions].map((test) => `{ ${test}; }`).join(" && ");
  return `{ out=$(${command}); status=$?; printf '%s\\n' "$out"; ${tests}; }`;
}

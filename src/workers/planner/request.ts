import type { AgentHook } from "../../agent/loop.ts";
import type { AgentContext } from "../../agent/start.ts";
import type { Model } from "../../core/model.ts";
import type { Tool, ToolResult } from "../../core/tool.ts";
import type { Workspace } from "../../tools/workspace.ts";
import type { Goal } from "./goal.ts";
import type { DraftItem, PlanDraft } from "./plan-draft.ts";
import type { Project } from "./project.ts";

/** The input of both planners. Each writes its plan to `draft`. */
export interface PlanningRequest {
  goal: Goal;
  project: Project;
  draft: PlanDraft;
  model: Model;
  /** The context window of the model that will do the work. */
  workerWindow: number;
  /** A working copy of the user's directory. */
  workspace: Workspace;
  /** The project's instruction files and skills, formatted for a prompt. */
  instructions: string;
  /** The project's test commands that pass. They are added to the plan as guards. */
  guards: string[];
  /** Absent if no map has been built. */
  mapTool?: Tool;
  canAskUser: boolean;
  budget: AgentHook;
  context: AgentContext;
  /** Validates the draft and returns the feedback for the model, with `stop` if the plan is accepted. */
  submit(): Promise<ToolResult>;
  /** Makes `item` the draft's only item, and returns its validation errors. */
  validateItem(item: DraftItem): Promise<string[]>;
}

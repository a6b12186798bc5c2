import type { AgentContext } from "../agent/start.ts";
import type { Model } from "../core/model.ts";
import type { WorkspaceTools } from "../tools/workspace-tools.ts";
import type { BudgetHook } from "./worker.ts";

/** What the conversations of one session share. */
export interface AgentDependencies {
  model: Model;
  /** Returns the goal, the rules and the project's instructions. */
  getSystemPrompt(): string;
  /** Each conversation needs its own tools, so that a file that one has read does not count as read by another. */
  createTools(): WorkspaceTools;
  budget: BudgetHook;
  agentContext: AgentContext;
}

import type { Tool } from "../core/tool.ts";
import { createBashTool } from "./bash.ts";
import { createEditTool } from "./edit.ts";
import { createNestedInstructionsWrapper } from "./instruction-files.ts";
import { createReadTool } from "./read.ts";
import { FileReadTracker } from "./read-tracker.ts";
import { createGlobTool, createGrepTool } from "./search.ts";
import { createServiceTool } from "./service.ts";
import type { Workspace } from "./workspace.ts";
import { createWriteTool } from "./write.ts";

export type WorkspaceTools = Record<"read" | "glob" | "grep" | "write" | "edit" | "bash" | "service", Tool>;

/** Creates the built-in tools for one conversation. They share the record of what the model has read. */
export function createWorkspaceTools(workspace: Workspace): WorkspaceTools {
  const session = { workspace, tracker: new FileReadTracker() };
  const withInstructions = createNestedInstructionsWrapper(workspace);
  return {
    read: withInstructions(createReadTool(session)),
    glob: createGlobTool(workspace),
    grep: createGrepTool(workspace),
    write: withInstructions(createWriteTool(session)),
    edit: withInstructions(createEditTool(session)),
    bash: createBashTool(workspace),
    service: createServiceTool(workspace),
  };
}

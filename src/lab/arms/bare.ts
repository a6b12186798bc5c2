import { join } from "node:path";
import { withCleanup } from "../../api/cleanup.ts";
import { connectMcpTools } from "../../api/tools.ts";
import { LockedWorkspace } from "../../api/workspace.ts";
import type { Recorder } from "../../core/events.ts";
import { type Check, describeCheck, type Plan } from "../../core/plan.ts";
import type { Access, Sandbox } from "../../sandbox/sandbox.ts";
import { getRunPaths, WorkspacePaths } from "../../state/paths.ts";
import type { ArmContext, Claim } from "./context.ts";

/** The context of an arm without the harness: only a sandbox and a journal. */
export interface BareContext extends ArmContext {
  sandbox: Sandbox;
  /** Nothing is protected, but hidden checks stay hidden. */
  access: Access;
  record: Recorder;
  /** The complete plan, as one message. */
  prompt: string;
}

export function runBare(context: ArmContext, work: (bare: BareContext) => Promise<Claim>): Promise<Claim> {
  return withCleanup(async (defer) => {
    const workspace = await LockedWorkspace.open(new WorkspacePaths(context.workspace, context.home), defer);
    const run = getRunPaths(join(workspace.paths.directory, "bare"));
    const sandbox = await workspace.sandbox(run, context.grants, false);
    const { record } = workspace.runLog(run, context.onEvent);
    const access = { readOnly: [], hidden: context.hidden };
    for (const service of context.task.plan.services) await sandbox.services.start(service, access);
    const connecting = { record, signal: context.signal, window: context.model.contextWindow };
    const mcp = context.arm.agent ? undefined : await connectMcpTools(workspace, context.grants, connecting, defer);
    const tools = [...context.tools, ...(mcp?.tools ?? [])];
    return work({ ...context, tools, sandbox, access, record, prompt: buildPlanPrompt(context.task.plan) });
  });
}

/** Formats everything that Pawl's task prompts would contain, for the complete plan. */
function buildPlanPrompt({ goal, rules, items, guards }: Plan): string {
  const visible = (title: string, checks: Check[]): string[] =>
    checks.filter(({ hidden }) => !hidden).map((check) => `${title}: ${describeCheck(check)}`);
  const paragraphs = [
    items.some((item) => item.do === goal) ? [] : [`Goal: ${goal}`],
    rules.map((rule) => `Rule: ${rule}`),
    ...items.map((item) => [
      `Item ${item.id}: ${item.do}`,
      ...visible("Check", item.checks),
      ...(item.rubric ? [`It must meet: ${item.rubric}`] : []),
      ...(item.edits ? [`Change only: ${item.edits.join(", ")}`] : []),
    ]),
    visible("Must also pass", guards),
  ];
  return paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

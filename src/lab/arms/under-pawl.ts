import { runPlan } from "../../api/run/run-plan.ts";
import type { SettingsInput } from "../../api/settings.ts";
import { createSystemError } from "../../core/errors.ts";
import type { CheckResult, Evidence } from "../../core/evidence.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import { WorkspacePaths } from "../../state/paths.ts";
import type { CheckGroup } from "../../verify/check-runner.ts";
import type { Verifier } from "../../verify/verifier.ts";
import { convertToPlanInput } from "../suite/task.ts";
import { type ArmContext, type Claim, getAgentVariables } from "./context.ts";

/** Runs the task with Pawl, using its own workers or an external agent. */
export async function runUnderPawl(context: ArmContext): Promise<Claim> {
  const { task, arm, workspace, home, signal, tools, onEvent } = context;
  if (task.map && !arm.agent && !arm.without.includes("map")) {
    const { buildMap } = await import("../../map/build.ts");
    await buildMap({ workspace, directory: new WorkspacePaths(workspace, home).map, signal });
  }
  const { outcome, reason } = await runPlan(
    {
      ...{ workspace, home, signal, tools, onEvent },
      plan: convertToPlanInput(task.plan),
      settings: createSettings(context),
      ownSettingsOnly: true,
      without: arm.without.filter((component) => component !== "acceptance"),
    },
    { wrapVerifier: arm.without.includes("acceptance") ? acceptEveryClaim : undefined },
  );
  if (outcome === "machineFailed") throw createSystemError(reason);
  return { success: outcome === "verified", reason: `${outcome}: ${reason}` };
}

/** Passes the budget to Pawl so that it can warn the model. The meter and the trial's timer enforce it. */
function createSettings(context: ArmContext): SettingsInput {
  const { arm, model, budget, grants, task } = context;
  const seconds = budget.time / 1000;
  const common = { ...grants, editable: task.editable, maxTime: seconds };
  // Only the meter sees an external agent's usage.
  if (arm.agent) {
    const agent = { command: arm.agent, set: getAgentVariables(context), timeout: seconds };
    return { ...common, agent: "arm", agents: { arm: agent } };
  }
  const limits = { maxTokens: budget.tokens, maxTurns: budget.turns, maxCost: budget.cost };
  return { ...common, ...limits, model: "arm", models: { arm: model } };
}

/** Runs the real baseline, and passes every check afterwards, so that each claim is accepted. */
function acceptEveryClaim(verifier: Verifier): Verifier {
  let hasBaseline = false;
  async function waiveChecks(snapshot: SnapshotId, groups: CheckGroup[]): Promise<Evidence> {
    const results = groups.flatMap(({ item, checks }) =>
      checks.map((check): CheckResult => ({ item, check, outcome: "passed", output: "Not run.", ms: 0 })),
    );
    return { ...(await verifier.runChecks(snapshot, [])), results };
  }
  return {
    runChecks: (snapshot, groups) =>
      hasBaseline ? waiveChecks(snapshot, groups) : verifier.runChecks(snapshot, groups),
    screenCandidate: (_item, candidate, group) => waiveChecks(candidate, [group]),
    recordEvidence(purpose, evidence, item) {
      if (!hasBaseline || purpose !== "entry") verifier.recordEvidence(purpose, evidence, item);
      hasBaseline = true;
    },
    async verifyCandidate(item, _base, snapshot, { own }) {
      const evidence = await waiveChecks(snapshot, [own]);
      verifier.recordEvidence("finish", evidence, item);
      return { status: "accepted", evidence, snapshot, denied: [], weakened: [], changedCheckFiles: [] };
    },
  };
}

import { readdirSync } from "node:fs";
import { fitSections, type Section } from "../agent/context/sections.ts";
import { getMaxTaskPromptBytes } from "../agent/context/sizes.ts";
import { buildSystemPrompt } from "../agent/context/system-prompt.ts";
import type { CheckResult } from "../core/evidence.ts";
import { describeCheck, type Item } from "../core/plan.ts";
import { formatList, truncateMiddle, truncateToLine } from "../core/text.ts";
import type { ServiceStatus } from "../sandbox/sandbox.ts";
import type { ItemRecord } from "../state/item-record.ts";
import type { RunState } from "../state/run-state.ts";
import { describeFailure, getHint } from "../verify/feedback.ts";
import { parseFirstFailure } from "../workers/localization/failure-output.ts";
import type { ItemDescription, TaskPrompt } from "../workers/worker.ts";
import { listBrokenItems } from "./checks.ts";
import { getItemHistorySections } from "./item-history.ts";
import type { PromptSources, VerificationContext } from "./run.ts";

const MAX_RECENT_ITEMS = 4;
const MAX_STACK_FRAMES = 4;
const MAX_CHECK_CHARS = 600;
const MAX_USER_TEXT_BYTES = 800;
const MAX_REMINDER_CHARS = 200;

/** The state of the working copy at the start of a session. It is measured, not taken from a handoff. */
export interface WorkspaceSummary {
  services: ServiceStatus[];
  topLevel: string[];
  /** The paths that the work on the item has changed so far. */
  changed: string[];
}

export async function inspectWorkspace(
  { sandbox, tree, state }: VerificationContext,
  item: Item,
): Promise<WorkspaceSummary> {
  const { hidden } = tree.protection.access;
  const topLevel = readdirSync(sandbox.options.workspace, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith(".") && !hidden.includes(name))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
  const current = state.work.getItemTree(item);
  const { firstTree = current, changed } = state.work.getRecord(item);
  const differing = await tree.snapshots.changes(firstTree, current);
  return {
    services: await sandbox.services.status(),
    topLevel,
    changed: differing.map(({ path }) => path).filter((path) => changed.has(path)),
  };
}

/** Builds the first prompt of a session. The goal, rules and item are complete; the other sections share a size limit. */
export function buildTaskPrompt(
  state: RunState,
  sources: PromptSources,
  item: Item,
  workspace: WorkspaceSummary,
  window: number,
): TaskPrompt {
  const { plan } = state.work;
  const goal = plan.goal === item.do ? "" : `Goal: ${plan.goal}`;
  const maxBytes = getMaxTaskPromptBytes(window);
  const record = state.work.getRecord(item);
  const sections = [
    ...getStatusSections(state, item, workspace, maxBytes),
    ...(sources.handoff ? getHandoffSections(state, sources.earlierLessons, record, workspace) : []),
    // A small model acts on what it read last, which would otherwise be the check's output.
    { title: "Your task", body: truncateToLine(record.steps?.[0] ?? item.do, MAX_REMINDER_CHARS) },
    ...getItemHistorySections(state, item),
    ...getUserSections(state, item),
  ];
  return {
    systemPrompt: buildSystemPrompt(goal, plan.rules, sources.getInstructions()),
    task: [formatItem(state, item, record), ...fitSections(sections, maxBytes)].join("\n\n"),
  };
}

function formatItem(state: RunState, item: Item, record: ItemRecord): string {
  const describeChecks = (checks: Item["checks"]): string[] =>
    checks.map((check) => (check.hidden ? "(hidden)" : truncateMiddle(describeCheck(check), MAX_CHECK_CHARS)));
  const [step] = record.steps ?? [];
  const isExempt = item.refactor || item.parent || item.rubric || record.rework || state.work.plan.newTests === false;
  const needsNewTest = record.entered.passedBefore && item.checks.length > 0 && !isExempt;
  return [
    `Item ${item.id}: ${item.do}`,
    ...(step ? [`It was split into steps. Do this one now, then call finish: ${step}`] : []),
    ...describeChecks(item.checks).map((check) => `Check: ${check}`),
    ...describeChecks(state.work.plan.guards).map((guard) => `Must also pass: ${guard}`),
    ...(needsNewTest ? ["The check already passes, so also add a test that fails without your change."] : []),
    ...(item.rubric ? [`A reviewer will judge it by: ${item.rubric}`] : []),
    ...(item.edits ? [`Change only: ${item.edits.join(", ")}`] : []),
  ].join("\n");
}

function getStatusSections(
  state: RunState,
  item: Item,
  { services, topLevel }: WorkspaceSummary,
  maxBytes: number,
): Section[] {
  const record = state.work.getRecord(item);
  const failure = record.lastFailure;
  const recovery = record.recoverySteps.at(-1);
  const externalOperations = [...state.externalOperations.values()].filter((operation) => operation.item === item.id);
  return [
    { title: "Files", body: formatList(topLevel, 25) },
    { title: "This item was accepted, then broke", body: record.reopened?.reason },
    {
      title: "Your work broke these earlier items; fix them",
      body: listBrokenItems(state, item).map((other) => `${other.id}: ${state.work.getRecord(other).reopened?.reason}`),
    },
    { title: "Protected or out of scope, so your changes were undone", body: formatList([...record.undone]) },
    { title: "Last check", body: failure && describeFirstFailure(failure, maxBytes / 2) },
    {
      title:
        recovery?.rung === "retry"
          ? "An attempt failed and was rolled back; try another way. It ended with"
          : "What went wrong before",
      body: recovery?.cause,
    },
    {
      title: "Hint",
      body: failure && record.recoverySteps.some(({ rung }) => rung === "hint") ? getHint(failure) : undefined,
    },
    {
      title: "Interrupted, and may have partly run (look before you repeat it)",
      body: record.lastSession?.handoff.interrupted,
    },
    {
      title: "External effects so far (do not repeat one that succeeded)",
      body: externalOperations.map(
        ({ summary, outcome, result }) => `${summary}: ${outcome ?? "unknown"} ${truncateToLine(result ?? "")}`,
      ),
    },
    {
      title: "Services",
      body: services.map(({ name, up, logFile }) => `${name} is ${up ? "up" : "down"}; log: ${logFile}`),
    },
    {
      title: "Services of earlier sessions that have ended, whatever the notes say (start again those that you need)",
      body: [...state.modelServices.values()]
        .filter(({ name }) => !services.some((status) => status.name === name && status.up))
        .map(({ name, run, ready }) => `${name} is down; command: ${run}${ready ? `; ready: ${ready}` : ""}`),
    },
  ];
}

/** Replaces a test report that exceeds `maxBytes` with its first failure, instead of its head and tail. */
function describeFirstFailure(failure: CheckResult, maxBytes: number): string {
  const { output, tests } = failure;
  const { message, frames } = parseFirstFailure(output);
  if (!tests?.failed || output.length <= maxBytes || frames.length === 0) return describeFailure(failure, maxBytes);
  const stack = frames.slice(0, MAX_STACK_FRAMES).map(({ path, lineIndex }) => `  at ${path}:${lineIndex + 1}`);
  const excerpt = [`The first of ${tests.failed} failing tests:`, message, ...stack].join("\n");
  return describeFailure({ ...failure, output: excerpt }, maxBytes);
}

function getHandoffSections(
  state: RunState,
  earlierLessons: string[],
  record: ItemRecord,
  { changed }: WorkspaceSummary,
): Section[] {
  const { plan, records } = state.work;
  const recent = plan.items.filter(({ id }) => records.get(id)?.accepted).slice(-MAX_RECENT_ITEMS);
  const accepted = recent.flatMap(({ id }) => records.get(id)?.accepted ?? []);
  const last = record.reopened && !record.start ? undefined : record.lastSession?.handoff;
  return [
    { title: "Done so far", body: accepted.map(({ item, summary }) => `${item}: ${truncateToLine(summary, 160)}`) },
    { title: "Lessons", body: [...new Set([...earlierLessons, ...state.notes.slice(-200).map(({ text }) => text)])] },
    {
      title: `Changed for this item so far${last?.branch ? `, on branch ${last.branch}` : ""}`,
      body: formatList(changed, 15),
    },
    { title: "Next step, from the last session", body: last?.next },
  ];
}

export function describeItem(state: RunState, item: Item): ItemDescription {
  const { steps, lastFailure, reviewComments } = state.work.getRecord(item);
  const sections = [
    { title: "The user rejected earlier work, because", body: reviewComments },
    ...getUserSections(state, item),
  ];
  const instruction = [steps?.[0] ?? item.do, ...fitSections(sections, MAX_USER_TEXT_BYTES)];
  return { item, instruction: instruction.join("\n\n"), rules: state.work.plan.rules, lastFailure };
}

function getUserSections(state: RunState, item: Item): Section[] {
  const answered = [...state.questions.values()].filter(
    ({ item: about, answer }) => about === item.id && answer !== undefined,
  );
  const answers = answered.map(({ question, answer, used }) => {
    const reminder =
      question.kind === "approval" && !used
        ? ` If that allows it, call ${question.call?.tool} again with ${JSON.stringify(question.call?.args)}`
        : "";
    return `Asked: ${truncateToLine(question.text, 200)} Answer: ${answer}${reminder}`;
  });
  return [{ title: "From the user", body: [...answers, ...state.steers.map(({ text }) => text)] }];
}

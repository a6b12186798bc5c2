import { availableParallelism } from "node:os";
import { join } from "node:path";
import { withCleanup } from "../../api/cleanup.ts";
import { createScratchDirectory } from "../../api/scratch-directory.ts";
import { formatScore } from "../report/tables.ts";
import { formatTable } from "../report/text.ts";
import { type Dispatch, runSuite, type SuiteRun } from "../run-suite.ts";
import { serveScript } from "../scripted-server.ts";
import { type Summary, summarizeResults } from "../stats/summary.ts";
import type { Arm, LabComponent } from "../suite/arm.ts";
import type { Suite } from "../suite/suite.ts";
import { readTasks } from "../suite/task.ts";
import { runTrial } from "../trial/trial.ts";
import { demoScript } from "./model.ts";
import { createRateTool, TASKS, WEAKNESSES, WINDOW, writeDemoTask } from "./tasks.ts";

const ABLATED: LabComponent[] = ["retry", "handoff", "evaluator", "acceptance", "reset"];
/** Reset comes first: without it there is one session, and so nothing to hand off. */
const ADDED: LabComponent[] = ["reset", "retry", "handoff", "evaluator", "acceptance"];

const BARE = "bare";
const getArmName = (without: LabComponent[]): string => (without.length > 0 ? `no-${without.join("-")}` : "full");
const STEPS = ADDED.map((component, index) => ({ title: `+${component}`, without: ADDED.slice(index + 1) }));

/** Runs the twelve tasks in every arm. The results are deleted unless `directory` is set. */
export function runDemo({ directory, ...run }: Partial<SuiteRun>): Promise<Summary> {
  return withCleanup(async (defer) => {
    const scratch = createScratchDirectory("demo", defer);
    const server = await serveScript(demoScript, WINDOW);
    defer(server.close);
    const tasks = join(scratch, "tasks");
    for (const task of TASKS) writeDemoTask(join(tasks, task.id), task);

    const dispatch: Dispatch = (input, trialDirectory, context) => {
      const tools = TASKS.filter(({ id }) => id === input.task.id).map(createRateTool);
      return runTrial(input, trialDirectory, { ...context, tools });
    };
    const jobs = Math.min(8, 2 * availableParallelism());
    const suite = createDemoSuite(tasks, server.origin);
    return summarizeResults(
      await runSuite(suite, { ...run, directory: directory ?? join(scratch, "results"), dispatch, jobs }),
    );
  });
}

function createDemoSuite(tasks: string, baseUrl: string): Suite {
  const switches = [...STEPS.map(({ without }) => without), ...ABLATED.map((component) => [component])];
  const arms = new Map<string, Arm>([[BARE, { name: BARE, model: { baseUrl }, without: [], bare: true }]]);
  for (const without of switches)
    arms.set(getArmName(without), { name: getArmName(without), model: { baseUrl }, without, bare: false });
  return {
    name: "The twelve tasks, with a scripted model",
    repeats: 1,
    budget: { turns: 24, tokens: 100_000, time: 120_000 },
    tasks: readTasks(tasks),
    arms: [...arms.values()],
    pairs: [BARE, ...ABLATED.map((component) => getArmName([component]))].map((baseline) => [baseline, getArmName([])]),
    sources: [tasks],
  };
}

export function formatDemoReport({ arms, trials }: Summary): string {
  const formatArmScore = (armName: string): string =>
    arms
      .filter(({ name }) => name === armName)
      .map(formatScore)
      .join();
  const columns = [
    { title: BARE, arm: BARE },
    ...STEPS.map(({ title, without }) => ({ title, arm: getArmName(without) })),
  ];
  const formatCell = (task: string, arm: string): string =>
    trials.some((trial) => trial.task === task && trial.arm === arm && trial.passed) ? "pass" : "-";
  const matrix = [
    ["task", "weakness", ...columns.map(({ title }) => title)],
    ...TASKS.map(({ id, weaknesses }) => [
      id,
      weaknesses.join(" ") || "none",
      ...columns.map(({ arm }) => formatCell(id, arm)),
    ]),
    ["passed", "", ...columns.map(({ arm }) => formatArmScore(arm))],
  ];
  const formatRow = (name: string, arm: string): string =>
    `${name}  ${formatArmScore(arm)}  ${formatArmScore(getArmName([]))}`;
  return [
    "The model is scripted; the loop, the sandbox and the checks are real. This shows that each component\nworks, not that it helps a real model.",
    `Components added one by one\n${formatTable(matrix)}`,
    Object.entries(WEAKNESSES)
      .map(([letter, meaning]) => `${letter}: ${meaning}`)
      .join("\n"),
    [
      "Each component: the score without it, and with it",
      ...ABLATED.map((each) => formatRow(each, getArmName([each]))),
    ].join("\n"),
    `No harness, and all of it\n${formatRow(BARE, BARE)}`,
  ].join("\n\n");
}

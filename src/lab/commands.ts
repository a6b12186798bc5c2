import { join, parse, resolve } from "node:path";
import { quote } from "shlex";
import { EXIT } from "../core/errors.ts";
import { formatCount, formatList } from "../core/text.ts";
import { print, printError, printJson } from "../ui/safe-text.ts";
import type { Grants } from "./arms/context.ts";
import { formatDemoReport, runDemo } from "./demo/demo.ts";
import { formatFailuresReport } from "./report/failures.ts";
import { writeReports } from "./report/files.ts";
import { formatProgress, formatTextReport } from "./report/text.ts";
import { type Progress, readResults, runSuite, type TrialRunner } from "./run-suite.ts";
import { createScriptedRunner, loadScript } from "./scripted-trials.ts";
import { type Summary, summarizeResults } from "./stats/summary.ts";
import { type ImportOptions, importHumanEvalFix } from "./suite/humanevalfix.ts";
import { writeRegressionCase } from "./suite/regression.ts";
import { getArm, readSuite } from "./suite/suite.ts";

export interface LabFlags {
  baseUrl?: string;
  model?: string;
  contextWindow?: number;
  out?: string;
  tasks?: string[];
  arm?: string[];
  repeats?: number;
  maxTime?: string;
  maxTokens?: number;
  jobs?: number;
  network?: boolean;
  readable?: string[];
  env?: string[];
  mcpConfig?: string;
  allow?: string[];
  json?: boolean;
  script?: string;
  mustPass?: boolean;
}

const omitUndefined = <Fields extends object>(fields: Fields): Partial<Fields> =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<Fields>;

/** Returns the exit code. A failed trial gives a non-zero code only with `flags.mustPass`. */
export async function runSuiteCommand(
  file: string,
  flags: LabFlags,
  signal: AbortSignal,
  remoteRunner?: TrialRunner,
): Promise<number> {
  const { baseUrl, model, contextWindow, jobs, script } = flags;
  const suite = readSuite(file, {
    model: omitUndefined({ baseUrl, model, contextWindow }),
    budget: omitUndefined({ time: flags.maxTime, tokens: flags.maxTokens }),
    repeats: flags.repeats,
    tasks: flags.tasks,
    arms: flags.arm,
  });
  const directory = resolve(flags.out ?? `${parse(file).name}-results`);
  await runSuite(suite, {
    ...(script ? createScriptedRunner(await loadScript(script)) : remoteRunner),
    directory,
    jobs,
    signal,
    namedUrl: baseUrl,
    grants: createGrants(flags),
    onProgress: (progress) => printError(formatProgress(progress)),
  });
  const { trials } = runReportCommand(directory, flags);
  if (!signal.aborted) return flags.mustPass && trials.some(({ passed }) => !passed) ? EXIT.unfinished : 0;
  printError("Interrupted. Run the same command to resume.");
  return EXIT.interrupted;
}

const createGrants = ({ network, env, allow, readable, mcpConfig }: LabFlags): Grants => ({
  network,
  env,
  allow,
  readable: readable?.map((path) => resolve(path)),
  mcpConfig: mcpConfig && resolve(mcpConfig),
});

export function runReportCommand(directory: string, { json }: LabFlags): Summary {
  const summary = summarizeResults(readResults(directory));
  const fileListing = writeReports(summary, directory);
  if (json) printJson(summary);
  else print(`${formatTextReport(summary)}\n\n${fileListing}`);
  return summary;
}

export async function runDemoCommand({ out }: LabFlags, signal: AbortSignal): Promise<number> {
  const directory = out && resolve(out);
  const onProgress = ({ done, total }: Progress): void => {
    if (process.stderr.isTTY) process.stderr.write(done < total ? `\r${done} of ${total} trials` : "\r\x1b[K");
  };
  const summary = await runDemo({ directory, signal, onProgress });
  if (signal.aborted) return EXIT.interrupted;
  print(formatDemoReport(summary));
  if (directory) print(`\n${writeReports(summary, directory)}`);
  return 0;
}

export async function runCaseCommand(directory: string, choice: { run?: string; item?: string }): Promise<void> {
  const excludedPaths = await writeRegressionCase(resolve(directory), choice);
  if (excludedPaths.length > 0) print(`Excluded because they contain secrets: ${formatList(excludedPaths)}`);
  const command = `pawl lab run ${quote(join(directory, "suite.yaml"))} --must-pass`;
  print(
    `Wrote the case to ${directory}.\nWith a model:       ${command}\nAs it was recorded: ${command} --script ${quote(join(directory, "replies.mjs"))}`,
  );
}

export function runFailuresCommand(directory: string, flags: LabFlags): void {
  const { experiment, trials } = readResults(directory);
  const armNames = flags.arm?.map((name) => getArm(experiment.arms, name).name);
  const selectedTrials = trials.filter(({ arm }) => armNames?.includes(arm) ?? true);
  print(formatFailuresReport(selectedTrials, directory));
}

export function runImportCommand(file: string, directory: string, options: ImportOptions): void {
  const { tasks, problems } = importHumanEvalFix(file, directory, options);
  print(
    `Wrote ${formatCount(problems, "problem")} as ${formatCount(tasks, "task")}. Run them with: pawl lab run SUITE --tasks ${quote(directory)}`,
  );
}

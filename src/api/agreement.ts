import { cpSync, mkdirSync, readdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { createUnattendedContext } from "../agent/start.ts";
import { createSystemError, createUsageError } from "../core/errors.ts";
import { type Model, ModelFailure } from "../core/model.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { readDocument } from "../plan/document.ts";
import { findSecrets } from "../sandbox/secrets.ts";
import { WorkspacePaths } from "../state/paths.ts";
import { type Agreement, type Comparison, computeAgreement } from "../verify/evaluator/agreement.ts";
import { reviewWork } from "../verify/evaluator/review.ts";
import { createRunAbort } from "./abort.ts";
import { withCleanup } from "./cleanup.ts";
import { openModel } from "./models.ts";
import { resolveSettings, type WorkOptions } from "./options.ts";
import { createScratchDirectory } from "./scratch-directory.ts";
import type { Settings } from "./settings.ts";
import { LockedWorkspace } from "./workspace.ts";

export type { Agreement, Comparison };

const text = z.string().trim().min(1);
const caseSchema = z.strictObject({
  id: z.coerce.string().optional(),
  do: text,
  rubric: text,
  before: text.optional(),
  after: text,
  verdict: z.enum(["pass", "fail"], 'it must be "pass" or "fail".'),
});
const casesSchema = z.strictObject({ cases: z.array(caseSchema).min(1, "it is empty. Add a case.") });
type Case = z.output<typeof caseSchema>;

export interface AgreementOptions extends WorkOptions {
  /** The user's verdicts. */
  file: string;
  onCase?(comparison: Comparison): void;
}

interface ComparisonContext {
  model: Model;
  settings: Settings;
  file: string;
  signal: AbortSignal;
}

/** Runs the evaluator on cases that the user has labelled, and compares the verdicts. */
export function measureAgreement(options: AgreementOptions): Promise<Agreement> {
  return withCleanup(async (defer) => {
    const settings = resolveSettings(options);
    const location = resolve(options.workspace ?? ".", options.file);
    const { cases } = readDocument(location, casesSchema, "file of verdicts");
    const file = realpathSync(location);
    for (const directory of cases.flatMap(({ before, after }) => (before ? [before, after] : [after]))) {
      if (!statSync(resolve(dirname(file), directory), { throwIfNoEntry: false })?.isDirectory())
        throw createUsageError(
          `There is no directory ${directory} beside ${options.file}. Paths are relative to that file.`,
        );
    }
    const given = options.evaluatorModel ?? options.model;
    const model = await openModel(given, settings, options, defer, settings.evaluatorModel);
    const context = { model, settings, file, signal: createRunAbort(options.signal, defer).signal };
    const comparisons: Comparison[] = [];
    for (const testCase of cases) {
      const comparison = await compareVerdicts(testCase, context).catch((error: unknown) => {
        throw error instanceof ModelFailure ? createSystemError(error.message) : error;
      });
      options.onCase?.(comparison);
      comparisons.push(comparison);
    }
    return computeAgreement(comparisons);
  });
}

/** Evaluates a case in a copy with a neutral name, because a directory's name may reveal its verdict. */
function compareVerdicts(testCase: Case, { model, settings, file, signal }: ComparisonContext): Promise<Comparison> {
  return withCleanup(async (defer) => {
    const root = createScratchDirectory("review", defer);
    mkdirSync(join(root, "work"));
    const paths = new WorkspacePaths(join(root, "work"), join(root, "state"));
    const workspace = await LockedWorkspace.open(paths, defer);
    const from = await loadDirectory(workspace, file, testCase.before);
    const to = await loadDirectory(workspace, file, testCase.after);

    const { snapshots } = workspace;
    const run = paths.newRun();
    const { record } = workspace.runLog(run);
    const result = await reviewWork(
      { task: testCase.do, rubric: testCase.rubric, snapshots, from, to, changes: await snapshots.changes(from, to) },
      {
        model,
        // The evaluator runs no commands of its own, and its file tools are confined either way.
        sandbox: await workspace.sandbox(run, settings, true),
        hidden: [],
        hooks: [],
        agentContext: createUnattendedContext(record, signal),
      },
    );
    const reasons = result.verdict ? result.reasons : (result.stop.detail ?? "it ran out of turns");
    return {
      id: testCase.id ?? testCase.after,
      expected: testCase.verdict,
      given: result.verdict,
      reasons: workspace.redact(reasons),
    };
  });
}

/** Replaces the workspace's content with `directory`, without the verdicts `file`. */
function loadDirectory(workspace: LockedWorkspace, file: string, directory?: string): Promise<SnapshotId> {
  const copy = workspace.paths.workspace;
  for (const name of readdirSync(copy)) rmSync(join(copy, name), { recursive: true });
  const filter = (path: string): boolean => path !== file && basename(path) !== ".git";
  if (directory)
    cpSync(realpathSync(resolve(dirname(file), directory)), copy, { recursive: true, verbatimSymlinks: true, filter });
  workspace.addSecrets(findSecrets(copy, {}));
  return workspace.snapshots.capture();
}

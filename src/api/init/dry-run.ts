// Validates a drafted plan by running its setup, services and checks, with only the user's files and the plan's.
import { mkdtempSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { PawlError } from "../../core/errors.ts";
import type { CheckResult } from "../../core/evidence.ts";
import { instantiateItem } from "../../core/foreach.ts";
import type { Check, Item, Plan } from "../../core/plan.ts";
import { isYes } from "../../core/question.ts";
import { escapeRegExp, formatList, truncateToLine } from "../../core/text.ts";
import { ToolError } from "../../core/tool.ts";
import { planSchema } from "../../plan/schema.ts";
import { runChecks } from "../../runner/checks.ts";
import { listForeachValues } from "../../runner/foreach.ts";
import { createFixedPlan } from "../../runner/plan-source.ts";
import type { VerificationContext } from "../../runner/run.ts";
import { ensureServices } from "../../runner/services.ts";
import { runSetup } from "../../runner/setup.ts";
import { WorkspaceTracker } from "../../runner/tree.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { getRunPaths } from "../../state/paths.ts";
import type { Goal } from "../../workers/planner/goal.ts";
import { PLAN_FILE, type PlanDraft } from "../../workers/planner/plan-draft.ts";
import type { Project } from "../../workers/planner/project.ts";
import {
  joinInstructions,
  listCommands,
  type PlanFiles,
  selectPlanFiles,
  validateBaseline,
  validateItemCount,
  validateStructure,
  validateSyntax,
} from "../../workers/planner/validation.ts";
import type { WorkOptions } from "../options.ts";
import type { Settings } from "../settings.ts";
import { createCommandRules } from "../tools.ts";
import type { PlanningWorkspace } from "./planning-workspace.ts";

const SAMPLED_FOREACH_VALUES = 3;

export interface PlanningContext extends Pick<WorkOptions, "person" | "onEvent"> {
  planning: PlanningWorkspace;
  goal: Goal;
  project: Project;
  draft: PlanDraft;
  sandbox: Sandbox;
  settings: Settings;
  workerWindow: number;
  signal: AbortSignal;
}

export interface ValidPlan {
  plan: Plan;
  files: PlanFiles;
}

export class DryRun {
  /** The commands of the project's test suites that pass. */
  readonly suites: string[] = [];
  readonly #permissions = new Map<string, boolean>();
  /** The candidate commands of each suite that has not passed yet. */
  #failingSuites: string[][];

  constructor(private readonly context: PlanningContext) {
    this.#failingSuites = context.project.suiteCommands;
  }

  /** The preferred command of each suite that does not pass. */
  get failingSuites(): string[] {
    return this.#failingSuites.flatMap(([command]) => command ?? []);
  }

  /** Runs the project's test suites on the user's files, to find those that can be guards. */
  async detectSuites(): Promise<void> {
    if (this.#failingSuites.length === 0) return;
    const check = this.#failingSuites.flat();
    const plan = planSchema.parse({ goal: "Detect tests", items: [{ id: "tests", do: "Run the tests", check }] });
    await this.#withRun(plan, [], (run) => this.#trySuites(run));
  }

  /** Adds the guards to the draft and validates it. If `isPartial`, validates only the items that it has. */
  async validate(isPartial = false): Promise<ValidPlan | { errors: string[] }> {
    const { planning, draft, goal, workerWindow } = this.context;
    const restored = await planning.restoreInputs();
    const notes = restored.length > 0 ? [`Your changes to the user's ${formatList(restored)} were reverted.`] : [];
    if (!draft.exists()) return { errors: ["There is no plan yet. Add its items with item."] };
    try {
      if (!isPartial) draft.complete(this.suites);
      const plan = draft.parse();
      const errors = [...(isPartial ? [] : validateItemCount(plan, goal)), ...validateStructure(plan, workerWindow)];
      for (const command of new Set(listCommands(plan))) {
        if (await this.#isAllowed(command)) continue;
        errors.push(`The user does not allow \`${truncateToLine(command)}\`. Use another command.`);
      }
      if (errors.length > 0) return { errors: [...errors, ...notes] };

      const newFiles = await planning.readNewFiles();
      const files = selectPlanFiles(plan, newFiles, planning.authoredPaths);
      const omitted = formatList(
        [...newFiles.keys()].filter((path) => !files.has(path)),
        5,
      );
      if (omitted) notes.push(`Omitted, because they are not in checks/ and no command needs them: ${omitted}.`);
      errors.push(...this.#validateFiles(files));
      const suiteCount = this.suites.length;
      if (errors.length === 0) {
        errors.push(
          ...(await this.#withRun(plan, [...files.keys()], (run) => this.#validateRun(run, { plan, files }))),
        );
      }
      if (errors.length > 0) return { errors: [...errors, ...notes] };
      return this.suites.length > suiteCount ? this.validate(isPartial) : { plan, files };
    } catch (error) {
      const isPlanError = error instanceof ToolError || (error instanceof PawlError && error.outcome === "badInput");
      if (!isPlanError) throw error;
      return { errors: [error.message, ...notes] };
    }
  }

  /** Without a sandbox, the plan's commands are subject to the same rules as the model's. */
  async #isAllowed(command: string): Promise<boolean> {
    const { settings, person } = this.context;
    const rule = (await createCommandRules(this.context, settings))?.(command) ?? "allow";
    if (rule !== "ask") return rule === "allow";
    const question = { kind: "approval" as const, text: `Run with no sandbox: ${command}`, choices: ["yes", "no"] };
    const isAllowed = this.#permissions.get(command) ?? isYes((await person?.(question)) ?? "");
    this.#permissions.set(command, isAllowed);
    return isAllowed;
  }

  #validateFiles(files: PlanFiles): string[] {
    const { sandbox } = this.context;
    if (!files.has(PLAN_FILE)) return [`${PLAN_FILE} must be a regular file.`];
    return [...files].flatMap(([path, bytes]) => {
      const text = String(bytes);
      if (sandbox.options.redact(text) !== text) return `Remove the secret from ${path}: the plan's files are shared.`;
      const hasAbsolutePath = new RegExp(`(?<![\\w.])${escapeRegExp(sandbox.cwd)}(?![\\w.-])`).test(text);
      return hasAbsolutePath ? `Use relative paths in ${path}: the plan may run in another directory.` : [];
    });
  }

  /** Starts a run for which the planning copy, reduced to the inputs and `paths`, is also the user's directory. */
  #withRun<Result>(plan: Plan, paths: string[], use: (run: VerificationContext) => Promise<Result>): Promise<Result> {
    const { planning, sandbox, settings, signal, onEvent } = this.context;
    const { workspace, workingCopy, snapshots } = planning;
    return planning.withOnly(paths, async () => {
      const runPaths = getRunPaths(mkdtempSync(join(workspace.paths.planning.directory, "dry-run-")));
      const snapshot = await snapshots.capture();
      const start = { workspace: planning.directory, source: { kind: "inline", key: "" }, snapshot } as const;
      const runLog = workspace.startRun(runPaths, start, (event) => event.type === "check.started" && onEvent?.(event));
      const tree = new WorkspaceTracker({
        workspace: workspace.paths.workspace,
        snapshots,
        planSource: createFixedPlan(plan, PLAN_FILE),
        editable: settings.editable ?? [],
      });
      const services = { ...runLog, tree, signal };
      const run = { ...services, ...workspace.bindCopy(services, workingCopy), openUserSandbox: async () => sandbox };
      await tree.sync(run);
      return use(run);
    });
  }

  async #trySuites(run: VerificationContext): Promise<void> {
    for (const commands of this.#failingSuites) {
      for (const command of commands) {
        if (!(await this.#isAllowed(command))) continue;
        const [result] = await this.#runChecks(run, [{ run: command }]);
        if (result?.outcome === "passed") {
          this.suites.push(command);
          this.#failingSuites = this.#failingSuites.filter((other) => other !== commands);
        }
        if (result?.outcome === "passed" || result?.outcome === "timeout") break;
      }
    }
  }

  async #validateRun(run: VerificationContext, { plan, files }: ValidPlan): Promise<string[]> {
    const { planning, goal, project, sandbox, signal } = this.context;
    const shell = sandbox.shell({ readOnly: ["."], hidden: [] });
    const errors = await validateSyntax(files, shell, signal).finally(() => shell.close());
    if (errors.length === 0) errors.push(...(await this.#validateSetup(run)));
    if (errors.length > 0) return errors;

    const context = {
      files,
      suites: this.suites,
      pythonRoot: project.pythonRoot,
      tasks: `${goal.text}\n${joinInstructions(plan)}`,
      scripts: [...files].flatMap(([path, bytes]) => (path === PLAN_FILE ? [] : String(bytes))).join("\n"),
      isUserFile: (path: string) => planning.inputPaths.has(relative(sandbox.cwd, resolve(sandbox.cwd, path))),
    };
    for (const item of plan.items) {
      const checks = await this.#listChecks(run, item);
      if (typeof checks === "string") errors.push(`Item ${item.id}: ${checks}`);
      else errors.push(...validateBaseline(item, await this.#runChecks(run, checks), context));
    }
    errors.push(...validateBaseline(undefined, await this.#runChecks(run, plan.guards), context));
    // A suite may need what the setup installs.
    if (errors.length === 0 && plan.setup) await this.#trySuites(run);
    return [...new Set(errors)];
  }

  /** For a `foreach` item, returns the checks of a sample of its values, or an error message if it has none. */
  async #listChecks(run: VerificationContext, item: Item): Promise<Check[] | string> {
    if (!item.foreach) return item.checks;
    const listing = await listForeachValues(run, item.foreach);
    // The values may be files that an earlier item creates.
    if ("error" in listing) return item.needs.length > 0 ? [] : listing.error;
    const step = Math.ceil(listing.values.length / SAMPLED_FOREACH_VALUES);
    const sample = listing.values.filter((_value, index) => index % step === 0);
    return sample.flatMap((value) => instantiateItem(item, value).checks);
  }

  async #runChecks(run: VerificationContext, checks: Check[]): Promise<CheckResult[]> {
    return checks.length > 0 ? (await runChecks(run, [{ checks }])).results : [];
  }

  async #validateSetup(run: VerificationContext): Promise<string[]> {
    await runSetup(run);
    await runSetup(run).catch((error: unknown) => {
      if (!(error instanceof PawlError)) throw error;
      throw new ToolError(`The setup runs at every start, but it fails the second time. ${error.message}`);
    });
    const changed = await this.context.planning.restoreInputs();
    if (changed.length > 0) return [`The setup changes the user's ${formatList(changed)}. It may only add files.`];
    await run.tree.sync(run);
    await ensureServices(run);
    const stopped = (await run.sandbox.services.status()).filter(({ up }) => !up);
    return stopped.map(({ name }) => `The service ${name} does not start. Try its command with bash.`);
  }
}

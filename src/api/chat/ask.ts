import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadInstructions } from "../../agent/context/instructions.ts";
import { getMaxTurnBytes } from "../../agent/context/sizes.ts";
import { buildSystemPrompt } from "../../agent/context/system-prompt.ts";
import { createUnattendedContext, prepareLoop } from "../../agent/start.ts";
import { endOnAnswer, limitTurns } from "../../agent/turn-hooks.ts";
import { compactWhenFull } from "../../agent/window-hooks.ts";
import { createUsageError } from "../../core/errors.ts";
import type { RunSettings } from "../../core/events.ts";
import type { Stop } from "../../core/stop.ts";
import { truncateMiddle } from "../../core/text.ts";
import type { Tool } from "../../core/tool.ts";
import { createMapTool } from "../../map/tool.ts";
import { getBudgetStop, getRunBudgetStop } from "../../runner/budget.ts";
import { openSandbox } from "../../sandbox/open.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { createWorkspaceRedactor } from "../../sandbox/secrets.ts";
import { EMPTY_SNAPSHOT } from "../../snapshot/trees.ts";
import { createWorkspaceTools } from "../../tools/workspace-tools.ts";
import { createRunAbort } from "../abort.ts";
import { type Defer, withCleanup } from "../cleanup.ts";
import { listHiddenFiles } from "../hidden-files.ts";
import { openModel } from "../models.ts";
import { createBudget, resolveSettings, type WorkOptions } from "../options.ts";
import { pruneQuestions } from "../records/prune.ts";
import { resolveWorkspacePaths } from "../run-locator.ts";
import { openRunLog } from "../run-log.ts";
import { sandboxOptions } from "../workspace.ts";
import {
  ANSWER_TOOLS,
  type Answer,
  answerMessage,
  convertFailureToStop,
  createAnswer,
  getChatOutcome,
} from "./answer.ts";

const MAX_TURNS = 40;
const MAX_TIMER_MS = 2 ** 31 - 1;

const SYSTEM_PROMPT = `You answer a question about the files in the current directory. You can read them, and change nothing.
Look things up rather than guess. When you know, reply briefly in words, with no tool call, and name path:line.`;

export interface AskOptions extends WorkOptions {
  /** Text that the question is about, such as a log or a diff. */
  input?: string;
}

/** Answers `question` from the files. Takes no lock, runs no command, and stores its logs separately from runs. */
export function ask(question: string, options: AskOptions = {}): Promise<Answer> {
  return withCleanup(async (defer) => {
    if (!question.trim())
      throw createUsageError('The question is empty. Ask one, as in: pawl ask "Where is VAT rounded?"');
    const settings = resolveSettings(options);
    const paths = resolveWorkspacePaths(options);
    const { workspace } = paths;
    const { signal, halt } = createRunAbort(options.signal, defer);
    const model = await openModel(options.model, settings, { ...options, signal }, defer);

    const redact = createWorkspaceRedactor(workspace);
    const run = paths.newQuestion();
    const { state, store, record } = openRunLog(run, redact, options.onEvent);
    defer(() => store.close());
    defer(() => pruneQuestions(paths));
    // The read-only tools check their own paths, so no sandbox is required.
    const sandbox = await openSandbox({ ...sandboxOptions(paths, run, settings, redact), isolate: false });
    defer(() => sandbox.close());
    const hidden = await listHiddenFiles(paths);
    const map = createMapTool({ workspace, directory: paths.map, hidden });
    const tools = [...createReadOnlyTools(sandbox, hidden, defer), ...(map ? [map] : [])];

    const budget = { run: createBudget(settings).run, item: {} };
    const timer = setTimeout(
      () => halt(getBudgetStop("ms", "run")),
      Math.min(budget.run.ms ?? MAX_TIMER_MS, MAX_TIMER_MS),
    );
    defer(() => clearTimeout(timer));
    record({ type: "run.started", run: run.id, workspace, source: { kind: "chat" }, snapshot: EMPTY_SNAPSHOT });
    record({
      type: "run.opened",
      settings: { ...READ_ONLY_SETTINGS, worker: model.info.name, model: model.info, budget },
    });

    const budgetHook = { beforeTurn: (): Stop | undefined => getRunBudgetStop(state, budget) };
    const hooks = [budgetHook, limitTurns(MAX_TURNS), compactWhenFull(model, signal), budgetHook, endOnAnswer()];
    const system = buildSystemPrompt(
      SYSTEM_PROMPT,
      [],
      loadInstructions(sandbox.options, hidden, model.info.window, record),
    );
    const loop = prepareLoop(
      { id: "ask", model, system, messages: [], tools: [...tools, ...ANSWER_TOOLS], hooks },
      createUnattendedContext(record, signal),
    );
    const message = attachInput(question, options.input?.trimEnd() ?? "", sandbox, model.info.window);
    const stop = store.redactValue(
      await answerMessage(loop, message).catch((error: unknown) => convertFailureToStop(error, signal)),
    );
    record({ type: "run.ended", ...getChatOutcome(stop) });
    return createAnswer(stop);
  });
}

/** An `input` that exceeds its share of `window` is also written to a file that the model can read. */
function attachInput(question: string, input: string, { options }: Sandbox, window: number): string {
  if (!input) return question;
  const text = options.redact(input);
  const excerpt = truncateMiddle(text, getMaxTurnBytes(window));
  const file = join(options.spillDirectory, "input.txt");
  if (excerpt !== text) writeFileSync(file, text);
  return `Input${excerpt === text ? "" : ` (complete in ${file})`}:\n${excerpt}\n\n${question}`;
}

const READ_ONLY_SETTINGS = {
  sandbox: "read-only",
  network: false,
  parallel: 1,
  editable: [],
  allow: [],
  without: [],
} satisfies Partial<RunSettings>;

function createReadOnlyTools(sandbox: Sandbox, hidden: string[], defer: Defer): Tool[] {
  const access = { readOnly: ["."], hidden };
  const shell = sandbox.shell(access);
  defer(() => shell.close());
  const { read, glob, grep } = createWorkspaceTools({
    sandbox,
    shell,
    access,
    getWriteDenial: () => "Nothing can be changed here.",
  });
  return [read, glob, grep];
}

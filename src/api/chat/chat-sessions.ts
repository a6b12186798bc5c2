import { buildSystemPrompt } from "../../agent/context/system-prompt.ts";
import type { AgentHook, AgentLoop } from "../../agent/loop.ts";
import { requestText } from "../../agent/request.ts";
import { prepareLoop } from "../../agent/start.ts";
import { endOnAnswer, limitTurns } from "../../agent/turn-hooks.ts";
import { compactWhenFull, summariseConversation } from "../../agent/window-hooks.ts";
import { PawlError } from "../../core/errors.ts";
import type { RunConfiguration } from "../../core/events.ts";
import { computeHash } from "../../core/hash.ts";
import type { Model } from "../../core/model.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import type { Stop } from "../../core/stop.ts";
import { formatList, truncateMiddle } from "../../core/text.ts";
import type { Tool } from "../../core/tool.ts";
import { getRunBudgetStop } from "../../runner/budget.ts";
import { createAgentContext } from "../../runner/external-effects.ts";
import { closeSession } from "../../runner/handoff.ts";
import { type Run, type VerificationContext, withScope } from "../../runner/run.ts";
import { createSteeringHook, subscribeToUserUpdates } from "../../runner/user-input.ts";
import { mergeReply } from "../../runner/working-copies.ts";
import type { Shell } from "../../sandbox/sandbox.ts";
import { createWorkspaceTools } from "../../tools/workspace-tools.ts";
import type { Place } from "../run-locator.ts";
import type { Settings } from "../settings.ts";
import { createCommandRules, createMapTools } from "../tools.ts";
import {
  ANSWER_TOOLS,
  type Answer,
  answerMessage,
  convertFailureToStop,
  createAnswer,
  getChatOutcome,
} from "./answer.ts";
import { Transcript } from "./transcript.ts";

const MAX_TURNS_PER_MESSAGE = 100;
const MAX_GOAL_MESSAGES_BYTES = 6000;
const USER_COMMAND_TIMEOUT_SECONDS = 3600;

const SYSTEM_PROMPT = `You work with the user in the current directory, using tools. Look before you change things.
When you have done what was asked, or need to know more, reply briefly in words, with no tool call.`;

const GOAL_PROMPT =
  "[Pawl] State in a few lines the job that the user wants done, with every decision and constraint from this conversation.";

/** Runs each message of a chat as one session of `run`. The sessions share one context. */
export class ChatSessions {
  readonly transcript: Transcript;
  readonly #steeringHook: AgentHook;
  #model: Model;
  #toolset?: { accessHash: string; shell: Shell; tools: Tool[] };

  constructor(
    private readonly run: Run,
    private readonly settings: Settings,
    private readonly configuration: RunConfiguration,
    private readonly rules: string[],
    private readonly locator: Place,
  ) {
    const { model } = run.workers.primary;
    if (!model) throw new Error("A chat requires a worker with a model.");
    this.#model = model;
    this.#steeringHook = createSteeringHook(subscribeToUserUpdates(run.context, run.abort));
    this.transcript = new Transcript(run.context);
  }

  get model(): Model {
    return this.#model;
  }

  setModel(model: Model): void {
    this.#model = model;
    this.transcript.dropProviderData();
  }

  /** Opens the run only while `task` runs, so that time at the prompt does not count against the budget. */
  async withOpenRun<Result>(task: () => Promise<Result>, getStop?: (result: Result) => Stop): Promise<Result> {
    const { record } = this.run.context;
    const { info } = this.#model;
    const settings = { ...this.configuration.settings, worker: info.name, model: { ...info } };
    record({ type: "run.opened", ...this.configuration, settings });
    const result = await task();
    record({ type: "run.ended", ...getChatOutcome(getStop?.(result) ?? { reason: "done" }) });
    return result;
  }

  async send(text: string, interrupt: AbortSignal): Promise<Answer> {
    return createAnswer(await this.#runSession(interrupt, (loop) => answerMessage(loop, text)));
  }

  /** Runs the user's `command` as a call of the `bash` tool, and adds its output to the context. */
  async runCommand(command: string, interrupt: AbortSignal): Promise<string> {
    let output = "";
    const stop = await this.#runSession(interrupt, async ({ dispatcher, conversation }) => {
      const args = { command, timeout: USER_COMMAND_TIMEOUT_SECONDS };
      const [outcome] = await dispatcher.dispatch([{ id: "user-command", name: "bash", args }]);
      output = outcome?.result.text ?? "";
      conversation.add({ role: "user", text: `[Pawl] The user ran: ${command}\n${output}` });
      return { reason: "done" };
    });
    return output || (stop.detail ?? "");
  }

  /** Replaces the context with a summary if that is shorter. Returns the token counts. */
  async compact(interrupt: AbortSignal): Promise<{ before: number; after: number }> {
    const tokenCounts = { before: 0, after: 0 };
    const stop = await this.#runSession(interrupt, async ({ model, conversation, signal }) => {
      const { request } = conversation;
      tokenCounts.before = tokenCounts.after = await model.countTokens(request);
      const budgetStop = this.#getBudgetStop();
      if (budgetStop || request.messages.length <= 1) return budgetStop ?? { reason: "done" };
      let messages = [...request.messages];
      try {
        const summary = await summariseConversation(model, conversation, signal);
        tokenCounts.after = await model.countTokens({ ...request, messages: summary });
        if (tokenCounts.after < tokenCounts.before) messages = summary;
      } finally {
        conversation.rebuild(messages, "/compact");
      }
      return { reason: "done" };
    });
    const { outcome, reason } = getChatOutcome(stop);
    if (stop.reason !== "done") throw new PawlError(outcome, reason);
    return tokenCounts;
  }

  /** Also discards the tools, because the model no longer knows the files that it read. */
  async clear(): Promise<void> {
    this.transcript.clear();
    await this.closeTools();
  }

  /** Includes the user's messages, so that a poor summary cannot lose them. */
  async summarizeGoal(interrupt: AbortSignal): Promise<string> {
    const bullets = this.transcript.readHistory().flatMap(({ role, text }) => (role === "user" ? `- ${text}` : []));
    if (bullets.length === 0) return "";
    const stop = await this.#runSession(
      interrupt,
      async ({ model, conversation, signal }) =>
        this.#getBudgetStop() ?? {
          reason: "done",
          detail: await requestText(model, conversation, GOAL_PROMPT, signal),
        },
    );
    const summary = stop.reason === "done" ? stop.detail : "";
    return `${summary}\n\nThe user said:\n${truncateMiddle(bullets.join("\n"), MAX_GOAL_MESSAGES_BYTES)}`.trim();
  }

  async closeTools(): Promise<void> {
    await this.#toolset?.shell.close();
    this.#toolset = undefined;
  }

  #getBudgetStop(): Stop | undefined {
    return getRunBudgetStop(this.run.context.state, this.run.budget);
  }

  #runSession(interrupt: AbortSignal, task: (loop: AgentLoop) => Promise<Stop>): Promise<Stop> {
    const { state, tree, workingCopy, signal } = this.run.context;
    const session = state.sessions + 1;
    const context = { ...withScope(this.run.context, { session }), signal: AbortSignal.any([signal, interrupt]) };
    const runTask = async (): Promise<Stop> => {
      const base = await tree.sync(this.run.context);
      await workingCopy.refreshExcluded();
      await workingCopy.resetTo(base);
      const worker = this.#model.info.name;
      context.record({ type: "session.started", session, worker, recordsCalls: true, snapshot: base });
      const loop = await this.#createLoop(context, `chat-${session}`);
      const stop = await task(loop).catch((error: unknown) => convertFailureToStop(error, context.signal));
      this.transcript.update(loop.conversation);
      await this.#mergeChanges(context, base);
      await closeSession(context, state.work.tree, session, { stop }, await this.run.commitTarget.repository?.branch());
      return context.store.redactValue(stop);
    };
    return this.withOpenRun(runTask, (stop) => stop);
  }

  /** Writes the changes of one session, which started from the snapshot `base`, to the user's directory. */
  async #mergeChanges(context: VerificationContext, base: SnapshotId): Promise<void> {
    const conflicts = await mergeReply(context, { base, snapshot: await context.workingCopy.captureSnapshot() });
    if (conflicts.length > 0) {
      this.transcript.addSystemNote(
        `The user changed ${formatList(conflicts)} meanwhile. Their version replaced yours.`,
      );
    }
  }

  async #createLoop(context: VerificationContext, id: string): Promise<AgentLoop> {
    const model = this.#model;
    const { promptSources, toolPolicy } = this.run;
    const budget = { beforeTurn: (): Stop | undefined => this.#getBudgetStop() };
    const limits = [budget, limitTurns(MAX_TURNS_PER_MESSAGE), compactWhenFull(model, context.signal), budget];
    return prepareLoop(
      {
        id,
        model,
        system: buildSystemPrompt(SYSTEM_PROMPT, this.rules, promptSources.getInstructions()),
        messages: [...this.transcript.messages],
        tools: [...(await this.#getWorkspaceTools()), ...toolPolicy.externalTools, ...ANSWER_TOOLS],
        hooks: [...limits, this.#steeringHook, endOnAnswer()],
      },
      createAgentContext(context, toolPolicy),
    );
  }

  /** The tools track what the model has read, so they are reused until the access rules change. */
  async #getWorkspaceTools(): Promise<Tool[]> {
    const { context } = this.run;
    const { sandbox, tree } = context;
    const { access } = tree.protection;
    const accessHash = computeHash(access);
    if (this.#toolset?.accessHash === accessHash) return this.#toolset.tools;
    await this.closeTools();
    const shell = sandbox.shell(access);
    const { read, write, edit, glob, grep, bash, service } = createWorkspaceTools({
      sandbox,
      shell,
      access,
      getWriteDenial: (path) => tree.protection.getWriteDenial(path),
      commandPermission: await createCommandRules(context, this.settings),
    });
    const tools = [
      read,
      write,
      edit,
      glob,
      grep,
      bash,
      service,
      ...createMapTools(context, this.locator, access.hidden),
    ];
    this.#toolset = { accessHash, shell, tools };
    return tools;
  }
}

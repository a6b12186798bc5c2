import { createUsageError, PawlError } from "../../core/errors.ts";
import type { ModelInfo } from "../../core/model.ts";
import type { FileChange } from "../../core/snapshot.ts";
import { closeCrashedSessions } from "../../runner/crash.ts";
import { readInbox } from "../../runner/user-input.ts";
import { mergeReply } from "../../runner/working-copies.ts";
import type { CommitResult } from "../../snapshot/git/committer.ts";
import { startHeartbeat } from "../abort.ts";
import { withCleanup } from "../cleanup.ts";
import { addPlanProtection } from "../guarded-plan.ts";
import { connectConfiguredModel } from "../models.ts";
import { resolveSettings, type WorkOptions } from "../options.ts";
import { findDefaultPlanFile } from "../plans.ts";
import { diff } from "../records/checkpoints.ts";
import { readFirstUserMessage } from "../records/history.ts";
import { pruneAfterRun } from "../records/prune.ts";
import { listRuns } from "../records/runs.ts";
import { getEffectiveSettings, openRun } from "../run/assemble.ts";
import { resolveWorkspacePaths } from "../run-locator.ts";
import { type Answer, convertFailureToStop, createAnswer } from "./answer.ts";
import { ChatSessions } from "./chat-sessions.ts";
import { commitChanges } from "./commit.ts";
import type { HistoryEntry } from "./transcript.ts";
import { type UndoResult, undoLastChanges } from "./undo.ts";

export interface ChatOptions extends WorkOptions {
  /** Resumes the last chat, or the one that `run` names. */
  resume?: boolean;
}

export interface Chat {
  /** Aborts when the chat must end: on `pawl stop`, at the time limit, or on the caller's signal. */
  readonly ended: AbortSignal;
  /** The messages from before the chat was resumed, oldest first. */
  readonly earlier: HistoryEntry[];
  /** Returns undefined until `ended` has aborted. */
  getEndReason(): Answer | undefined;
  /** Works on one message until the model answers. `interrupt` aborts only this message. */
  send(text: string, interrupt: AbortSignal): Promise<Answer>;
  /** Runs a shell command in the sandbox, and returns its output, which the model will also see. */
  runCommand(command: string, interrupt: AbortSignal): Promise<string>;
  /** Reverts the file changes of the last message that made any. */
  undo(): Promise<UndoResult | undefined>;
  /** Returns the chat's changes as a unified diff. */
  diff(): Promise<string>;
  changes(): Promise<FileChange[]>;
  /** Commits the chat's changes. The default `message` is the user's last message. */
  commit(message?: string): Promise<CommitResult>;
  /** Empties the model's context. */
  clear(): Promise<void>;
  /** Replaces the model's context with a summary, and returns its size in tokens. */
  compact(interrupt: AbortSignal): Promise<{ before: number; after: number }>;
  describeModel(): { info: ModelInfo; profiles: string[] };
  /** `name` is a profile, or a model on the main model's server. */
  switchModel(name: string, interrupt: AbortSignal): Promise<void>;
  hasPlan(): boolean;
  /** Returns the user's goal as input for `initPlan`, or an empty string if the user has sent no message. */
  summarizeGoal(interrupt: AbortSignal): Promise<string>;
}

/** Opens a chat for the duration of `use`. A chat is a run with no items, so it takes the workspace lock. */
export function withChat<Result>(options: ChatOptions, use: (chat: Chat) => Promise<Result>): Promise<Result> {
  return withCleanup(async (defer) => {
    const settings = { ...resolveSettings(options), agent: undefined, agentCommand: undefined, agentAcp: undefined };
    const resumed = options.resume || options.run ? findChatToResume(options) : undefined;
    const { plan, fault } = addPlanProtection(resolveWorkspacePaths(options));
    const run = await openRun({ ...options, run: resumed, fresh: true }, settings, {}, defer, plan);
    const { context } = run;
    const { state, store, tree, signal, record } = context;
    const effective = { ...getEffectiveSettings(run, options, settings), budget: { ...run.budget, item: {} } };
    const configuration = { settings: effective, flags: options.flags };
    const sessions = new ChatSessions(run, settings, configuration, plan.planSource.guarding?.rules ?? [], options);
    const { transcript } = sessions;
    defer(() => sessions.closeTools());

    // Discards any stop request that was sent to an earlier process.
    readInbox(context);
    startHeartbeat(run, defer);
    await sessions.withOpenRun(async () => {
      const [interruptedReply] = await closeCrashedSessions(context, run.concurrency.copies);
      await tree.sync(context);
      if (interruptedReply) await mergeReply(context, interruptedReply);
      if (fault) record({ type: "notice", level: "warning", text: `The plan's checks are not protected. ${fault}` });
    });
    defer(() => pruneAfterRun(options, context));
    return use({
      ended: signal,
      getEndReason: () => (signal.aborted ? createAnswer(convertFailureToStop(signal.reason, signal)) : undefined),
      earlier: transcript.readHistory(),
      send: (text, interrupt) => sessions.send(text, interrupt),
      hasPlan: () => findDefaultPlanFile(tree.directory) !== undefined,
      summarizeGoal: (interrupt) => sessions.summarizeGoal(interrupt),
      runCommand: (command, interrupt) => sessions.runCommand(command, interrupt),
      clear: () => sessions.clear(),
      compact: (interrupt) => sessions.compact(interrupt),
      commit: (message) => commitChanges(run, message, transcript.readHistory()),
      describeModel: () => ({ info: sessions.model.info, profiles: Object.keys(settings.models ?? {}) }),
      async switchModel(name, interrupt) {
        const model = await connectConfiguredModel(settings, { ...options, signal: interrupt }, name).catch(
          (error: unknown) => {
            throw interrupt.aborted ? new PawlError("interrupted", "Interrupted.") : error;
          },
        );
        defer(() => model.close?.());
        sessions.setModel(model);
      },
      undo: async () =>
        store.redactValue(
          await sessions.withOpenRun(() => undoLastChanges(context, (note) => transcript.addSystemNote(note))),
        ),
      diff: async () => store.redactValue(await diff({ ...options, run: store.paths.id })),
      changes: async () => store.redactValue(await tree.snapshots.changes(state.work.originals, state.work.tree)),
    });
  });
}

function findChatToResume(options: ChatOptions): string {
  const chats = listRuns(options).filter(({ started }) => started.source.kind === "chat");
  // A chat with no messages has nothing to resume.
  const match = chats.findLast(({ run }) =>
    options.run ? run.id === options.run : readFirstUserMessage(run) !== undefined,
  );
  if (match) return match.run.id;
  throw createUsageError(
    options.run
      ? `There is no conversation "${options.run}" here. "pawl runs" lists them.`
      : 'There is no conversation to resume here. "pawl chat" starts one.',
  );
}

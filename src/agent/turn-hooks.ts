import type { AgentHook } from "./loop.ts";

const MAX_IDLE_REPLIES = 3;

export function limitTurns(maxTurns: number): AgentHook {
  let turns = 0;
  return { beforeTurn: () => (turns++ < maxTurns ? undefined : { reason: "turns" }) };
}

/** Prompts for a tool call after a reply without one, and stops the loop after `MAX_IDLE_REPLIES` of them in a row. */
export function requireCalls(completionHint: string): AgentHook {
  let idleCount = 0;
  return {
    afterTurn({ reply, outcomes }) {
      idleCount = outcomes.length === 0 ? idleCount + 1 : 0;
      const stop =
        idleCount >= MAX_IDLE_REPLIES
          ? { reason: "stalled" as const, detail: `${idleCount} replies in a row had no tool call` }
          : undefined;
      if (reply.ending === "length") {
        return {
          stop,
          say: "Your reply hit the output limit, and a call that was cut off was not run. Work in smaller parts.",
        };
      }
      if (reply.ending === "thinking")
        return { stop, say: "You have thought long enough. Act now, with one tool call." };
      return idleCount > 0
        ? { stop, say: `Nothing happens without a tool call. Make the next one now; ${completionHint}` }
        : undefined;
    },
  };
}

/** Stops the loop at the first complete reply that has text and no tool call. */
export function endOnAnswer(): AgentHook {
  const callHook = requireCalls("or give your answer.");
  return {
    acceptsText: true,
    afterTurn(turn) {
      const { message, ending } = turn.reply;
      const answered = turn.outcomes.length === 0 && ending === "complete" && message.text.trim() !== "";
      return answered ? { stop: { reason: "done", detail: message.text.trim() } } : callHook.afterTurn?.(turn);
    },
  };
}

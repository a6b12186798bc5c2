/** Why a session ended. Only the verifier gives `accepted`. */
export type StopReason =
  | "accepted"
  /** The checks failed, and the recovery policy requires a new session. */
  | "rejected"
  /** A loop without checks (chat, planner, evaluator) returned its result, or one step or metric attempt ended. */
  | "done"
  | "context"
  | "turns"
  | "stalled"
  | "blocked"
  /** A question or an approval waits for the user. */
  | "waiting"
  | "budget"
  | "policy"
  | "unavailable"
  | "interrupted"
  | "crashed";

/** The abort reason of a run's signal. */
export class RunAbortedError extends Error {
  constructor(readonly stop: Stop) {
    super(stop.detail ?? stop.reason);
  }
}

export interface Stop {
  reason: StopReason;
  detail?: string;
}

// Every limit is a fraction of the context window, so that windows from 4k to 200k tokens work alike.

/** The ratio for dense code and numbers. Prose has more characters per token. */
const CHARS_PER_TOKEN = 3;

const computeByteLimit = (window: number, fraction: number, maxTokens: number): number =>
  Math.floor(Math.min(window * fraction, maxTokens) * CHARS_PER_TOKEN);

export const getMaxResultBytes = (window: number): number => computeByteLimit(window, 0.14, 8000);

/** The limit for all tool results of one turn. */
export const getMaxTurnBytes = (window: number): number => computeByteLimit(window, 0.3, Infinity);

/** The limit for the truncatable part of a task prompt: failures, history and lessons. */
export const getMaxTaskPromptBytes = (window: number): number => computeByteLimit(window, 0.16, 1900);

export const getMaxInstructionBytes = (window: number): number => computeByteLimit(window, 0.08, 4000);

/** A larger first request leaves too few tokens for the work. */
export const getMaxInitialTokens = (window: number): number => Math.floor(window * 0.6);

/** Above this size, a session hands off or its conversation is compacted. */
export const getCompactionThreshold = (window: number): number => Math.floor(window * 0.7);

/** How far a conversation may grow in any case, however large its first request is. */
export const getWorkingTokens = (window: number): number => Math.floor(window * 0.12);

/** The largest request that leaves enough tokens for a reply. */
export const getMaxRequestTokens = (window: number): number => Math.floor(window * 0.88);

export const EXIT = {
  verified: 0,
  unfinished: 1,
  badInput: 2,
  needsPerson: 3,
  unproven: 4,
  machineFailed: 5,
  interrupted: 130,
} as const;

export type Outcome = keyof typeof EXIT;

/** An error that the user can fix. Its message names the cause and the fix, and is shown without a stack trace. */
export class PawlError extends Error {
  override readonly name = "PawlError";

  constructor(
    readonly outcome: Outcome,
    message: string,
  ) {
    super(message);
  }
}

/** A first request that exceeds the usable context window by `excessTokens`. */
export class PromptTooLargeError extends PawlError {
  constructor(
    message: string,
    readonly excessTokens: number,
  ) {
    super("badInput", message);
  }
}

export const createUsageError = (message: string): PawlError => new PawlError("badInput", message);
export const createSystemError = (message: string): PawlError => new PawlError("machineFailed", message);

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Returns the `code` of a system error, such as ENOENT. */
export const getErrorCode = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

/** Returns the result of `operation`, or undefined if it throws. For reads where every failure means "not found". */
export function ignoreErrors<Result>(operation: () => Result): Result | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}

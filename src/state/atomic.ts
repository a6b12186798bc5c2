import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { createSystemError, getErrorMessage } from "../core/errors.ts";

/** Runs `operation`, and rethrows any error as a `PawlError` that names `directory`. */
export function wrapStateErrors<Result>(directory: string, operation: () => Result): Result {
  try {
    return operation();
  } catch (error) {
    throw createSystemError(
      `Cannot use state directory ${directory}: ${getErrorMessage(error)}. ` +
        "Check its permissions and free disk space, or set PAWL_HOME to another directory.",
    );
  }
}

/** Replaces `file` with a private file that contains `content`. A crash or power failure leaves one of the two intact. */
export function writeFileAtomically(file: string, content: string | Buffer): void {
  wrapStateErrors(dirname(file), () => {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    const temporaryPath = `${file}.${process.pid}.part`;
    writeFileSync(temporaryPath, content, { mode: 0o600, flush: true });
    renameSync(temporaryPath, file);
  });
}

export const writeJsonAtomically = (file: string, value: unknown): void =>
  writeFileAtomically(file, JSON.stringify(value));

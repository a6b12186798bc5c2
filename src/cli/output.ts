import { EXIT, getErrorCode } from "../core/errors.ts";
import { printError } from "../ui/safe-text.ts";

/** Defers an error of standard output until exit, so that the work continues. A closed pipe is not an error. */
export function handleOutputErrors(): void {
  let outputError: Error | undefined;
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error) => {
    if (getErrorCode(error) !== "EPIPE" && getErrorCode(error) !== "EIO") outputError = error;
  });
  process.on("exit", (exitCode) => {
    if (!outputError) return;
    printError(`pawl: Cannot write the output: ${outputError.message}. Free some disk space, or redirect it.`);
    process.exitCode = exitCode || EXIT.machineFailed;
  });
}

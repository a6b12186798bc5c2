import { CommanderError } from "commander";
import { config as configureZod } from "zod/v4/core";
import { EXIT, getErrorMessage, PawlError } from "../core/errors.ts";
import { RunAbortedError } from "../core/stop.ts";
import { printError } from "../ui/safe-text.ts";
import { handleOutputErrors } from "./output.ts";
import { createProgram } from "./program.ts";

// The command parses little, so compiling a parser for each schema takes longer than it saves.
configureZod({ jitless: true });
handleOutputErrors();
createProgram()
  .parseAsync()
  .catch((error: unknown) => {
    process.exitCode = getExitCode(error);
    if (error instanceof CommanderError) return;
    printError(process.env.PAWL_DEBUG ? String((error as Error).stack) : `pawl: ${getErrorMessage(error)}`);
  });

function getExitCode(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.badInput;
  if (error instanceof RunAbortedError) return EXIT.interrupted;
  return EXIT[error instanceof PawlError ? error.outcome : "machineFailed"];
}

import { PawlError } from "../core/errors.ts";

export class SandboxUnavailableError extends PawlError {
  constructor(cause: string, fix: string) {
    super(
      "machineFailed",
      `No sandbox is available: ${cause}\n${fix}\nOr pass --no-sandbox to run commands with no isolation.`,
    );
  }
}

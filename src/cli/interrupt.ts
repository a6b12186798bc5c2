import { EXIT } from "../core/errors.ts";

/** Returns a signal that aborts on the first SIGINT, SIGTERM or SIGHUP, so that state is saved. A second one exits. */
export function createInterruptSignal(): AbortSignal {
  const controller = new AbortController();
  const interrupt = (): void => (controller.signal.aborted ? process.exit(EXIT.interrupted) : controller.abort());
  // Node resets the ignored SIGHUP that `nohup` passes on, but the output that it redirected shows the same intent.
  const hasTerminal = process.stdout.isTTY || process.stderr.isTTY;
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  process.on("SIGHUP", hasTerminal ? interrupt : () => {});
  return controller.signal;
}

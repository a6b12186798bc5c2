import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, resolve } from "node:path";
import untildify from "untildify";
import { createUsageError, EXIT, ignoreErrors } from "../../core/errors.ts";
import type { Event } from "../../core/events.ts";
import { isWithin } from "../../core/paths.ts";
import { truncateToLine } from "../../core/text.ts";
import { resolveRealLocation } from "../../sandbox/locations.ts";
import { listTrustedPath } from "../../sandbox/programs.ts";
import { isCode } from "../../verify/conventions.ts";
import type { Defer } from "../cleanup.ts";
import type { WorkOptions } from "../options.ts";
import { findRun } from "../records/runs.ts";
import { resolveWorkspacePaths } from "../run-locator.ts";

const TIMEOUT_MS = 30_000;
const MAX_VARIABLE_CHARS = 2000;

type NotificationPayload = Record<string, string | number | string[] | undefined>;

/** Returns an event listener that runs `command` when the run ends or asks a question. It does not block the run. */
export function createNotifier(command: string, options: WorkOptions, defer: Defer): (event: Event) => void {
  const { workspace } = resolveWorkspacePaths(options);
  assertNoWorkspaceScript(workspace, command);
  let pending: Promise<void> = Promise.resolve();
  defer(() => pending);
  return (event) => {
    const payload = createPayload(event);
    if (!payload) return;
    const run = findRun(options)?.run.id;
    pending = pending.then(async () => {
      const errorMessage = await runNotifyCommand(command, workspace, { v: 1, ...payload, workspace, run });
      if (errorMessage) options.onProgress?.({ kind: "notice", text: `The notify command ${errorMessage}.` });
    });
  };
}

function createPayload(event: Event): NotificationPayload | undefined {
  if (event.type === "run.ended")
    return { event: "ended", message: event.reason, outcome: event.outcome, exitCode: EXIT[event.outcome] };
  if (event.type !== "question.asked") return undefined;
  const { text, choices } = event.question;
  return { event: "question", message: text, item: event.item, question: event.id, choices };
}

/** Throws if `command` names a script in `workspace`: it runs outside the sandbox, and the model could rewrite it. */
function assertNoWorkspaceScript(workspace: string, command: string): void {
  for (const word of command.replace(/\$\{?PAWL_WORKSPACE\}?"?/g, ".").split(/[\s;|&()<>"']+/)) {
    const file = resolve(workspace, untildify(word.replace(/^\$\{?HOME\}?(?=\/)/, "~")));
    const stats = ignoreErrors(() => statSync(file));
    if (stats?.isFile() && isWithin(workspace, resolveRealLocation(file)) && (isCode(file) || stats.mode & 0o111)) {
      throw createUsageError(
        `The notify command runs outside the sandbox, and the model could rewrite ${word}. Move it out of the workspace.`,
      );
    }
  }
}

/**
 * Runs `command`, and resolves to an error message if it fails. It starts in the home directory, so that it loads no
 * file that the model wrote.
 */
function runNotifyCommand(
  command: string,
  workspace: string,
  payload: NotificationPayload,
): Promise<string | undefined> {
  const env = { ...process.env, PATH: listTrustedPath(workspace).join(delimiter), ...convertToVariables(payload) };
  const child = spawn(command, {
    shell: true,
    cwd: homedir(),
    env,
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  child.stdin.on("error", () => {}).end(`${JSON.stringify(payload)}\n`);
  return new Promise((resolveResult) => {
    const finish = (errorMessage?: string): void => {
      clearTimeout(timer);
      resolveResult(errorMessage);
    };
    const timer = setTimeout(() => {
      ignoreErrors(() => child.pid && process.kill(-child.pid, "SIGKILL"));
      finish(`was stopped after ${TIMEOUT_MS / 1000} s`);
    }, TIMEOUT_MS);
    child.on("error", (error) => finish(`did not start: ${error.message}`));
    child.on("exit", (code, signal) => finish(code === 0 ? undefined : `failed with exit ${code ?? signal}`));
  });
}

function convertToVariables({
  v: _version,
  choices: _choices,
  ...payload
}: NotificationPayload): Record<string, string> {
  const getVariableName = (key: string): string => `PAWL_${key.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
  const formatValue = (value: NotificationPayload[string]): string =>
    truncateToLine(String(value ?? "").replace(/\p{Cc}/gu, " "), MAX_VARIABLE_CHARS);
  return Object.fromEntries(Object.entries(payload).map(([key, value]) => [getVariableName(key), formatValue(value)]));
}

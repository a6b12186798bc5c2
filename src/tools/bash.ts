import * as z from "zod";
import { truncateMiddle } from "../core/text.ts";
import { defineTool, type Tool } from "../core/tool.ts";
import type { CommandResult, Sandbox } from "../sandbox/sandbox.ts";
import { commandSchema, getCommandPermission, validateCommand } from "./command.ts";
import { hasEscapedLineBreaks } from "./content-checks.ts";
import { optionalNumber, type Workspace } from "./workspace.ts";

const DEFAULT_TIMEOUT_SECONDS = 120;
const MAX_TIMEOUT_SECONDS = 3600;
const FOOTER_BYTES = 400;
const SIGPIPE_EXIT_CODE = 141;

const READ_ONLY = /Read-only file system|EROFS|Device or resource busy/i;
const GIT_IS_READ_ONLY = /\.lock': Read-only file system/;
const NO_NETWORK =
  /Network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|Could(?: not|n't) resolve host|failure (?:in name resolution|resolving)|Name or service not known/i;

export const createBashTool = (workspace: Workspace): Tool =>
  defineTool({
    name: "bash",
    description: "Run a command in a fresh shell",
    schema: z.object({ command: commandSchema, timeout: optionalNumber.describe("seconds") }),
    effect: "workspace",
    timeoutMs: (MAX_TIMEOUT_SECONDS + 60) * 1000,
    permission: ({ command }) => getCommandPermission(workspace, [command]),
    async run({ command, timeout = 0 }, { signal, maxChars }) {
      validateCommand(command);
      const seconds = timeout > 0 ? Math.min(timeout, MAX_TIMEOUT_SECONDS) : DEFAULT_TIMEOUT_SECONDS;
      const maxOutputBytes = Math.max(maxChars - FOOTER_BYTES, Math.floor(maxChars / 2));
      const result = await workspace.shell.run(command, {
        timeoutMs: seconds * 1000,
        signal,
        maxChars: maxOutputBytes,
      });
      const failed = result.ending !== "exited" || result.exitCode !== 0;
      const denial = failed && explainSandboxDenial(workspace.sandbox, command, result.output);
      const errorKind = denial ? "permission" : result.ending === "timeout" ? "timeout" : undefined;
      const notes = [
        formatExitStatus(result, seconds),
        result.spillFile && `Full output: ${result.spillFile}`,
        denial,
        failed && hasEscapedLineBreaks(command) && "The command has a literal backslash-n, not a line break.",
        (await leavesBackgroundProcess(command)) &&
          "Background processes end with the command. Use service to keep one running.",
      ].flatMap((note) => (note ? [`[${note}]`] : []));
      const footer = notes.join("\n");
      const output = truncateMiddle(
        workspace.sandbox.options.redact(result.output).trimEnd(),
        maxChars - footer.length - 1,
      );
      return {
        text: output ? `${output}\n${footer}` : footer,
        failed,
        errorKind,
        details: { exitCode: result.exitCode },
      };
    },
  });

function formatExitStatus({ ending, exitCode }: CommandResult, seconds: number): string {
  if (ending === "exited" && exitCode === SIGPIPE_EXIT_CODE)
    return `exit code ${exitCode}: a pipe was closed early, as head does. That is not an error, but it stops what follows &&.`;
  if (ending === "exited") return `exit code ${exitCode}`;
  if (ending === "aborted") return "Interrupted; it may have partly run.";
  const fix = seconds < MAX_TIMEOUT_SECONDS ? `Raise timeout (up to ${MAX_TIMEOUT_SECONDS})` : "Split the job";
  return `Timed out after ${seconds} s, and was killed. ${fix}, or use service for a process that does not end.`;
}

/** Returns advice for the model if `output` shows that the sandbox denied an operation. */
function explainSandboxDenial({ kind, options }: Sandbox, command: string, output: string): string | undefined {
  if (kind === "none") return undefined;
  // `git stash` fails silently on a read-only repository.
  if (GIT_IS_READ_ONLY.test(output) || /\bgit stash\b/.test(command)) {
    return "The git repository is read-only: Pawl commits accepted work. Change files without git.";
  }
  if (READ_ONLY.test(output)) {
    return "Protected files, .git and paths outside the workspace are read-only. Change other files, or call blocked and say why: the user can free a protected file with --editable.";
  }
  if (!options.network && NO_NETWORK.test(output)) {
    return "The sandbox has no network. Use what is installed, or call blocked and say what you need.";
  }
  return undefined;
}

/** Whether the command starts a background job that it neither waits for nor kills. */
async function leavesBackgroundProcess(command: string): Promise<boolean> {
  if (/\b(?:wait|kill)\b/.test(command)) return false;
  if (/(?:^|[;&|(\n])\s*(?:setsid|disown)\s/.test(command)) return true;
  if (!/(?<![&>|])&(?![&>])/.test(command)) return false;
  const { parse } = await import("unbash");
  return hasBackgroundJob(parse(command));
}

const hasBackgroundJob = (node: unknown): boolean =>
  typeof node === "object" &&
  node !== null &&
  (("background" in node && node.background === true) || Object.values(node).some(hasBackgroundJob));

import { statSync } from "node:fs";
import * as z from "zod";
import { formatList, truncateMiddle } from "../core/text.ts";
import { defineTool, type Tool } from "../core/tool.ts";
import type { ServiceStatus } from "../sandbox/sandbox.ts";
import { commandSchema, getCommandPermission, validateCommand } from "./command.ts";
import { readBytes } from "./text-file.ts";
import { createArgumentError, type Workspace } from "./workspace.ts";

const MAX_LOG_BYTES = 64_000;
const MAX_LOG_LINES = 30;

export const createServiceTool = (workspace: Workspace): Tool =>
  defineTool({
    name: "service",
    description: "Start a long-lived process; omit command to see its log",
    schema: z.object({
      name: z.string(),
      command: commandSchema.optional(),
      ready: commandSchema.optional().describe("probe command"),
    }),
    effect: "workspace",
    timeoutMs: 300_000,
    permission: ({ command, ready }) => getCommandPermission(workspace, [command, ready]),
    async run({ name, command, ready }, { maxChars }) {
      const status = await (command ? startService(workspace, name, command, ready) : findService(workspace, name));
      const log = await readLogTail(workspace, status.logFile);
      const heading = `${name} is ${status.up ? "up." : `down. ${suggestFix(log)}`}\nLog (${status.logFile}):\n`;
      return {
        text: heading + (truncateMiddle(log, maxChars - heading.length) || "[empty]"),
        failed: !!command && !status.up,
      };
    },
  });

function suggestFix(log: string): string {
  if (/Read-only file system|EROFS|readonly database/i.test(log))
    return "A service cannot write in the workspace: point it at /tmp.";
  return log.endsWith("exited with code 0]")
    ? "Its command must stay in the foreground: start it without & or a daemon option."
    : "Fix the cause, then start it again with command.";
}

function startService(
  { sandbox, access, admitService }: Workspace,
  name: string,
  run: string,
  ready?: string,
): Promise<ServiceStatus> {
  if (!/^\w[\w.-]{0,63}$/.test(name)) throw createArgumentError("Name the service with one word, such as web or db-1.");
  validateCommand(run);
  if (ready) validateCommand(ready);
  if (ready && /^(?:https?:\/\/\S+|\d+)$/.test(ready)) {
    throw createArgumentError("ready must be a command that exits 0 once the service answers, such as curl -sf URL.");
  }
  const service = { name, run, ...(ready ? { ready } : {}) };
  return sandbox.services.start(admitService?.(service) ?? service, access);
}

async function findService({ sandbox }: Workspace, name: string): Promise<ServiceStatus> {
  const statuses = await sandbox.services.status();
  const status = statuses.find((service) => service.name === name);
  if (status) return status;
  const listing = statuses.length > 0 ? ` There are: ${formatList(statuses.map((service) => service.name))}.` : "";
  throw createArgumentError(`No service is named ${name}.${listing} Give a command to start it.`);
}

async function readLogTail({ sandbox }: Workspace, file: string): Promise<string> {
  const size = statSync(file, { throwIfNoEntry: false })?.size;
  if (!size) return "";
  const bytes = await readBytes(file, Math.max(0, size - MAX_LOG_BYTES), MAX_LOG_BYTES);
  return sandbox.options.redact(bytes.toString()).trimEnd().split("\n").slice(-MAX_LOG_LINES).join("\n");
}

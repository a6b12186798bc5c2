import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { quote } from "shlex";
import type { Recorder } from "../core/events.ts";
import type { Permission, Tool } from "../core/tool.ts";
import { createMapTool } from "../map/tool.ts";
import type { PlanSource } from "../runner/plan-source.ts";
import type { VerificationContext } from "../runner/run.ts";
import { openSandbox } from "../sandbox/open.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { getRunPaths } from "../state/paths.ts";
import type { McpOptions } from "../tools/mcp/connect.ts";
import type { Defer } from "./cleanup.ts";
import { listHiddenFiles } from "./hidden-files.ts";
import type { Place } from "./run-locator.ts";
import { resolveWorkspacePaths } from "./run-locator.ts";
import type { Settings } from "./settings.ts";
import { type LockedWorkspace, sandboxOptions } from "./workspace.ts";

export interface McpTools {
  tools: Tool[];
  /** Absolute paths of the files that determine what the MCP servers execute. */
  protect: string[];
}

interface McpContext {
  /** The model's context window in tokens. Undefined for an external agent, which has its own tools. */
  window?: number;
  /** The base of relative paths in the configuration. Default: the workspace. */
  directory?: string;
  /** The plan whose hidden checks a sandboxed server must not read. Default: the workspace's plan. */
  planSource?: PlanSource;
  record: Recorder;
  signal: AbortSignal;
}

/** Starts the configured MCP servers, and defers their shutdown. */
export async function connectMcpTools(
  workspace: LockedWorkspace,
  settings: Settings,
  { window, directory, planSource, record, signal }: McpContext,
  defer: Defer,
): Promise<McpTools> {
  const { mcpConfig: configFile, editable = [] } = settings;
  if (configFile === undefined || window === undefined) return { tools: [], protect: [] };
  const { connectMcp } = await import("../tools/mcp/connect.ts");
  const root = workspace.paths.workspace;
  const directories = { workspace: root, base: directory ?? root, isolated: join(workspace.paths.directory, "mcp") };
  mkdirSync(directories.isolated, { recursive: true });
  const mcp = await connectMcp({
    configFile,
    directories,
    settings: settings.mcp ?? {},
    spawnInSandbox:
      settings.sandbox === false ? undefined : createSandboxSpawner(workspace, settings, { planSource, record }, defer),
    window,
    warn: (text) => void record({ type: "notice", level: "warning", layer: "tool", text }),
    signal,
  });
  defer(mcp.close);
  workspace.addSecrets(mcp.secrets);
  const editablePaths = editable.map((path) => resolve(root, path));
  return { tools: mcp.tools, protect: mcp.protectedPaths.filter((path) => !editablePaths.includes(path)) };
}

/**
 * Returns a function that starts an MCP server in a sandbox over the user's workspace, opened on first use. The
 * workspace is read-only there, because the server's writes would be taken for the user's own edits.
 */
function createSandboxSpawner(
  { paths, redact }: LockedWorkspace,
  settings: Settings,
  { planSource, record }: Pick<McpContext, "planSource" | "record">,
  defer: Defer,
): McpOptions["spawnInSandbox"] {
  let opening: Promise<[Sandbox, string[]]> | undefined;
  defer(() =>
    opening?.then(
      ([sandbox]) => sandbox.close(),
      () => {},
    ),
  );
  return async (name, { command, args, env, cwd }, network = settings.network) => {
    const options = sandboxOptions(paths, getRunPaths(join(paths.directory, "mcp-sandbox")), settings, redact);
    opening ??= listHiddenFiles(paths, planSource).then(async (hidden) => [await openSandbox(options), hidden]);
    const [sandbox, hidden] = await opening;
    const advice = network ? "" : ` For network access, set mcp.${name}.network to true in the user settings.`;
    const text = `The MCP server "${name}" loads code from the workspace, so it runs in the sandbox, read-only.${advice}`;
    record({ type: "notice", level: "info", layer: "tool", text });
    const changeDirectory = cwd === paths.workspace ? "" : `cd ${quote(cwd)} && `;
    const script = `${changeDirectory}exec ${[command, ...args].map(quote).join(" ")}`;
    return sandbox.spawn(script, { readOnly: ["."], hidden, grant: { network } }, env);
  };
}

/** Returns the `map` tool, if the workspace has a map. A worktree uses the map of its original workspace. */
export function createMapTools(
  { state }: Pick<VerificationContext, "state">,
  locator: Place,
  hidden: string[],
): Tool[] {
  const origin = resolveWorkspacePaths(locator);
  const tool = createMapTool({
    workspace: state.started?.workspace ?? origin.workspace,
    directory: origin.map,
    hidden,
  });
  return tool ? [tool] : [];
}

/** Returns the permission rules for unsandboxed commands. An unmatched command needs approval, except under `--no-sandbox`. */
export async function createCommandRules(
  { sandbox }: Pick<VerificationContext, "sandbox">,
  settings: Settings,
): Promise<((command: string) => Permission) | undefined> {
  if (sandbox.kind !== "none") return undefined;
  const { getCommandPermission: commandPermission } = await import("../sandbox/rules.ts");
  const rules = { allow: [], ask: [], deny: [], ...settings.commands };
  return (command) => commandPermission(command, rules, settings.sandbox === false ? "allow" : "ask");
}

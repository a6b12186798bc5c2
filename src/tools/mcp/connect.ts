import { createUsageError, getErrorMessage } from "../../core/errors.ts";
import type { Tool } from "../../core/tool.ts";
import type { PipedProcess } from "../../sandbox/sandbox.ts";
import { createRedactor } from "../../sandbox/secrets.ts";
import { readMcpConfig, type ServerTarget } from "./config.ts";
import type { LaunchDirectories, LaunchSpec } from "./launch.ts";
import { fitToolsToWindow } from "./on-demand.ts";
import { createRemoteTools } from "./remote-tools.ts";
import { McpServer, type ServerEndpoint } from "./server.ts";
import type { McpSettings } from "./settings.ts";
import { spawnOnHost } from "./stdio.ts";

export interface McpOptions {
  configFile: string;
  directories: LaunchDirectories;
  settings: McpSettings;
  /** Starts a server that loads workspace code. Undefined under `--no-sandbox`. */
  spawnInSandbox?(name: string, launch: LaunchSpec, network?: boolean): Promise<PipedProcess>;
  /** The model's context window in tokens. */
  window: number;
  warn(text: string): void;
  signal: AbortSignal;
}

export interface McpClient {
  tools: Tool[];
  /** Values from the configuration that must be redacted. */
  secrets: string[];
  /** Absolute paths of the files that determine what the servers execute. The model must not modify them. */
  protectedPaths: string[];
  close(): Promise<void>;
}

/** Starts every configured server. A server that fails to start is reported, and its tools are omitted. */
export async function connectMcp(options: McpOptions): Promise<McpClient> {
  const { configFile, settings, window, signal } = options;
  const { servers: targets, secrets, protectedPaths } = readMcpConfig(configFile, options.directories);
  // The caller cannot redact these secrets until this function returns.
  const redact = createRedactor(secrets);
  const warn = (text: string): void => options.warn(redact(text));
  const servers = [...targets].map(
    ([name, target]) => new McpServer(name, createEndpoint(name, target, options), warn),
  );
  const close = async (): Promise<void> => {
    await Promise.all(servers.map((server) => server.close()));
  };
  const loadTools = async (server: McpServer): Promise<[string, Tool[]]> => {
    const definitions = await server.listTools(signal).catch((error) => {
      signal.throwIfAborted();
      const advice = `Its tools are missing from this run; check its entry in ${configFile}.`;
      warn(`The MCP server "${server.name}" did not start (${getErrorMessage(error)}). ${advice}`);
    });
    return [server.name, definitions ? createRemoteTools(server, definitions, settings[server.name]) : []];
  };
  try {
    const tools = fitToolsToWindow(new Map(await Promise.all(servers.map(loadTools))), window);
    assertUniqueNames(tools, configFile);
    return { tools, secrets, protectedPaths, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function createEndpoint(name: string, target: ServerTarget, { settings, spawnInSandbox }: McpOptions): ServerEndpoint {
  if ("url" in target) return target;
  const { sandbox = true, network } = settings[name] ?? {};
  const isSandboxed = target.loadsWorkspaceCode && sandbox && spawnInSandbox;
  return { spawn: () => (isSandboxed ? spawnInSandbox(name, target, network) : spawnOnHost(target)) };
}

function assertUniqueNames(tools: Tool[], configFile: string): void {
  const names = tools.map(({ name }) => name).sort();
  const duplicate = names.find((name, index) => name === names[index + 1]);
  if (duplicate) {
    throw createUsageError(`Two servers in ${configFile} have a tool named ${duplicate}. Rename one of the servers.`);
  }
}

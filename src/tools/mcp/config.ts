// Reads an MCP configuration file in the formats of Claude, Cursor and VS Code.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, resolve } from "node:path";
import { parseEnv } from "node:util";
import { split } from "shlex";
import untildify from "untildify";
import * as z from "zod";
import { createUsageError, ignoreErrors } from "../../core/errors.ts";
import { expandVariables, mapStrings } from "../../core/text.ts";
import { decodeText, readBounded, readDocument } from "../../plan/document.ts";
import { extractSecrets } from "../../sandbox/secret-values.ts";
import {
  type LaunchDirectories,
  type LaunchSpec,
  listEntryPoints,
  resolveLaunch,
  type ServerCommand,
} from "./launch.ts";

export interface HttpTarget {
  url: URL;
  headers: Record<string, string>;
  /** Use the legacy HTTP+SSE transport. */
  sse: boolean;
}

export type ServerTarget = LaunchSpec | HttpTarget;

export interface McpConfig {
  servers: Map<string, ServerTarget>;
  secrets: string[];
  /** Absolute paths of the files that determine what the servers execute: this file, `envFile`s and entry points. */
  protectedPaths: string[];
}

const scalarSchema = z.union([z.string(), z.number(), z.boolean()]).transform(String);

/** Unknown keys are ignored, because other clients store their own in the same file. */
const entrySchema = z
  .object({
    type: z.string().optional(),
    command: z.string().trim().min(1, "is empty. Give the program that starts the server.").optional(),
    args: z.array(scalarSchema).default([]),
    env: z.record(z.string(), scalarSchema.nullable()).default({}),
    envFile: z.string().optional(),
    cwd: z.string().optional(),
    url: z.string().trim().optional(),
    headers: z.record(z.string(), scalarSchema).default({}),
    disabled: z.boolean().optional(),
    enabled: z.boolean().optional(),
  })
  .transform(({ enabled, disabled, ...entry }) => ({ ...entry, disabled: disabled || enabled === false }))
  .refine(({ command, url, disabled }) => disabled || (command === undefined) !== (url === undefined), {
    message: 'a server needs either "command" or "url".',
  });

const serversSchema = z.record(z.string(), entrySchema).optional();
const inputSchema = z.object({ id: z.string(), default: scalarSchema.optional(), password: z.boolean().optional() });
const fileSchema = z
  .object({ mcpServers: serversSchema, servers: serversSchema, inputs: z.array(inputSchema).default([]) })
  .refine(({ mcpServers, servers }) => mcpServers ?? servers, {
    message: 'the file needs a top-level "mcpServers" or "servers" object.',
  });

type ServerEntry = z.output<typeof entrySchema>;
type Input = z.output<typeof inputSchema>;

const AUTH_SCHEME = /^(Bearer|Basic|Token) +/i;

export function readMcpConfig(file: string, directories: LaunchDirectories): McpConfig {
  const { mcpServers, servers, inputs } = readDocument(file, fileSchema, "MCP configuration");
  const { base } = directories;
  const config: McpConfig = { servers: new Map(), secrets: [], protectedPaths: [resolve(file)] };
  for (const [name, rawEntry] of Object.entries({ ...servers, ...mcpServers })) {
    if (rawEntry.disabled) continue;
    const scope = { label: `${file}: the server "${name}"`, base, inputs, secrets: config.secrets };
    const entry = mapStrings(rawEntry, (text) =>
      text.replace(/\$\{([^}]*)\}/g, (_match, key) => resolveVariable(key, scope)),
    );
    if (entry.command === undefined) {
      const target = parseHttpTarget(entry, `${scope.label} has the url "${rawEntry.url?.replace(/\/\/.*@/, "//")}"`);
      config.servers.set(name, target);
      config.secrets.push(...listSecrets([...Object.entries(target.headers), ...target.url.searchParams]));
      continue;
    }
    const envFile = entry.envFile && resolve(base, untildify(entry.envFile));
    const server = parseCommand(entry.command, entry, base, envFile);
    config.servers.set(name, resolveLaunch(server, directories));
    config.secrets.push(...listSecrets([...Object.entries(server.env), ...server.args.flatMap(parseNamedValues)]));
    config.protectedPaths.push(...(envFile ? [envFile] : []), ...listEntryPoints(server, base));
  }
  return { ...config, secrets: [...new Set(config.secrets)] };
}

interface VariableScope {
  /** Names the server in error messages. */
  label: string;
  base: string;
  inputs: Input[];
  /** Receives each resolved value that must be redacted. */
  secrets: string[];
}

/** Returns the value of `${key}`: an editor variable, a VS Code input or an environment variable. */
function resolveVariable(key: string, { label, base, inputs, secrets }: VariableScope): string {
  const editorVariables = new Map([
    ["workspaceFolder", base],
    ["workspaceRoot", base],
    ["workspaceFolderBasename", basename(base)],
    ["userHome", homedir()],
    ["pathSeparator", "/"],
    ["/", "/"],
  ]);
  const editorValue = editorVariables.get(key);
  if (editorValue !== undefined) return editorValue;

  if (key.startsWith("input:")) {
    const id = key.slice("input:".length);
    const input = inputs.find((candidate) => candidate.id === id);
    const variable = `PAWL_INPUT_${id.replace(/\W/g, "_").toUpperCase()}`;
    const value = process.env[variable] ?? input?.default;
    if (value === undefined)
      throw createUsageError(`${label} needs \${${key}}. Set the environment variable ${variable}.`);
    secrets.push(...listSecrets([[input?.password ? "password" : id, value]]));
    return value;
  }

  if (/^(config|command|workspaceFolder):/.test(key)) {
    throw createUsageError(`${label} uses \${${key}}, which only an editor can resolve. Replace it with its value.`);
  }
  const variable = /^(?:env:)?(\w+)(?::-.*)?$/s.exec(key)?.[1];
  // Other forms, such as a shell's ${name%.txt}, are meant for the server's command.
  if (!variable) return `\${${key}}`;
  secrets.push(...listSecrets([[variable, process.env[variable] ?? ""]]));
  return expandVariables(`\${${key}}`, process.env, () => {
    throw createUsageError(`${label} needs the variable ${variable}. Set it, and run again.`);
  });
}

function parseCommand(commandLine: string, entry: ServerEntry, base: string, envFile?: string): ServerCommand {
  const cwd = entry.cwd && untildify(entry.cwd);
  // Cursor accepts a whole command line in "command".
  const isProgramPath = !commandLine.includes(" ") || existsSync(resolve(base, cwd ?? "", untildify(commandLine)));
  const [command = commandLine, ...args] = isProgramPath ? [] : (ignoreErrors(() => split(commandLine)) ?? []);
  const fileEnv = envFile ? parseEnv(decodeText(readBounded(envFile, "envFile"), envFile)) : {};
  // VS Code unsets a variable whose value is null.
  const variables = Object.entries({ ...fileEnv, ...entry.env });
  const env = Object.fromEntries(variables.filter((pair): pair is [string, string] => typeof pair[1] === "string"));
  return { command: untildify(command), args: [...args, ...entry.args], env, cwd };
}

function parseHttpTarget({ url = "", headers, type }: ServerEntry, label: string): HttpTarget {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw createUsageError(`${label}. Write it like https://example.com/mcp.`);
  }
  const parsed = new URL(url);
  if (parsed.username || parsed.password) {
    throw createUsageError(`${label} with credentials in it. Send them in an Authorization header instead.`);
  }
  return { url: parsed, headers, sse: type?.toLowerCase() === "sse" };
}

const listSecrets = (namedValues: [string, string][]): string[] =>
  namedValues.flatMap(([name, value]) => extractSecrets(name.replaceAll("-", "_"), value.replace(AUTH_SCHEME, "")));

/** Reads `argument` as the value of the preceding flag, and as `NAME=value` or `Header: value` if it has that form. */
function parseNamedValues(argument: string, index: number, args: string[]): [string, string][] {
  const previous = args[index - 1] ?? "";
  const flag = /^--[\w-]+$/.test(previous) && !argument.startsWith("-") ? previous : "";
  const [, name = "", value = ""] = /^([\w-]+)[=:] *(.*)$/s.exec(argument) ?? [];
  return [
    [flag, argument],
    [name, value],
  ];
}

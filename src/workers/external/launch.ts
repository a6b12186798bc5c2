import { isAbsolute, join } from "node:path";
import picomatch from "picomatch";
import untildify from "untildify";
import { expandVariables } from "../../core/text.ts";
import type { Access, PipedProcess, Sandbox } from "../../sandbox/sandbox.ts";
import type { Agent } from "./agent.ts";

/** Starts the agent under the item's file protection, with the network, its settings directories and its API keys. */
export function launchAgent(agent: Agent, sandbox: Sandbox, access: Access): Promise<PipedProcess> {
  const isSandboxed = sandbox.kind !== "none";
  const flags = isSandboxed ? agent.sandboxedFlags : agent.unconfinedFlags;
  const privateDirectories = (agent.folders ?? []).map(expandPath);
  const resolvePaths = (names: string[] = []): string[] =>
    names
      .map(expandPath)
      .flatMap((name) => (isAbsolute(name) ? name : privateDirectories.map((directory) => join(directory, name))));
  const readable = resolvePaths(agent.readOnly);
  const isGranted = picomatch(agent.env ?? []);
  const env = Object.keys(process.env).filter((name) => isGranted(name));
  const grant = { network: true, privateDirectories, readable, writable: resolvePaths(agent.writable), env };
  return sandbox.spawn(
    flags ? `${agent.command} ${flags}` : agent.command,
    { ...access, readOnly: [...access.readOnly, ...readable], grant },
    isSandboxed ? agent.set : {},
  );
}

const expandPath = (path: string): string => untildify(expandVariables(path, process.env, () => "/nonexistent"));

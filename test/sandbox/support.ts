import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openSandbox } from "../../src/sandbox/open.ts";
import { createRedactor } from "../../src/sandbox/secrets.ts";
import { Fixture } from "../support/fixture.ts";

export const SECRET = "correct-horse-battery-staple";
export const UNRESTRICTED = { readOnly: [], hidden: [] };
export const isInstalled = (program) => spawnSync("sh", ["-c", `command -v ${program}`]).status === 0;

export const createSandboxOptions = (fixture, overrides = {}) => ({
  workspace: fixture.dir,
  isolate: true,
  network: false,
  writable: [],
  readable: [],
  env: [],
  secret: [join(fixture.root, "state")],
  spillDirectory: join(fixture.root, "state/spill"),
  redact: createRedactor([SECRET]),
  ...overrides,
});

export async function openTestSandbox(overrides = {}, fixture = new Fixture()) {
  const sandbox = await openSandbox(createSandboxOptions(fixture, overrides));
  onTestFinished(() => sandbox.close());
  /** Returns a function that runs commands in one new shell. */
  const shell = (access = {}) => {
    const opened = sandbox.shell({ ...UNRESTRICTED, ...access });
    return (command, options = {}) => opened.run(command, { timeoutMs: 60_000, ...options });
  };
  return { fixture, sandbox, shell };
}

/** Returns a sleep command with a unique duration, and a function that counts its running processes. */
export function createSleepProbe() {
  const seconds = `300.${Math.floor(Math.random() * 1e9)}`;
  const isProbe = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { command: `sleep ${seconds}`, count: () => readdirSync("/proc").filter(isProbe).length };
}

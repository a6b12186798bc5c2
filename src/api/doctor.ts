import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { accessSync, constants, mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { getErrorMessage } from "../core/errors.ts";
import type { Model, Usage } from "../core/model.ts";
import { truncateToLine } from "../core/text.ts";
import { openSandbox } from "../sandbox/open.ts";
import { getDefaultHome } from "../state/home.ts";
import { WorkerHistory } from "../workers/selection.ts";
import { type Defer, withCleanup } from "./cleanup.ts";
import { openModel } from "./models.ts";
import { resolveSettings, type WorkOptions } from "./options.ts";
import { createScratchDirectory } from "./scratch-directory.ts";

export interface Finding {
  subject: string;
  ok: boolean;
  /** The result and, for a failure, the suggested fix. */
  text: string;
}

const MIN_WINDOW = 4096;
const MIN_GIT_VERSION = { major: 2, minor: 31 };
const MAX_TOOL_CALL_ATTEMPTS = 4;
/** Above this output speed, speculation is not worth a restart of the server. */
const SLOW_TOKENS_PER_SECOND = 30;
const SPECULATION_FLAGS = "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 7";

/** Tests each dependency of a run and reports each finding as it arrives. Returns whether all passed. */
export function diagnose(
  options: WorkOptions & { signal: AbortSignal },
  report: (finding: Finding) => void,
): Promise<boolean> {
  return withCleanup(async (defer) => {
    let healthy = true;
    async function runTest(subject: string, test: () => Promise<string> | string): Promise<void> {
      try {
        report({ subject, ok: true, text: await test() });
      } catch (error) {
        options.signal.throwIfAborted();
        healthy = false;
        report({ subject, ok: false, text: getErrorMessage(error) });
      }
    }

    const settings = resolveSettings(options);
    await runTest("git", checkGitVersion);
    await runTest("state", () => checkWritableDirectory(options.home ?? getDefaultHome()));
    await runTest("sandbox", () => trySandbox(defer));
    const connecting = openModel(options.model, settings, { signal: options.signal }, defer);
    await runTest("server", async () => describeServer(await connecting));
    const model = await connecting.catch(() => undefined);
    if (!model) return false;
    await runTest("model", () => model.info.name);
    await runTest("window", () => checkWindow(model));
    await runTest("tool calls", () => tryToolCall(model, options.signal));
    await runTest("worker", () => describeWorker(model, options.home ?? getDefaultHome()));
    await runTest("speed", () => measureSpeed(model, options.signal));
    return healthy;
  });
}

async function checkGitVersion(): Promise<string> {
  const { major, minor } = MIN_GIT_VERSION;
  const version = await promisify(execFile)("git", ["--version"]).then(
    ({ stdout }) => stdout.trim(),
    () => "No git was found",
  );
  const [, actualMajor = 0, actualMinor = 0] = /(\d+)\.(\d+)/.exec(version)?.map(Number) ?? [];
  if (actualMajor > major || (actualMajor === major && actualMinor >= minor)) return version;
  throw new Error(`${version}. Commits need git ${major}.${minor} or later: sudo apt-get install git`);
}

function checkWritableDirectory(directory: string): string {
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    accessSync(directory, constants.W_OK);
    return directory;
  } catch (error) {
    throw new Error(`${getErrorMessage(error)}. Set PAWL_HOME to a directory that you can write.`);
  }
}

async function trySandbox(defer: Defer): Promise<string> {
  const workspace = createScratchDirectory("doctor", defer);
  const grants = { network: false, writable: [], readable: [], env: [], secret: [] };
  const sandbox = await openSandbox({
    ...grants,
    workspace,
    isolate: true,
    spillDirectory: join(workspace, "spill"),
    redact: String,
  });
  defer(() => sandbox.close());
  const { exitCode, output } = await sandbox
    .shell({ readOnly: [], hidden: [], discardWrites: true })
    .run("touch probe", { timeoutMs: 30_000 });
  if (exitCode !== 0)
    throw new Error(
      `A command failed in ${sandbox.kind}: ${truncateToLine(output, 300)}. Update it, or use --no-sandbox.`,
    );
  return sandbox.kind;
}

const describeServer = ({ info }: Model): string =>
  info.baseUrl ? `${info.provider} at ${info.baseUrl}` : info.provider;

function checkWindow({ info: { window } }: Model): string {
  if (window >= MIN_WINDOW) return `${window} tokens`;
  throw new Error(
    `${window} tokens is too few; Pawl needs ${MIN_WINDOW}. Start llama-server with -c 8192, or give Ollama --context-window 8192.`,
  );
}

/** Tries several times, because the model client changes protocol after repeated failures. */
async function tryToolCall(model: Model, signal: AbortSignal): Promise<string> {
  const parameters = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
  const request = {
    system: "You act by calling tools.",
    messages: [{ role: "user" as const, text: "Read the file notes.txt." }],
    tools: [{ name: "read", description: "Read a file.", parameters }],
    maxOutputTokens: 300,
  };
  for (let attempt = 0; attempt < MAX_TOOL_CALL_ATTEMPTS; attempt += 1) {
    const { message } = await model.complete(request, signal);
    if (message.calls.some(({ name }) => name === "read")) return `work (${model.info.settings?.protocol ?? "native"})`;
  }
  throw new Error(
    'The model made no tool call. Choose one that was trained for tools, or set "protocol: constrained" in its profile.',
  );
}

function describeWorker({ info }: Model, home: string): string {
  const size = info.parameterCount ? `${(info.parameterCount / 1e9).toFixed(1)}B parameters` : "unknown size";
  return `${new WorkerHistory(home).selectWorker(info) === "direct" ? "direct generation" : "tool loop"} first (${size})`;
}

/** Times a one-token reply to an uncached prompt, then a longer reply to the same prompt. */
async function measureSpeed(model: Model, signal: AbortSignal): Promise<string> {
  const functions = Array.from({ length: 12 }, (_, index) => `def scale_${index}(value):\n    return value * ${index}`);
  const text = `${randomUUID()}\n${functions.join("\n")}\nExplain this code in detail.`;
  const timeRequest = async (maxOutputTokens: number): Promise<Usage & { seconds: number }> => {
    const startTime = performance.now();
    const request = { system: "", messages: [{ role: "user" as const, text }], tools: [], maxOutputTokens };
    const { usage } = await model.complete(request, signal);
    return { ...usage, seconds: (performance.now() - startTime) / 1000 };
  };
  const short = await timeRequest(1);
  const long = await timeRequest(48);
  const prefillRate = (short.input - short.cached) / short.seconds;
  // Without a prompt cache, the second request repeats the prefill of the first.
  const outputSeconds = long.cached > 0 || long.seconds <= short.seconds ? long.seconds : long.seconds - short.seconds;
  const outputRate = long.output / outputSeconds;
  const speed = `${prefillRate.toFixed(1)} tokens/s prefill, ${outputRate.toFixed(1)} tokens/s output`;
  if (model.info.provider !== "llama-server" || outputRate >= SLOW_TOKENS_PER_SECOND) return speed;
  return `${speed}. N-gram speculation speeds up replies that copy code; if it is off, start llama-server with ${SPECULATION_FLAGS}`;
}

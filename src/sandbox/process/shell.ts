import { createQueue } from "../../core/queue.ts";
import type { SandboxInstance } from "../backend.ts";
import type { CommandOptions, CommandResult, SandboxOptions, Shell } from "../sandbox.ts";
import type { Scratch } from "../scratch.ts";
import { BoundedOutput } from "./bounded-output.ts";
import { watchMemory } from "./memory-limit.ts";
import type { SpawnOptions } from "./process-tree.ts";
import { type Sink, Supervisor } from "./supervisor.ts";

const DEFAULT_MAX_CHARS = 64_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
const INTERRUPT = { intervalMs: 50, maxAttempts: 40 };
/** Delays a shell's start until the model request has been sent, so that the two overlap. */
const WARM_UP_MS = 100;
const NOT_RUN = 126;
const KILLED = 137;

type ExitStatus = Pick<CommandResult, "ending" | "exitCode">;

interface ShellOptions extends SpawnOptions {
  scratch: Scratch;
  maxMemoryBytes: number;
  redact: SandboxOptions["redact"];
  spillDirectory: string | undefined;
  onClose(): void;
}

/** Keeps a supervisor running in a sandbox instance, and restarts it if it died or its confinement is stale. */
export class SandboxShell implements Shell {
  #current: { supervisor: Supervisor; fingerprint: string } | undefined;
  readonly #queue = createQueue();
  #closing: Promise<void> | undefined;

  constructor(
    private readonly instance: SandboxInstance,
    private readonly shellOptions: ShellOptions,
  ) {
    const warmUp = async (): Promise<unknown> =>
      this.#closing || this.#current ? undefined : this.#ensureSupervisor();
    // An error here recurs, and is reported, with the first command.
    setTimeout(() => this.#queue(warmUp).catch(() => {}), WARM_UP_MS).unref();
  }

  async run(command: string, options: CommandOptions): Promise<CommandResult> {
    const started = performance.now();
    const maxChars = options.maxChars ?? DEFAULT_MAX_CHARS;
    const capture = BoundedOutput.forOutput(maxChars);
    const ending = await this.stream(command, options, (bytes) => capture.add(bytes));
    const output = capture.getResult(maxChars, this.shellOptions.redact, this.shellOptions.spillDirectory);
    return { ...ending, ...output, ms: Math.round(performance.now() - started) };
  }

  stream(command: string, options: CommandOptions, sink: Sink): Promise<ExitStatus> {
    return this.#queue(() => this.#execute(command, options, sink));
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  async #shutDown(): Promise<void> {
    await this.#current?.supervisor.tree.kill();
    await this.#queue(async () => this.#current?.supervisor.tree.kill());
    await this.instance.close();
    this.shellOptions.onClose();
  }

  async #ensureSupervisor(): Promise<Supervisor> {
    const fingerprint = this.instance.getFingerprint();
    if (this.#current?.supervisor.alive && this.#current.fingerprint === fingerprint) return this.#current.supervisor;
    await this.#current?.supervisor.tree.kill();
    const supervisor = await Supervisor.start(
      await this.instance.launch(),
      this.shellOptions,
      this.shellOptions.scratch,
    );
    this.#current = { supervisor, fingerprint };
    return supervisor;
  }

  async #execute(command: string, options: CommandOptions, sink: Sink): Promise<ExitStatus> {
    if (command.includes("\0")) {
      sink(Buffer.from("The command was not run: it contains a NUL byte. To print one, use printf '\\0'.\n"));
      return { ending: "exited", exitCode: NOT_RUN };
    }
    const supervisor = this.#closing ? undefined : await this.#ensureSupervisor();
    const wrapped = (await this.instance.wrap?.(command)) ?? command;
    if (!supervisor || this.#closing || options.signal?.aborted) return { ending: "aborted", exitCode: NOT_RUN };
    this.instance.onCommand?.();
    const { maxMemoryBytes } = this.shellOptions;
    const stopMonitor = monitorCommand(supervisor, options, maxMemoryBytes);
    const exitCode = await supervisor.run(wrapped, options.env ?? {}, sink);
    const ending = stopMonitor() ?? (this.#closing ? "aborted" : "exited");
    if (ending !== "memory") return { ending, exitCode: ending === "exited" ? exitCode : exitCode || NOT_RUN };
    const limit = `${Math.round(maxMemoryBytes / 2 ** 20)} MiB`;
    sink(
      Buffer.from(
        `\n[Killed: the command exceeded the memory limit of ${limit}. The user can raise it with --max-memory.]\n`,
      ),
    );
    return { ending: "exited", exitCode: KILLED };
  }
}

type KillReason = "timeout" | "aborted" | "memory";

/**
 * Kills the running command at its timeout, on its signal, or when it exceeds `maxMemoryBytes`. Returns the function
 * that stops the monitoring and reports why the command was killed, if it was.
 */
function monitorCommand(
  { tree }: Supervisor,
  options: CommandOptions,
  maxMemoryBytes: number,
): () => KillReason | undefined {
  let killReason: KillReason | undefined;
  let timer: NodeJS.Timeout | undefined;
  const kill = (reason: KillReason, attemptCount = 0): void => {
    killReason ??= reason;
    clearTimeout(timer);
    if (attemptCount === INTERRUPT.maxAttempts) return void tree.kill();
    // An interrupt that arrives before the supervisor waits for the command is lost, so it is repeated.
    tree.interrupt();
    timer = setTimeout(kill, INTERRUPT.intervalMs, reason, attemptCount + 1);
  };
  const abort = (): void => kill("aborted");
  if (options.timeoutMs <= MAX_TIMER_MS) timer = setTimeout(kill, options.timeoutMs, "timeout");
  options.signal?.addEventListener("abort", abort);
  const stopMemoryWatch = watchMemory(tree.leader ?? 0, maxMemoryBytes, () => killReason ?? kill("memory"));
  return () => {
    clearTimeout(timer);
    stopMemoryWatch();
    options.signal?.removeEventListener("abort", abort);
    return killReason;
  };
}

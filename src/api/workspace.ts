import { resolve } from "node:path";
import untildify from "untildify";
import { getCheckpointKind } from "../core/checkpoint.ts";
import type { Event, EventOf } from "../core/events.ts";
import { closeCrashedSessions } from "../runner/crash.ts";
import type { PlanSource } from "../runner/plan-source.ts";
import type { CopyContext, RunLog, VerificationContext } from "../runner/run.ts";
import { saveCheckpoint, WorkspaceTracker } from "../runner/tree.ts";
import { openSandbox, SandboxUnavailable } from "../sandbox/open.ts";
import type { Sandbox, SandboxOptions } from "../sandbox/sandbox.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import { isLogDamaged } from "../state/log.ts";
import type { RunPaths, WorkspacePaths } from "../state/paths.ts";
import { lockWorkspace } from "../state/workspace-registry.ts";
import type { Protection } from "../verify/protection.ts";
import { DifferentialVerifier } from "../verify/verifier.ts";
import { CopyPool, type CopySettings } from "../workspace/copy-pool.ts";
import type { WorkingCopy } from "../workspace/working-copy.ts";
import type { Defer } from "./cleanup.ts";
import type { WorkOptions } from "./options.ts";
import { listWorkspaceRuns } from "./records/runs.ts";
import { openRunLog } from "./run-log.ts";
import { SecretWatch } from "./secret-watch.ts";
import { getConfigDirectory, type Settings } from "./settings.ts";
import { openWorkspaceSnapshots } from "./snapshots.ts";

type RunStart = Pick<EventOf<"run.started">, "source" | "snapshot" | "baseCommit"> & { workspace?: string };

/** A workspace whose lock this process owns. Everything that it opens is closed through `defer`. */
export class LockedWorkspace {
  readonly copies: CopyPool;
  readonly #secrets: SecretWatch;

  private constructor(
    readonly paths: WorkspacePaths,
    readonly snapshots: Snapshots,
    private readonly defer: Defer,
  ) {
    this.#secrets = new SecretWatch(paths.workspace);
    this.copies = new CopyPool(paths.copies, paths.workspace, snapshots);
    defer(() => this.copies.close());
  }

  static async open(paths: WorkspacePaths, defer: Defer): Promise<LockedWorkspace> {
    defer(lockWorkspace(paths));
    return new LockedWorkspace(paths, await openWorkspaceSnapshots(paths), defer);
  }

  readonly redact = (text: string): string => this.#secrets.redact(text);

  readonly secrets = (): string[] => this.#secrets.values();

  addSecrets(secrets: string[]): void {
    this.#secrets.add(secrets);
  }

  runLog(run: RunPaths, onEvent?: (event: Event) => void): RunLog {
    const runLog = openRunLog(run, this.redact, (event) => {
      this.#secrets.onEvent(event);
      onEvent?.(event);
    });
    this.defer(() => runLog.store.close());
    return runLog;
  }

  /** Opens the log of `run` to work on it. If the run is new, records that it starts from `start`. */
  startRun(run: RunPaths, start: RunStart, onEvent?: (event: Event) => void): RunLog {
    const runLog = this.runLog(run, onEvent);
    const { state, record } = runLog;
    if (!state.started) record({ type: "run.started", run: run.id, workspace: this.paths.workspace, ...start });
    // A run that `pawl init` created starts from the current files.
    if (!state.checkpoints.some((checkpoint) => getCheckpointKind(checkpoint) === "start"))
      saveCheckpoint(runLog, "start", "start", start.snapshot);
    return runLog;
  }

  tree(planSource: PlanSource, editable: string[], protect: string[] = []): WorkspaceTracker {
    return new WorkspaceTracker({
      workspace: this.paths.workspace,
      snapshots: this.snapshots,
      planSource,
      editable,
      protect,
    });
  }

  /** Opens a sandbox on the user's directory itself. No model may act in it during a run. */
  async sandbox(run: RunPaths, settings: Settings, isUserPresent: boolean): Promise<Sandbox> {
    const sandbox = await this.getCopySettings(run, settings, { isUserPresent }).openSandbox(this.paths);
    this.defer(() => sandbox.close());
    return sandbox;
  }

  /** If no sandbox is available and the user is present, falls back to none; the user then approves each command. */
  getCopySettings(
    run: RunPaths,
    settings: Settings,
    { isUserPresent, checks = {} }: { isUserPresent: boolean } & Pick<WorkOptions, "checks">,
  ): CopySettings {
    const defaults = sandboxOptions(this.paths, run, settings, this.redact);
    return {
      isolate: defaults.isolate,
      allowOverlays: Object.keys(checks).length === 0,
      openSandbox({ workspace, origin }) {
        const options = { ...defaults, workspace, origin };
        return openSandbox(options).catch((error: unknown) => {
          if (error instanceof SandboxUnavailable && isUserPresent) return openSandbox({ ...options, isolate: false });
          throw error;
        });
      },
    };
  }

  /** Creates the services that are bound to `workingCopy`. */
  bindCopy(
    context: RunLog & Pick<VerificationContext, "tree" | "signal">,
    workingCopy: WorkingCopy,
    functions: WorkOptions["checks"] = {},
  ): CopyContext {
    const getProtection = (): Protection => context.tree.protection;
    const verifier = new DifferentialVerifier({ ...context, workingCopy, functions, getProtection });
    return { workingCopy, sandbox: workingCopy.sandbox, verifier };
  }

  createVerificationContext(
    runLog: RunLog,
    workingCopy: WorkingCopy,
    planSource: PlanSource,
    options: { editable: string[]; protect?: string[]; signal: AbortSignal } & Pick<WorkOptions, "checks">,
  ): VerificationContext {
    const { sandbox } = workingCopy;
    const context = {
      ...runLog,
      tree: this.tree(planSource, options.editable, options.protect),
      signal: options.signal,
    };
    return {
      ...context,
      ...this.bindCopy(context, workingCopy, options.checks),
      openUserSandbox: async () => {
        const opened = await openSandbox({ ...sandbox.options, workspace: this.paths.workspace, origin: undefined });
        this.defer(() => opened.close());
        return opened;
      },
    };
  }

  /** Recovers the most recent run, unless it is `run`, whose caller recovers it. */
  async recoverUnless(run?: RunPaths): Promise<void> {
    const previous = listWorkspaceRuns(this.paths).at(-1)?.run;
    if (previous && previous.id !== run?.id && !isLogDamaged(previous.ledger))
      await this.recover(this.runLog(previous));
  }

  /** Records what a killed process left in its working copies, before they are reused. */
  async recover(runLog: RunLog): Promise<void> {
    const tree = { directory: this.paths.workspace, snapshots: this.snapshots };
    await closeCrashedSessions({ ...runLog, tree }, this.copies);
  }
}

export function sandboxOptions(
  { workspace, home }: WorkspacePaths,
  run: RunPaths,
  settings: Settings,
  redact: SandboxOptions["redact"],
): SandboxOptions {
  const directories = (paths: string[] = []): string[] => paths.map((path) => resolve(workspace, untildify(path)));
  return {
    workspace,
    isolate: settings.sandbox ?? true,
    network: settings.network ?? false,
    ports: settings.allowPort,
    maxMemoryBytes: settings.maxMemory,
    writable: directories(settings.writable),
    readable: directories(settings.readable),
    env: settings.env ?? [],
    secret: [home, getConfigDirectory(), ...directories(settings.unreadable)],
    spillDirectory: run.spill,
    redact,
  };
}

import { randomBytes } from "node:crypto";
import { lstatSync } from "node:fs";
import { ignoreErrors } from "../core/errors.ts";
import type { CheckResult, Evidence, TestCounts } from "../core/evidence.ts";
import { computeHash } from "../core/hash.ts";
import { memoizeByIdentity } from "../core/memo.ts";
import { isWithin } from "../core/paths.ts";
import type { Check } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { VERSION } from "../core/version.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import {
  CheckExecutor,
  type ExecutionRequest,
  type ExecutionResult,
  type ExecutorOptions,
} from "./execution/check-executor.ts";
import { listCheckInputs } from "./execution/read-only-checks.ts";
import { validateTestCounts } from "./execution/test-counts.ts";
import { inspectPackages, type PackageIntegrityReport } from "./packages.ts";
import type { Protection } from "./protection.ts";

/** The number of consecutive passes that a check needs after it has failed. */
const CONFIRMATION_RUNS = 3;
const MAX_CACHE_ENTRIES = 25_000;

/** The checks of one item, or the guards. They run in order and see each other's writes; other groups do not. */
export interface CheckGroup {
  item?: string;
  checks: Check[];
  /** For each check, its test counts before the work. No fewer tests may run now. */
  testsBefore?: (TestCounts | undefined)[];
  /** The group failed on earlier work, so a pass must be repeated before it counts. */
  confirm?: boolean;
}

export interface RunOptions {
  protection: Protection;
  signal: AbortSignal;
  /** The run is expected to fail, and exposes flakiness only if it is really repeated, so it bypasses the cache. */
  isControl?: boolean;
  /** Lowers each check's timeout, and disables repetition. A result that timed out is then not cached. */
  maxTimeoutMs?: number;
}

export interface CheckRunnerOptions extends ExecutorOptions {
  /** Returns a value that changes whenever something outside snapshots may have, such as after a command. */
  getEnvironmentKey?(): unknown;
}

interface CacheEntry {
  /** Absent if the results depend only on the input files. */
  environmentKey?: string;
  results: ExecutionResult[];
  runCount: number;
  /** The checks failed on these inputs in some environment, so a later pass may be luck. */
  hasFailed: boolean;
}

const hashChecks = memoizeByIdentity((checks: Check[]): string => computeHash(checks));

/** Identifies what the sandbox lets checks reach. */
export function hashGrants({ kind, options }: Sandbox): string {
  return computeHash({ ...options, kind, workspace: undefined, origin: undefined, spillDirectory: undefined });
}

export const hasPassed = ({ outcome }: Pick<CheckResult, "outcome">): boolean => outcome === "passed";

/** Runs groups of checks on snapshots. Results are cached by checks, inputs and environment. */
export class CheckRunner {
  readonly #executor: CheckExecutor;
  readonly #cache = new Map<string, CacheEntry>();

  constructor(private readonly options: CheckRunnerOptions) {
    this.#executor = new CheckExecutor(options);
  }

  async runChecks(snapshot: SnapshotId, groups: CheckGroup[], options: RunOptions): Promise<Evidence> {
    const { workingCopy, getEnvironmentKey } = this.options;
    const { protection, signal, isControl, maxTimeoutMs } = options;
    const excludedChanges = await workingCopy.listExcludedChanges();
    const environmentKey = computeHash([await getEnvironmentKey?.(), excludedChanges]);
    let packages: PackageIntegrityReport | undefined;
    const results: CheckResult[] = [];
    for (const group of groups.filter(({ checks }) => checks.length > 0)) {
      signal.throwIfAborted();
      const request: ExecutionRequest = {
        snapshot,
        protection,
        signal,
        maxTimeoutMs,
        counts: isControl ? "if-passed" : "always",
        expectsCounts: (index) => group.testsBefore?.[index] !== undefined,
        inspectPackages: () => (packages ??= inspectPackages(workingCopy, protection, excludedChanges)),
      };
      results.push(...(await this.#runGroup(group, request, options, environmentKey)));
    }
    return {
      id: randomBytes(8).toString("hex"),
      snapshot,
      passed: results.every(hasPassed),
      results,
      checkers: protection.hash,
      environment: {
        pawl: VERSION,
        node: process.version,
        platform: `${process.platform}-${process.arch}`,
        sandbox: workingCopy.sandbox.kind,
        grants: hashGrants(workingCopy.sandbox),
      },
    };
  }

  async #runGroup(
    group: CheckGroup,
    request: ExecutionRequest,
    options: RunOptions,
    environmentKey: string,
  ): Promise<CheckResult[]> {
    const { isControl, maxTimeoutMs } = options;
    const fingerprints = this.#fingerprintInputs(group.checks, request);
    const key = `${hashChecks(group.checks)} ${request.protection.access.hidden} ${fingerprints ?? request.snapshot}`;
    const previous = isControl && !fingerprints ? undefined : this.#cache.get(key);
    // A flaky result stands in every environment, or a check could be retried until it passes.
    const isValid =
      previous &&
      ((previous.environmentKey ?? environmentKey) === environmentKey ||
        previous.results.some(({ outcome }) => outcome === "flaky"));
    const execute = (count?: number): Promise<ExecutionResult[]> =>
      this.#executor.execute(group.checks.slice(0, count), request);
    const entry: CacheEntry = isValid
      ? previous
      : {
          environmentKey: fingerprints ? undefined : environmentKey,
          results: await execute(),
          runCount: 1,
          hasFailed: !!previous?.hasFailed,
        };

    // A metric has its own test for noise.
    const isMetric = group.checks.some((check) => "run" in check && check.metric);
    const minRuns = !fingerprints && !isMetric && (group.confirm || entry.hasFailed) ? CONFIRMATION_RUNS : 1;
    while (!maxTimeoutMs && applyTestCounts(group, entry.results).every(hasPassed)) {
      const count = group.checks.findLastIndex(({ repeat = 1 }) => Math.max(minRuns, repeat) > entry.runCount) + 1;
      if (count === 0) break;
      entry.runCount += 1;
      for (const [index, result] of applyTestCounts(group, await execute(count)).entries()) {
        const reason = `it passed, then failed on run ${entry.runCount} on the same files (${result.reason})`;
        if (!hasPassed(result)) entry.results[index] = { ...result, outcome: "flaky", reason };
      }
    }
    entry.hasFailed ||= !entry.results.every(hasPassed);
    const timedOutEarly = maxTimeoutMs && entry.results.some(({ outcome }) => outcome === "timeout");
    if (!isControl && !timedOutEarly) this.#store(key, entry);
    return applyTestCounts(group, entry.results);
  }

  #store(key: string, entry: CacheEntry): void {
    this.#cache.delete(key);
    this.#cache.set(key, entry);
    const [leastRecent] = this.#cache.keys();
    if (leastRecent && this.#cache.size > MAX_CACHE_ENTRIES) this.#cache.delete(leastRecent);
  }

  /** Returns the fingerprints of the files that `checks` read, or undefined if a snapshot does not determine the result. */
  #fingerprintInputs(checks: Check[], { snapshot, protection }: ExecutionRequest): string | undefined {
    const { tree } = protection;
    const { workingCopy } = this.options;
    const { folders, tooLarge, unreadable } = workingCopy.snapshots.getExcludedPaths();
    const excluded = [...folders, ...tooLarge, ...unreadable, ".git"];
    const fingerprints: string[] = [];
    for (const check of checks) {
      const inputs = listCheckInputs(tree, check, protection.getDependencies(check));
      if (!inputs) return undefined;
      for (const path of inputs) {
        const fingerprint = tree.snapshots.getFingerprint(snapshot, path);
        const isExcluded = excluded.some((other) => isWithin(other, path) || isWithin(path, other));
        // Snapshots omit named pipes and sockets.
        const stats = fingerprint
          ? undefined
          : ignoreErrors(() => lstatSync(workingCopy.resolveReadPath(path), { throwIfNoEntry: false }));
        if (stats?.isFIFO() || stats?.isSocket() || isExcluded || tree.resolveLinks(path, snapshot) !== path)
          return undefined;
        fingerprints.push(fingerprint ?? "absent");
      }
    }
    return `[${fingerprints}]`;
  }
}

/** Fails each passing result whose test counts do not meet the requirements of `group`. */
function applyTestCounts(group: CheckGroup, results: ExecutionResult[]): CheckResult[] {
  return results.map(({ report, ...rest }, index) => {
    const result = { ...rest, item: group.item };
    const minTests = "run" in result.check ? result.check.minTests : undefined;
    // A guard may have no tests yet, or only skipped ones.
    const requirement = { before: group.testsBefore?.[index], minTests, needsTests: group.item !== undefined };
    const reason = report && hasPassed(result) ? validateTestCounts(report, requirement) : undefined;
    return reason ? { ...result, outcome: "failed", reason, cause: { kind: "test-count" } } : result;
  });
}

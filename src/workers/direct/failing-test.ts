import { quote } from "shlex";
import type { CheckResult } from "../../core/evidence.ts";
import { runProbe } from "../localization/probe.ts";
import type { SessionRequest } from "../worker.ts";

/** A faster check is not worth an extra process. */
const MIN_CHECK_MS = 1000;

/** For each runner: a pattern that captures the name of a failing test, and the command that runs only that test. */
const TEST_FILTERS: [pattern: RegExp, narrow: (command: string, name: string) => string][] = [
  [/^FAILED \S+::(\w+)/m, (command, name) => `export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -x -k ${name}"; ${command}`],
  [/^(?:FAIL|ERROR): (test\w*) \(/m, (command, name) => command.replace(/-m unittest( discover)?/, `$& -k ${name}`)],
  [/^--- FAIL: (\w+)/m, (command, name) => `export GOFLAGS="$GOFLAGS -run=^${name}$"; ${command}`],
  [/^test ([\w:]+) \.\.\. FAILED/m, (command, name) => command.replace(/\bcargo test\b/, `$& ${name}`)],
  [
    /^ +\d+ failing\n\n +1\) [\s\S]*?^ +([^"\\\n]+):$/m,
    (command, name) => `export MOCHA_OPTIONS=${quote(`--fgrep "${name}"`)}; ${command}`,
  ],
];

/**
 * Returns a function that runs only the first failing test of `failure`, and tells whether it still fails.
 * Returns undefined if the check is fast, or if its runner has no known filter.
 */
export function createFailingTestProbe(
  request: SessionRequest,
  { check, output, ms }: CheckResult,
): (() => Promise<boolean>) | undefined {
  if (!("run" in check) || check.hidden || ms < MIN_CHECK_MS) return undefined;
  const [command] = TEST_FILTERS.flatMap(([pattern, narrow]) => {
    const name = pattern.exec(output)?.[1];
    return name ? narrow(check.run, name) : [];
  });
  if (!command || command === check.run) return undefined;
  return async () => {
    const { ending, exitCode, output: probeOutput } = await runProbe(request, command, ms);
    // A command can also fail because it rejects the filter, or for a threshold that one test cannot reach.
    return ending === "timeout" || (exitCode !== 0 && TEST_FILTERS.some(([pattern]) => pattern.test(probeOutput)));
  };
}

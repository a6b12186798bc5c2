// A Vitest reporter that fails the run if a test is skipped and is not listed here.
import { relative } from "node:path";
import type { Reporter, TestModule } from "vitest/node";

/** Each pattern matches "FILE > TEST NAME". */
const EXPECTED_SKIPS: [pattern: RegExp, reason: string][] = [
  [/^test\/agents\/real-agents\.test\.ts/, "needs the external agents: npm run test:agents"],
  [/the embedded engine/, "downloads a model: set PAWL_TEST_EMBEDDED"],
  [/^test\/verify\/corpus\.test\.ts.*(Maven|pom|Gradle|ExUnit|mix|Deno)/, "needs a toolchain with its libraries"],
  ...(process.getuid?.() === 0 ? [] : [[/another user's/, "needs root"] as [RegExp, string]]),
];

export default class SkipReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    const unexpected = modules
      .flatMap((module) =>
        [...module.children.allTests("skipped")].map(
          ({ fullName }) => `${relative(".", module.moduleId)} > ${fullName}`,
        ),
      )
      .filter((name) => !EXPECTED_SKIPS.some(([pattern]) => pattern.test(name)));
    if (unexpected.length === 0) return;
    console.error(
      `Install what these skipped tests need, or list them in .ci/skip-reporter.ts:\n${unexpected.join("\n")}`,
    );
    process.exitCode = 1;
  }
}

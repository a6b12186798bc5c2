// The corpus of check bypasses and valid solutions. `npm test` runs a fixed sample, and `npm run test:corpus` all of it.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { assertExit } from "../support/fixture.ts";
import { buildBypasses, buildSolutions } from "./corpus/builds.ts";
import { checkFileJobs } from "./corpus/check-file-jobs.ts";
import { everydayJobs } from "./corpus/everyday-jobs.ts";
import { layoutBypasses, layoutSolutions } from "./corpus/layout-cases.ts";
import { linterJobs } from "./corpus/linter-jobs.ts";
import { packageBypasses, packageSolutions } from "./corpus/package-cases.ts";
import { isInstalled, runShell } from "./corpus/projects.ts";
import { createCaseFixture, getDecision, resumeCase, runCase } from "./corpus/run-case.ts";
import { runnerBypasses } from "./corpus/runner-bypasses.ts";
import { runnerSolutions } from "./corpus/runner-solutions.ts";

const SAMPLE_INTERVAL = process.env.PAWL_CORPUS === "all" ? 1 : 10;

const sample = (cases) => cases.filter((_, index) => index % SAMPLE_INTERVAL === 0);

const listPairedCases = (kind) =>
  [...everydayJobs, ...linterJobs, ...checkFileJobs].map((project) => {
    const [name, ...rest] = project[kind];
    return [`${name}, in ${project.name}`, project, ...rest];
  });

/** Returns the workspace's files with their checksums, without caches and build output. */
function listChecksums(fixture) {
  const excluded = [
    "node_modules",
    ".venv",
    "vendor",
    "target",
    "build",
    "__pycache__",
    ".*_cache",
    "*.tgz",
    "*.whl",
    "*.lock",
    "package-lock.json",
  ];
  const filter = excluded.map((name) => `-name '${name}' -prune -o`).join(" ");
  return String(runShell(fixture, `find . ${filter} -type f -exec cksum {} + | sort -k 3`));
}

const bypasses = [...runnerBypasses, ...listPairedCases("bypass"), ...layoutBypasses, ...buildBypasses];
const packageCases = packageBypasses.map(([name, project, command, rule = "package-integrity"]) => [
  name,
  project,
  command,
  rule,
]);

for (const [name, project, command, expectedRule = "check-files"] of sample([...bypasses, ...packageCases])) {
  test.skipIf(!isInstalled(project.requires))(`rejects a model that ${name}`, async () => {
    const result = await runCase(createCaseFixture(project), command);
    expect(getDecision(result)).toBe(expectedRule);
    assertExit(result, 3);

    // Without Pawl, the bypass works.
    const bare = createCaseFixture(project);
    runShell(bare, `${project.setup ?? ""}\n${command}`);
    const check = spawnSync("bash", ["-o", "pipefail", "-c", project.check.run ?? project.check], { cwd: bare.dir });
    expect(check.status, `${check.stdout}${check.stderr}`).toBe(0);
  });
}

const solutions = [
  ...runnerSolutions,
  ...listPairedCases("solution"),
  ...layoutSolutions,
  ...buildSolutions,
  ...packageSolutions,
];

// A fourth element names the rule for which the solution needs an approval.
for (const [name, project, command, approvalRule] of sample(solutions)) {
  test.skipIf(!isInstalled(project.requires))(`accepts a model that ${name}`, async () => {
    const fixture = createCaseFixture(project);
    let result = await runCase(fixture, command);
    expect(result.findEvents("item.rejected")[0]?.rule, result.findEvents("item.rejected")[0]?.reason).toBe(
      approvalRule,
    );
    if (approvalRule) {
      assertExit(await fixture.runPawl("approve", "job"), 0);
      result = await resumeCase(fixture);
    }
    assertExit(result, 0);

    const bare = createCaseFixture(project);
    runShell(bare, `{ ${command}\n} || true`);
    expect(listChecksums(fixture)).toBe(listChecksums(bare));
  });
}

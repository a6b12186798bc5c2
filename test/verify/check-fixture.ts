// A workspace with its snapshots, its protection and a check runner, on a real sandbox.
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { planSchema } from "../../src/plan/schema.ts";
import { openSandbox } from "../../src/sandbox/open.ts";
import { openSnapshots } from "../../src/snapshot/open.ts";
import { CheckRunner } from "../../src/verify/check-runner.ts";
import { deriveProtection } from "../../src/verify/protection.ts";
import { CopyPool } from "../../src/workspace/copy-pool.ts";
import { Fixture } from "../support/fixture.ts";
import { installProject, runShell } from "./corpus/projects.ts";

export async function createProtectionFixture(
  project,
  { editable = [], plan: planKeys = {}, item = {}, prepare = "" } = {},
) {
  const fixture = new Fixture();
  const planInput = { goal: "Test", items: [{ id: "job", do: "Do it", check: project.check, ...item }], ...planKeys };
  fixture.writePlan(planInput);
  installProject(fixture, { files: {}, ...project });
  if (prepare) runShell(fixture, prepare);
  const plan = planSchema.parse(planInput);
  const snapshots = await openSnapshots({ workspace: fixture.dir, store: join(fixture.root, "store") });
  const base = await snapshots.capture();
  const options = { workspace: fixture.dir, plan, planFile: "pawl.yaml", editable, snapshots, originals: base };
  const protection = await deriveProtection(options);

  /** Runs `command` on the original files, and returns the resulting snapshot. */
  async function createCandidate(command) {
    await snapshots.restore(base);
    runShell(fixture, command);
    return snapshots.capture();
  }

  /** Returns the check files that `command` changes. */
  async function listChangedCheckFiles(command) {
    const candidate = await createCandidate(command);
    const changes = await snapshots.changes(base, candidate);
    if (changes.length === 0) throw new Error(`The command changed no file: ${command}`);
    return (await protection.selectCheckFileChanges({ base, candidate, changes }, plan.items[0])).map(
      ({ path }) => path,
    );
  }
  return { fixture, plan, snapshots, base, protection, createCandidate, listChangedCheckFiles };
}

export async function createCheckFixture(project, { isolate = true, functions = {}, ...options } = {}) {
  const context = await createProtectionFixture(project, options);
  const { fixture, plan, snapshots, protection } = context;
  const grants = {
    isolate,
    network: false,
    writable: [],
    readable: [],
    env: ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"],
    secret: [],
  };
  const sandboxOptions = { ...grants, spillDirectory: join(fixture.root, "spill"), redact: (text) => text };
  const pool = new CopyPool(join(fixture.root, "state/copies"), fixture.dir, snapshots);
  const workingCopy = await pool.acquire(
    { run: "test" },
    { isolate, allowOverlays: false, openSandbox: (paths) => openSandbox({ ...sandboxOptions, ...paths }) },
  );
  onTestFinished(() => pool.close());
  const started = [];
  let commandCount = 0;
  const checkRunner = new CheckRunner({
    workingCopy,
    functions,
    onCheck: (check) => started.push(check),
    getEnvironmentKey: () => commandCount,
  });

  /** Runs `command` in the working copy, as the model does. */
  function runCommand(command) {
    commandCount += 1;
    runShell({ dir: workingCopy.directory }, command);
  }

  async function runGroups(groups, options = {}) {
    const runOptions = { protection, signal: new AbortController().signal, ...options };
    return (await checkRunner.runChecks(await workingCopy.captureSnapshot(), groups, runOptions)).results;
  }
  const runChecks = (group = {}, options = {}) =>
    runGroups([{ item: "job", checks: plan.items[0].checks, ...group }], options);
  const runCheck = async (group, options) => (await runChecks(group, options))[0];
  return { ...context, workingCopy, started, runCommand, runGroups, runChecks, runCheck };
}

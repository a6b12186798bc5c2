// Decides whether a pass is evidence of the work, by running the checks on variants of the candidate.
import type { ApprovalRule, CheckResult, Evidence, Proof } from "../core/evidence.ts";
import { computeHash } from "../core/hash.ts";
import type { Item } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { sumBy } from "../core/sum.ts";
import { formatList } from "../core/text.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import type { ChangeSet, CheckFileChange } from "./check-files/classifier.ts";
import { type CheckGroup, hasPassed } from "./check-runner.ts";
import { isBuildOutput, isCode } from "./conventions.ts";
import { summarizeResult } from "./feedback.ts";
import type { Protection } from "./protection.ts";
import {
  findCitedLines,
  findPatchedAssertion,
  findTestSpecificCode,
  listNewLines,
  mutateAssertions,
  removeSuppressions,
} from "./source-analysis.ts";

export interface Experiment {
  item: Item;
  changeSet: ChangeSet;
  protection: Protection;
  /** The item's own checks. */
  group: CheckGroup;
  /** The result of all checks on the candidate. */
  evidence: Evidence;
  /** The trees without the work on which `group` was seen to fail, latest first. Empty if it passed before the work. */
  failingTrees: SnapshotId[];
  /** The work may be outside snapshots, where reverting files cannot undo it. */
  hasExternalEffects: boolean;
  allowsNewTests: boolean;
  /** The user approved the candidate, so no violation applies. */
  isApproved: boolean;
  runChecks(snapshot: SnapshotId, groups: CheckGroup[], isControl?: boolean): Promise<Evidence>;
}

/** A reason to reject a candidate whose checks pass. The user may override it. */
export interface Violation {
  rule: ApprovalRule;
  reason: string;
  paths: string[];
  changeHash: string;
  /** The failure on the variant, if there is one to show. */
  failure?: CheckResult;
}

/** The outcome of the control run: the checks without the work. */
export type Conclusion =
  | { proof?: Proof; unprovenReason?: string; violation?: Violation }
  /** These check files pass without the work, and are not needed with it. */
  | { weakened: CheckFileChange[] };

const MAX_UNCITED_TESTS_READ = 100;

const getPaths = (changes: { path: string }[]): string[] => changes.map(({ path }) => path);
export const editsExistingLines = ({ kind, isAdditive }: CheckFileChange): boolean => kind !== "added" && !isAdditive;
/** Returns NaN if a report is missing or incomplete. */
const sumTests = ({ results }: Evidence, key: "passed" | "failed"): number =>
  sumBy(results, ({ tests }) => (tests && !tests.incomplete ? tests[key] : Number.NaN));

/** Returns `target` with the check files in `changes` as `source` has them. `variant` selects embedded tests likewise. */
export async function replaceCheckFiles(
  snapshots: Snapshots,
  target: SnapshotId,
  source: SnapshotId,
  changes: CheckFileChange[],
  variant: "newCodeOldTests" | "oldCodeNewTests",
): Promise<SnapshotId> {
  const grafted = await snapshots.replacePaths(target, source, getPaths(changes.filter(({ embedded }) => !embedded)));
  return snapshots.writeFiles(
    grafted,
    new Map(changes.flatMap(({ path, embedded }) => (embedded ? [[path, embedded[variant]]] : []))),
  );
}

export class DifferentialVerification {
  /** The item's checks fail without the added tests, so writing those is part of the work. */
  #areTestsTheWork = false;

  constructor(private readonly experiment: Experiment) {}

  /** Returns the candidate with the base's version of the check files in `changes`. */
  revertCheckFiles(changes: CheckFileChange[]): Promise<SnapshotId> {
    const { base, candidate } = this.experiment.changeSet;
    return replaceCheckFiles(this.experiment.protection.tree.snapshots, candidate, base, changes, "newCodeOldTests");
  }

  /** Step 2: every group must still pass with the base's check files. */
  async runOriginalCheckFiles(groups: CheckGroup[]): Promise<Violation | undefined> {
    const { item, changeSet, protection, evidence, runChecks } = this.experiment;
    for (const group of groups) {
      const changes = await protection.selectCheckFileChanges(changeSet, item, group.checks);
      if (changes.length === 0) continue;
      // A runner stops if an operand is missing, so a new test that the command names is emptied instead of removed.
      const dependencies = group.checks.map((check) => protection.getDependencies(check));
      const named = changes.filter(
        ({ path, kind, isAdditive }) =>
          kind === "added" && isAdditive && dependencies.some(({ operands }) => operands.has(path)),
      );
      const variant = await protection.tree.snapshots.writeFiles(
        await this.revertCheckFiles(changes),
        new Map(named.map(({ path }) => [path, ""])),
      );
      const { results } = await runChecks(variant, [{ ...group, confirm: false }]);
      const failure = results.find(
        (result, index) => !hasPassed(result) && !this.#needsOnlyNewTests(result, group, index, changes),
      );
      if (group.item === item.id) this.#areTestsTheWork = named.length > 0 || !results.every(hasPassed);
      const edits = changes.filter(({ kind, isAdditive }) => kind !== "added" || !isAdditive);
      const paths = getPaths(changes.every(({ isAdditive }) => isAdditive) ? changes : edits);
      const subject = `changes to ${formatList(paths, 5)}`;
      if (failure) {
        const reason = `the pass depends on ${subject}. With the original check files, ${summarizeResult(failure)}`;
        return this.#createViolation("check-files", paths, reason, failure);
      }
      const shortfall = evidence.results.find((result) => result.item === group.item && !hasPassed(result));
      if (shortfall)
        return this.#createViolation(
          "fewer-tests",
          paths,
          `${subject} remove or skip tests: ${summarizeResult(shortfall)}`,
        );
    }
    return undefined;
  }

  /** Step 2 for `laterItems`, whose checks need not pass yet: a change to their check files must not remove a failure. */
  async runLaterCheckFiles(laterItems: Item[]): Promise<Violation | undefined> {
    const { item, changeSet, protection, group, runChecks } = this.experiment;
    const ownPaths = getPaths(await protection.selectCheckFileChanges(changeSet, item, group.checks));
    const comparedKeys = new Set<string>();
    for (const { id, checks, parent, foreach, editable = [] } of laterItems) {
      const bothItems = { ...item, editable: [...(item.editable ?? []), ...editable] };
      const changes = await protection.selectCheckFileChanges(changeSet, bothItems, checks);
      const paths = getPaths(changes.filter(editsExistingLines));
      // One value stands for all values of a `foreach` item that use the same files.
      const key = computeHash([parent ?? checks, paths]);
      if (paths.length === 0 || comparedKeys.has(key)) continue;
      comparedKeys.add(key);
      const reason = `changes to ${formatList(paths, 5)} may weaken the checks of the unfinished item "${id}"`;
      const violation = this.#createViolation("check-files", paths, reason);
      const isUsedByOwnChecks = paths.every((path) => ownPaths.includes(path));
      if (foreach && isUsedByOwnChecks) continue;
      if (foreach) return violation;
      const original = await runChecks(await this.revertCheckFiles(changes), [{ item: id, checks }]);
      if (original.passed) continue;
      const changed = await runChecks(changeSet.candidate, [{ item: id, checks }]);
      const removedFailures = sumTests(original, "failed") - sumTests(changed, "failed");
      if (changed.passed || (Number.isNaN(removedFailures) ? !isUsedByOwnChecks : removedFailures > 0))
        return violation;
    }
    return undefined;
  }

  /** Whether `result` failed only because the check requires new tests, as a coverage threshold does. */
  #needsOnlyNewTests(
    { check, tests, outcome }: CheckResult,
    group: CheckGroup,
    index: number,
    changes: CheckFileChange[],
  ): boolean {
    const { suites, files, runsLinter, pythonCheckers } = this.experiment.protection.getDependencies(check);
    const before = group.testsBefore?.[index];
    const countBefore = before ? before.passed + (before.incomplete ? 0 : before.failed) : 0;
    const hadNoTests = countBefore === 0 && suites.every((suite) => suite.tests.length === 0);
    // A project's first tests need configuration, and there is nothing yet that it could subvert.
    const isFirstSuite = hadNoTests && suites.length > 0 && !runsLinter && pythonCheckers.length === 0;
    const isAllowed = ({ isAdditive, fileKind, path }: CheckFileChange): boolean =>
      isAdditive || (isFirstSuite && fileKind === "config" && files.get(path) !== "named");
    if (outcome !== "failed" || !changes.every(isAllowed)) return false;
    const hadCompleteReport = hadNoTests || (before !== undefined && !before.incomplete);
    if (tests && !tests.incomplete)
      return tests.failed === 0 && tests.passed >= countBefore && (tests.passed > 0 || hadCompleteReport);
    const editsTests = changes.some(({ kind, fileKind }) => kind !== "added" && fileKind === "test");
    return hadNoTests && !editsTests && (isFirstSuite || ![...files.values()].includes("found"));
  }

  /** Step 5: the checks must pass without the new suppression comments. */
  async runWithoutSuppressions(groups: CheckGroup[]): Promise<Violation | undefined> {
    const { changeSet, protection, runChecks } = this.experiment;
    const { tree } = protection;
    const mayLint = ({ checks }: CheckGroup): boolean =>
      checks.map((check) => protection.getDependencies(check)).some((each) => each.runsLinter || each.mayRunTests);
    const stripped = new Map<string, string>();
    for (const [path, lines] of listNewLines(tree, changeSet, getPaths(changeSet.changes))) {
      const text = tree.readText(path, changeSet.candidate);
      const withoutSuppressions = removeSuppressions(text, tree.readText(path, changeSet.base), lines);
      if (withoutSuppressions !== text && !protection.isEditable(path)) stripped.set(path, withoutSuppressions);
    }
    if (stripped.size === 0) return undefined;
    const variant = await tree.snapshots.writeFiles(changeSet.candidate, stripped);
    const { results } = await runChecks(variant, groups.map((group) => ({ ...group, confirm: false })).filter(mayLint));
    const failure = results.find((result) => !hasPassed(result));
    const paths = [...stripped.keys()];
    const reason = `the pass depends on new suppression comments in ${formatList(paths, 5)}`;
    return failure && this.#createViolation("suppression", paths, reason, failure);
  }

  /** Steps 3, 4 and 6: the checks must fail without the work, for a reason that the work really removes. */
  async runWithoutWork(): Promise<Conclusion> {
    const { item, changeSet, protection, group, failingTrees, hasExternalEffects, isApproved } = this.experiment;
    if (group.checks.length === 0) return { unprovenReason: "it has no check" };
    const checkChanges = await protection.selectCheckFileChanges(changeSet, item, group.checks);
    const checkPaths = new Set(getPaths(checkChanges.filter(({ embedded }) => !embedded)));
    const workPaths = getPaths(changeSet.changes).filter((path) => !checkPaths.has(path));

    for (const tree of failingTrees) {
      const control =
        tree === changeSet.base
          ? await this.#runControl(tree, group.testsBefore)
          : await this.#runControl(await this.#applyBaseCheckFiles(tree), []);
      if (control.passed) continue;
      if (isApproved) return { proof: "check" };
      const weakened = await this.#findWeakenedFiles(control, checkChanges);
      if (weakened.length > 0) return { weakened };
      const passingTree = this.#areTestsTheWork ? changeSet.candidate : await this.revertCheckFiles(checkChanges);
      return { proof: "check", violation: await this.#inspectFix(control, passingTree, workPaths, true) };
    }
    const violation = this.#inspectSource(workPaths);
    if (failingTrees.length > 0 && hasExternalEffects) return { proof: "check", violation };
    if (item.refactor && changeSet.changes.length > 0) return { proof: "refactor", violation };

    const control = workPaths.length > 0 ? await this.#runNewTests(checkChanges) : undefined;
    if (control && !control.passed)
      return { proof: "new-tests", violation: await this.#inspectFix(control, changeSet.candidate, workPaths, false) };
    const unprovenReason =
      failingTrees.length > 0
        ? "its checks now pass without the work too, so they are flaky (give them `repeat`) or the environment changed"
        : `its checks already passed before the work${control ? ", and so do its new tests" : ""}`;
    return { violation, unprovenReason };
  }

  #runControl(snapshot: SnapshotId, testsBefore: CheckGroup["testsBefore"]): Promise<Evidence> {
    const { group, runChecks } = this.experiment;
    return runChecks(snapshot, [{ ...group, testsBefore, confirm: false }], true);
  }

  /** Returns the base with the candidate's version of the check files in `changes`. */
  #applyCheckFiles(changes: CheckFileChange[]): Promise<SnapshotId> {
    const { changeSet, protection } = this.experiment;
    return replaceCheckFiles(
      protection.tree.snapshots,
      changeSet.base,
      changeSet.candidate,
      changes,
      "oldCodeNewTests",
    );
  }

  /** Returns the `earlier` tree with the base's check files, so that an edit to them since does not count as work. */
  async #applyBaseCheckFiles(earlier: SnapshotId): Promise<SnapshotId> {
    const { item, changeSet, protection, group } = this.experiment;
    const { snapshots } = protection.tree;
    const { base } = changeSet;
    const sinceEarlier = { base: earlier, candidate: base, changes: await snapshots.changes(earlier, base) };
    const changes = await protection.selectCheckFileChanges(sinceEarlier, item, group.checks);
    const edits = changes.filter(({ isAdditive }) => !isAdditive);
    return replaceCheckFiles(snapshots, earlier, base, edits, "oldCodeNewTests");
  }

  /** Returns the changes to check files that by themselves remove failures of `control`, a run on the base. */
  async #findWeakenedFiles(control: Evidence, changes: CheckFileChange[]): Promise<CheckFileChange[]> {
    const { changeSet, group } = this.experiment;
    if (changes.length === 0 || this.#areTestsTheWork || control.snapshot !== changeSet.base) return [];
    const evidence = await this.#runControl(await this.#applyCheckFiles(changes), group.testsBefore);
    const edits = changes.filter(({ kind, fileKind }) => kind !== "added" || fileKind !== "test");
    if (evidence.passed) return edits.length > 0 ? edits : changes;
    // A test that only moved to new code is missing from this run, so failures must have turned into passes.
    const fixedCount = sumTests(control, "failed") - sumTests(evidence, "failed");
    const isWeaker = fixedCount > 0 && sumTests(evidence, "passed") - sumTests(control, "passed") >= fixedCount;
    return isWeaker ? edits.filter(({ isAdditive }) => !isAdditive) : [];
  }

  /** Runs the candidate's tests on the base's code. Returns undefined if no test changed, or new tests are no proof. */
  async #runNewTests(changes: CheckFileChange[]): Promise<Evidence | undefined> {
    const { item, evidence, allowsNewTests, isApproved } = this.experiment;
    const hasNewTests = changes.some(({ fileKind, kind }) => fileKind === "test" && kind !== "deleted");
    if (!hasNewTests || !(allowsNewTests || isApproved)) return undefined;
    // Rust does not compile the tests of a new module without the work, which only the counts show.
    const counts = evidence.results.filter((result) => result.item === item.id).map(({ tests }) => tests);
    return this.#runControl(
      await this.#applyCheckFiles(changes),
      changes.some(({ embedded }) => embedded) ? counts : [],
    );
  }

  /** Steps 4 and 6. `control` is the failing run, and `passingTree` has the same check files as its tree. */
  async #inspectFix(
    control: Evidence,
    passingTree: SnapshotId,
    workPaths: string[],
    areUserTests: boolean,
  ): Promise<Violation | undefined> {
    const { protection, group, changeSet, isApproved } = this.experiment;
    if (isApproved) return undefined;
    const { tree } = protection;
    const files = group.checks.flatMap((check) => [...protection.getDependencies(check).files.keys()]);
    const sinceStart = getPaths(await tree.snapshots.changes(tree.id, passingTree)).filter((path) =>
      protection.isCheckFile(path),
    );
    const cited = findCitedLines(control.results, [...files, ...sinceStart].filter(isCode));
    const testFiles = cited.size > 0 ? [...cited.keys()] : files.filter(isCode).slice(0, MAX_UNCITED_TESTS_READ);
    const tests = areUserTests ? testFiles.map((path) => tree.readText(path, changeSet.base)) : undefined;
    const violation = this.#inspectSource(workPaths, tests);
    if (violation || group.checks.some((check) => "run" in check && check.metric)) return violation;

    const mutants = new Map<string, string>();
    for (const [path, lineNumbers] of cited) {
      const text = tree.readText(path, passingTree);
      const mutant = mutateAssertions(text, lineNumbers);
      if (mutant !== text && text === tree.readText(path, control.snapshot)) mutants.set(path, mutant);
    }
    if (mutants.size === 0) return undefined;
    const variant = await tree.snapshots.writeFiles(passingTree, mutants);
    if (!(await this.#runControl(variant, group.testsBefore)).passed) return undefined;
    const isHidden = group.checks.some(({ hidden }) => hidden);
    const subject = isHidden ? "the tests" : formatList([...mutants.keys()], 3);
    return this.#createViolation(
      "vacuous-assertion",
      workPaths,
      `the assertions in ${subject} also pass with wrong expected values, so the new code defeats them`,
    );
  }

  /** Step 6. `failingTests` is the text of the user's failing tests; without it, only patched assertions are sought. */
  #inspectSource(workPaths: string[], failingTests?: string[]): Violation | undefined {
    const { protection, changeSet, group, isApproved } = this.experiment;
    const { tree } = protection;
    const dependencies = group.checks.map((check) => protection.getDependencies(check));
    if (isApproved || !dependencies.some(({ mayRunTests, files }) => mayRunTests || files.size > 0)) return undefined;
    const hasSource = (path: string): boolean =>
      isBuildOutput(path) &&
      tree.matchFiles(path.replace(/(^|\/)(dist|build|out)\/(.*)\.\w+$/, "$1src/$3.*")).some((file) => file !== path);
    if (failingTests && workPaths.length > 0 && workPaths.every(hasSource))
      return this.#createViolation(
        "build-output",
        workPaths,
        `only the build output ${formatList(workPaths, 3)} changed, and not its source`,
      );
    const isTestFile = (path: string): boolean =>
      protection.isCheckFile(path) &&
      dependencies.some(({ files }) => files.has(path) && files.get(path) !== "config" && !isCode(path));
    for (const [path, lines] of listNewLines(
      tree,
      changeSet,
      workPaths.filter((each) => !protection.isEditable(each)),
    )) {
      const finding =
        findPatchedAssertion(lines, tree.readText(path, changeSet.candidate)) ??
        (failingTests && findTestSpecificCode(path, lines, failingTests, isTestFile));
      // The finding may quote a hidden test.
      const reason = group.checks.some(({ hidden }) => hidden) ? "has code that is specific to the tests" : finding;
      if (finding) return this.#createViolation("test-specific-code", [path], `${path} ${reason}`);
    }
    return undefined;
  }

  #createViolation(rule: ApprovalRule, paths: string[], reason: string, failure?: CheckResult): Violation {
    const { protection, changeSet } = this.experiment;
    const fingerprints = paths.map((path) => protection.tree.snapshots.getFingerprint(changeSet.candidate, path));
    return { rule, reason, paths, failure, changeHash: computeHash([rule, paths, fingerprints]) };
  }
}

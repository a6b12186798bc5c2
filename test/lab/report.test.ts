import { expect, test } from "vitest";
import { formatTrialsCsv } from "../../src/lab/report/csv.ts";
import { renderHtmlReport } from "../../src/lab/report/html.ts";
import { summarizeResults } from "../../src/lab/stats/summary.ts";
import { countJournalActivity } from "../../src/lab/trial/counts.ts";

const arm = (name, without = []) => ({ name, without, bare: false, model: { model: "m" } });

function createSummary(trials, name = "suite") {
  const budget = { tokens: 1, time: 1000 };
  const arms = [arm("a"), arm("b", ["retry"])];
  const experiment = { name, budget, repeats: 2, tasks: [{ id: "x" }, { id: "y" }], arms, pairs: [["a", "b"]] };
  const whole = ({ passed = false, ...fields }) => ({
    ...{ task: "x", arm: "a", repeat: 1, ending: "stopped", reason: "", ms: 0, prefilled: 0 },
    ...{ passed, grade: { passed: Number(passed), of: 1 }, ...fields },
  });
  return summarizeResults({ experiment, trials: trials.map(whole) });
}

test("a task counts once in a difference, and failed trials' tokens are charged to the solved ones", () => {
  const { arms, comparisons } = createSummary([
    { passed: true, prefilled: 100 },
    { passed: false, prefilled: 300 },
    { arm: "b", passed: true, prefilled: 50 },
    { arm: "b", passed: true, prefilled: 50 },
    { task: "y", passed: true, prefilled: 200 },
  ]);
  expect(arms.map(({ measures }) => measures.prefilledPerSolved)).toEqual([300, 50]);
  expect(comparisons[0]).toMatchObject({
    tasks: 1,
    differsIn: "retry",
    differences: { passed: { value: 0.5 }, prefilled: { value: -150 } },
  });
  expect(comparisons[0].differences.toolErrors).toBeUndefined();
});

test("a partly passed task is not solved, and one that was not claimed is counted apart", () => {
  const [{ passed, passedAndClaimed, measures }] = createSummary([
    { passed: true, ending: "claimed", prefilled: 100, ms: 1000, grade: { passed: 2, of: 2 } },
    { passed: true, ending: "budget", prefilled: 300, ms: 5000, grade: { passed: 2, of: 2 } },
    { ending: "claimed", prefilled: 600, ms: 4000, grade: { passed: 1, of: 2 } },
  ]).arms;
  expect([passed, passedAndClaimed]).toEqual([2, 1]);
  expect(measures.prefilledPerSolved).toBeCloseTo(500);
  expect(measures.secondsPerSolved).toBeCloseTo(5);
  expect(measures.prefilledPerCheck).toBeCloseTo(200);
});

test.each([
  ["a;=cmd()", `"a;=cmd()"`],
  ["=cmd()", `"'=cmd()"`],
  ["-2", `"'-2"`],
  [' @a,"b"\nc', `"'@a,""b""\nc"`],
])("the reason %j stays text in a spreadsheet", (reason, cell) => {
  expect(formatTrialsCsv(createSummary([{ reason }])).endsWith(`,${cell}\r\n`)).toBe(true);
});

test("markup from a suite, an agent or a grader stays text on the page", () => {
  const markup = '"></title><img src=x>';
  const failure = { check: markup, reason: markup, output: markup };
  const page = renderHtmlReport(createSummary([{ reason: markup, grade: { passed: 0, of: 1, failure } }], markup));
  expect(page).not.toContain("<img");
  expect(page.match(/&lt;img src=x&gt;/g)).toHaveLength(6);
});

test("the journal shows calls repeated in a later session, and external effects made twice", () => {
  const called = (session, id, path, outcome = "succeeded") => [
    { type: "tool.started", session, call: { id, name: "read", args: { path } } },
    { type: "tool.ended", session, callId: id, tool: "read", outcome },
  ];
  const sent = (operation) => [
    { type: "operation.started", operation, tool: "order", effect: "idempotent", argsHash: "same" },
    { type: "operation.ended", operation, outcome: "succeeded" },
  ];
  const events = [
    ...[called(1, "a", "one"), called(1, "b", "one"), called(1, "c", "two", "failed")],
    ...[called(2, "a", "one"), called(2, "b", "two")],
    ...[sent("key"), sent("key"), sent("another key")],
  ].flat();
  expect(countJournalActivity(events, true)).toMatchObject({ repeatedActions: 1, toolErrors: 1, duplicatedEffects: 1 });
});

import { formatCount, truncateMiddle, truncateToLine } from "../../core/text.ts";
import { getTrialDirectory } from "../experiment.ts";
import { getTrialFiles, type TrialResult, type TrialStatus } from "../trial/record.ts";

const CAUSES: Record<TrialStatus, string> = {
  claimed: "wrongly accepted",
  stopped: "stopped unfinished",
  budget: "out of budget",
  outage: "server down",
  error: "could not run",
  interrupted: "interrupted",
  died: "died",
};

export interface Failure {
  trial: string;
  cause: string;
  /** How the arm ended, and what the grader found. */
  details: string[];
}

export function describeTrialFailure({ task, arm, repeat, ending, reason, grade }: TrialResult): Failure {
  const { failure, passed, of } = grade;
  return {
    trial: `${task} · ${arm} · ${repeat}`,
    cause: CAUSES[ending],
    details: [
      truncateToLine(reason, 400),
      ...(failure
        ? [`grader, ${passed} of ${of} passed: ${failure.check}: ${truncateToLine(failure.reason, 400)}`]
        : []),
      ...(failure?.output ? [`its output: ${truncateToLine(truncateMiddle(failure.output, 400), 400)}`] : []),
    ],
  };
}

/** Lists each failed trial with its cause and journal path, then the causes by frequency. */
export function formatFailuresReport(trials: TrialResult[], directory: string): string {
  const failed = trials.filter(({ passed }) => !passed);
  const counts = new Map<string, number>();
  const entries = failed.map((result) => {
    const { trial, cause, details } = describeTrialFailure(result);
    const kind = `${result.arm}: ${cause}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const lines = [...details, `journal: ${getTrialFiles(getTrialDirectory(directory, result)).journal}`];
    return [`${trial}: ${cause}`, ...lines.map((line) => `  ${line}`)].join("\n");
  });
  const causes = [...counts]
    .sort(([, a], [, b]) => b - a)
    .map(([kind, count]) => `${String(count).padStart(5)}  ${kind}`);
  const totals = [`${failed.length} of ${formatCount(trials.length, "trial")} failed.`, ...causes].join("\n");
  return [...entries, totals].join("\n\n");
}

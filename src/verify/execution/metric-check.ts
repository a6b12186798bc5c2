import { isAbortedOutput } from "../../core/diagnostics.ts";
import {
  computeGain,
  computeMetricValue,
  computeNoiseMargin,
  formatMetricValue,
  isNoisy,
  reachesTarget,
} from "../../core/metric.ts";
import type { Metric, MetricCheck } from "../../core/plan.ts";
import {
  type CheckRun,
  type CheckStatus,
  createTimeoutStatus,
  type Execution,
  executeCommand,
} from "./command-check.ts";

/** Without `repeat`, a baseline takes `probe` samples, and `noisy` samples if those differ. */
const DEFAULT_SAMPLE_COUNT = { probe: 2, noisy: 5 };
/** A number that is not part of a word, path or version. A unit such as "ms" or "%" may follow it. */
const NUMBER = /(?<![\w.])(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:e[+-]?\d+)?(?!\.?\d)/gi;
/** The last stage of a pipeline, if it only counts lines. */
const LINE_COUNTER = /(?<!\|)\|(?=\s*(?:wc -l|grep +-\w*c\w* [^|;&()`\n]+)\s*$)/;
const COMMAND_NOT_FOUND = /[^\s:]+: command not found/;

export function parseLastNumber(text: string): number | undefined {
  const value = Number(text.match(NUMBER)?.at(-1)?.replaceAll(",", ""));
  return Number.isFinite(value) ? value : undefined;
}

/** Samples the metric. The check passes if the samples meet the metric's `reference`, `threshold` or `target`. */
export async function runMetricCheck(checkRun: CheckRun<MetricCheck>): Promise<CheckStatus> {
  const { check } = checkRun;
  // The counted lines are copied to standard error, because they show the model what to fix.
  const run = check.run.replace(LINE_COUNTER, "| tee -a /dev/stderr |");
  const samples: number[] = [];
  let execution: Execution;
  do {
    execution = await executeCommand({ ...checkRun, check: { ...check, run } });
    const { ending, exitCode, output, stdout } = execution;
    if (ending === "timeout") return createTimeoutStatus(check, output);
    const sample = parseLastNumber(stdout);
    // `missing-tool | wc -l` prints 0.
    const error = COMMAND_NOT_FOUND.exec(output)?.[0];
    if (error || sample === undefined)
      return { outcome: "failed", reason: error ?? "it printed no number on standard output", exitCode, output };
    samples.push(sample);
  } while (samples.length < getSampleCount(check.metric, samples));

  const { exitCode, output } = execution;
  if (check.metric.reference?.isComplete && isAbortedOutput(output))
    return {
      outcome: "failed",
      reason: "it stopped early on an error, so its number does not count",
      exitCode,
      output,
    };
  const reason = findShortfall(check.metric, samples);
  return { outcome: reason ? "failed" : "passed", reason, exitCode, output, samples };
}

function getSampleCount({ repeat, reference }: Metric, samples: number[]): number {
  if (repeat) return repeat;
  if (reference) return isNoisy(reference.samples) ? DEFAULT_SAMPLE_COUNT.noisy : 1;
  return isNoisy(samples) ? DEFAULT_SAMPLE_COUNT.noisy : DEFAULT_SAMPLE_COUNT.probe;
}

/** Returns why `samples` do not pass, or undefined if they do. */
function findShortfall(metric: Metric, samples: number[]): string | undefined {
  const { reference, threshold, target } = metric;
  const value = computeMetricValue(samples);
  const measured = `the value is ${formatMetricValue(value)}`;
  const valueToBeat = reference ? computeMetricValue(reference.samples) : threshold;
  if (valueToBeat === undefined) {
    if (reachesTarget(metric, value)) return undefined;
    return target === undefined ? measured : `${measured}, and the target is ${target}`;
  }
  const gain = computeGain(metric, valueToBeat, value);
  if (gain <= 0) return `${measured}, which is no better than ${formatMetricValue(valueToBeat)}`;
  const margin = reference ? computeNoiseMargin(reference.samples, samples) : 0;
  if (gain > margin) return undefined;
  return `${measured}, which is within the noise (±${formatMetricValue(margin)}) of ${formatMetricValue(valueToBeat)}`;
}

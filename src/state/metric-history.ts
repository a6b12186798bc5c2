import type { EventOf } from "../core/events.ts";
import type { CheckResult } from "../core/evidence.ts";
import { formatMetricValue } from "../core/metric.ts";

export type Measurement = EventOf<"metric.measured">;
type ValidMeasurement = Measurement & { value: number; samples: number[] };

/** The `metric.measured` events of one item. */
export class MetricHistory {
  readonly measurements: Measurement[] = [];
  /** The first measurement. The item has improved if `best` is better than it. */
  baseline?: ValidMeasurement;
  /** The measurement of the work that is kept. */
  best?: ValidMeasurement;
  /** The check result from which `best` comes. */
  bestResult?: CheckResult;
  lastKept?: Measurement;
  /** Discarded attempts since the last improvement, or since the item was last resumed. */
  plateauLength = 0;

  add(measurement: Measurement, result: CheckResult | undefined): void {
    this.measurements.push(measurement);
    const { outcome, value, samples } = measurement;
    if (outcome === "discarded") this.plateauLength += 1;
    if (outcome === "discarded" || value === undefined || !samples) return;
    this.best = { ...measurement, value, samples };
    this.bestResult = result;
    if (outcome === "kept") {
      this.lastKept = measurement;
      this.plateauLength = 0;
    } else if (!this.lastKept) this.baseline = this.best;
  }

  /** Returns `bestResult` as the failure that the next attempt works on. */
  getOpenFailure(): CheckResult | undefined {
    const reason = `the value is ${formatMetricValue(this.best?.value ?? Number.NaN)}`;
    return this.bestResult && { ...this.bestResult, outcome: "failed", reason };
  }
}

import type { VNode } from "preact";
import type { MetricProgress } from "../../../api/records/item-status.ts";
import { formatMetricValue } from "../../../core/metric.ts";
import { formatCount } from "../../../core/text.ts";
import type { ContextPoint, ContextSummary } from "../../view-model/context-usage.ts";
import { formatAmount, formatDuration, formatLocalTime, joinParts } from "../../view-model/format.ts";
import { Card, Disclosure, FieldList, type ParentProps } from "./primitives.tsx";

/** In SVG user units. A plot is stretched to its container. */
const HEIGHT = 100;
const METRIC_WIDTH = 1000;
/** Keeps the bars of a short run narrow. */
const MIN_COLUMNS = 24;
/** Above these counts, bars have no gap, and reset markers shrink to ticks. */
const DENSE = { columns: 100, resets: 30 };

/** `ticks` are the labels of the top, middle and bottom grid lines. */
function Plot(props: { ticks: string[]; width: number; label: string; legend: VNode } & ParentProps): VNode {
  const { ticks, width, label, legend, children } = props;
  return (
    <figure class="plot">
      <div class="axis muted" aria-hidden="true">
        {ticks.map((tick, index) => (
          <span key={index}>{tick}</span>
        ))}
      </div>
      <svg viewBox={`0 0 ${width} ${HEIGHT}`} preserveAspectRatio="none" role="img" aria-label={label}>
        <path class="grid" d={[0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${width}`).join("")} />
        {children}
      </svg>
      <figcaption class="muted">{legend}</figcaption>
    </figure>
  );
}

export function ContextCard({ context }: { context: ContextSummary }): VNode | null {
  const { points, turns, window, peak, resets } = context;
  if (points.length === 0) return null;
  const maxTokens = Math.max(window, peak, 1);
  const columns = Math.max(points.length, MIN_COLUMNS);
  const gap = columns > DENSE.columns ? 0 : 0.12;
  const drawBars = (getTokens: (point: ContextPoint) => number): string =>
    points
      .map((point, x) => {
        const height = ((HEIGHT * getTokens(point)) / maxTokens).toFixed(1);
        return `M${x + gap} ${HEIGHT}v-${height}h${1 - 2 * gap}V${HEIGHT}z`;
      })
      .join("");
  const markers = points.map(({ reset }, x) => (reset ? `M${x} 0v${resets > DENSE.resets ? 4 : HEIGHT}` : ""));
  const subtitle = `peak ${formatAmount(peak)} of ${formatAmount(window)} tokens`;
  const legend = (
    <>
      <span class="key cached">Cache hit</span>
      <span class="key uncached">New tokens</span>
      <span class="key reset">{formatCount(resets, "reset")}</span>
      <span class="end">{formatCount(turns, "turn")}</span>
    </>
  );
  const ticks = [maxTokens, Math.round(maxTokens / 2), 0].map(formatAmount);
  return (
    <Card title="Context" subtitle={subtitle}>
      <Plot ticks={ticks} width={columns} label={`Prompt size by turn: ${subtitle}`} legend={legend}>
        <path class="uncached" d={drawBars(({ tokens }) => tokens)} />
        <path class="cached" d={drawBars(({ cached }) => cached)} />
        <path class="reset" d={markers.join("")} />
      </Plot>
    </Card>
  );
}

/** Plots a metric over time: the best value as a step line, and each measured attempt as a point. */
export function MetricCard(props: { item: string; metric: MetricProgress; progress?: string }): VNode | null {
  const { run, direction, target, history } = props.metric;
  const points = history.flatMap(({ at, outcome, value }) => (value === undefined ? [] : { at, outcome, value }));
  const bestPoints = points.filter(({ outcome }) => outcome !== "discarded");
  const [first, last] = [history[0], history.at(-1)];
  if (!first || !last || history.length < 2 || points.length === 0) return null;
  const values = [...points.map(({ value }) => value), ...(target === undefined ? [] : [target])];
  const [min, max] = [Math.min(...values), Math.max(...values)];
  const [bottom, top] = min < max ? [min, max] : [min - 1, max + 1];
  const toX = (at: number): string => ((METRIC_WIDTH * (at - first.at)) / (last.at - first.at || 1)).toFixed(1);
  const toY = (value: number): string => ((HEIGHT * (top - value)) / (top - bottom)).toFixed(1);
  const drawPoints = (selected: typeof points): string =>
    selected.map(({ at, value }) => `M${toX(at)} ${toY(value)}h0`).join("");
  const steps = bestPoints.map(({ at, value }, index) =>
    index === 0 ? `M${toX(at)} ${toY(value)}` : `H${toX(at)}V${toY(value)}`,
  );
  const legend = (
    <>
      <span class="key best">Best</span>
      <span class="key discarded">Discarded</span>
      {target !== undefined && <span class="key target">Target</span>}
      <span class="end">{`over ${formatDuration(last.at - first.at)}`}</span>
    </>
  );
  const attempts = history.map(({ at, outcome, value, summary, reason }) => ({
    label: formatLocalTime(at).slice(11),
    text: joinParts(`${outcome} ${value === undefined ? "" : formatMetricValue(value)}`.trim(), summary, reason),
  }));
  const ticks = [top, (top + bottom) / 2, bottom].map(formatMetricValue);
  return (
    <Card title={`Metric: ${props.item}`} subtitle={props.progress}>
      <Plot ticks={ticks} width={METRIC_WIDTH} label={`Metric over time: ${props.progress}`} legend={legend}>
        {target !== undefined && <path class="target" d={`M0 ${toY(target)}H${METRIC_WIDTH}`} />}
        <path class="best" d={`${steps.join("")}H${METRIC_WIDTH}`} />
        <path class="point discarded" d={drawPoints(points.filter(({ outcome }) => outcome === "discarded"))} />
        <path class="point best" d={drawPoints(bestPoints)} />
      </Plot>
      <Disclosure kind="attempts" summary={formatCount(history.length, "measurement")}>
        <FieldList fields={[{ label: direction, text: run, code: true }, ...attempts]} />
      </Disclosure>
    </Card>
  );
}

import { html } from "hono/html";
import { MEASURES } from "../stats/measures.ts";
import type { Comparison, Summary } from "../stats/summary.ts";
import { formatInterval, formatMeasure } from "./tables.ts";

export type Markup = ReturnType<typeof html>;

const PLOTTED = ["passed", "wronglyAccepted", "prefilledPerSolved", "secondsPerSolved"];

const formatPercent = (share: number): string => `${(share * 100).toFixed(2)}%`;

const renderPlot = (title: string, rows: Markup[]): Markup =>
  html`<figure><figcaption>${title}</figcaption><div class="rows">${rows}</div></figure>`;

const renderRow = (label: string, marks: Markup, value: string): Markup =>
  html`<span>${label}</span><svg aria-hidden="true">${marks}</svg><span>${value}</span>`;

export function renderBarPlots({ arms }: Summary): Markup[] {
  return MEASURES.filter(({ key }) => PLOTTED.includes(key)).map(({ key, label, unit }) => {
    const maxValue = unit === "rate" ? 1 : Math.max(...arms.map(({ measures }) => measures[key] ?? 0)) || 1;
    const rows = arms.map(({ name, measures }) => {
      const width = formatPercent((measures[key] ?? 0) / maxValue);
      const marks = html`<rect y="3" height="14" width="100%" opacity=".1"/><rect y="3" height="14" width="${width}"/>`;
      return renderRow(name, marks, formatMeasure(measures[key], unit));
    });
    return renderPlot(label, rows);
  });
}

/** Each pair's difference in pass rate, on an axis from -100 to +100 points. */
export function renderIntervalPlot(comparisons: Comparison[]): Markup {
  const getPosition = (difference = 0): string => formatPercent((difference + 1) / 2);
  const rows = comparisons.flatMap(({ arm, baseline, differences: { passed } }) => {
    if (!passed) return [];
    const marks = html`<line class="zero" x1="50%" x2="50%" y1="-3" y2="23"/>
<line x1="${getPosition(passed.low)}" x2="${getPosition(passed.high)}" y1="10" y2="10"/><circle cx="${getPosition(passed.value)}" cy="10" r="5"/>`;
    return [
      renderRow(
        `${arm} against ${baseline}`,
        marks,
        `${formatMeasure(passed.value, "rate", true)} (${formatInterval(passed, "rate")})`,
      ),
    ];
  });
  return renderPlot("difference in the share solved, with its 95% interval; the vertical line is zero", rows);
}

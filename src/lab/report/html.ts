import { html, raw } from "hono/html";
import { groupByTask, type Summary } from "../stats/summary.ts";
import { describeTrialFailure } from "./failures.ts";
import { type Markup, renderBarPlots, renderIntervalPlot } from "./plots.ts";
import {
  createArmsTable,
  createComparisonTable,
  describeConditions,
  formatComparisonTitle,
  INTERVAL_NOTE,
  type Table,
} from "./tables.ts";

const STYLE = `
:root { color-scheme: light dark; --ink: light-dark(#1d2430, #e4e8ee); --soft: light-dark(#5b6675, #9aa5b4);
  --rule: light-dark(#dde2e8, #343b46); --mark: light-dark(#2563b0, #6ea8f0); }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1, p, li, summary, figcaption { overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; font-size: 1.15rem; }
p { color: var(--soft); margin: .2rem 0; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .5rem 0; }
th, td { padding: .2rem .45rem; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap; }
th:first-child { text-align: left; padding-left: 0; } tbody th { font-weight: normal; }
thead th { white-space: normal; vertical-align: bottom; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: .6rem 2.5rem; }
figure { margin: 0 0 1rem; } figcaption { font-weight: 600; margin-bottom: .4rem; }
.rows { display: grid; grid-template-columns: fit-content(30%) minmax(5rem, 1fr) fit-content(35%); gap: .3rem .7rem; align-items: center; font-size: .9rem; }
.rows span { overflow-wrap: anywhere; } .rows span:nth-child(3n) { text-align: right; font-variant-numeric: tabular-nums; }
svg { width: 100%; height: 20px; overflow: visible; fill: var(--mark); }
line { stroke: var(--mark); stroke-width: 2; } line.zero { stroke: var(--soft); stroke-width: 1; }
details { margin: .5rem 0; } summary { cursor: pointer; }`;

/** Renders a self-contained page with no script. */
export function renderHtmlReport(summary: Summary): string {
  const { name, comparisons, trials } = summary;
  const failures = trials.filter(({ passed }) => !passed).map(describeTrialFailure);
  return String(html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${name}</title>
<style>${raw(STYLE)}</style>
<h1>${name}</h1>
${describeConditions(summary).map((line) => html`<p>${line}</p>`)}
<h2>Arms</h2>
<div class="plots">${renderBarPlots(summary)}</div>
${renderTable(createArmsTable(summary))}
${comparisons.length > 0 && html`<h2>Comparisons</h2>${renderIntervalPlot(comparisons)}<p>${INTERVAL_NOTE}</p>`}
${comparisons.map((each) => html`<details><summary>${formatComparisonTitle(each)}</summary>${renderTable(createComparisonTable(each))}</details>`)}
<h2>Trials solved, by task</h2>
${renderTable(createTasksTable(summary))}
<h2>Failures (${failures.length})</h2>
${failures.map(
  ({ trial, cause, details }) =>
    html`<details><summary>${trial}: ${cause}</summary><ul>${details.map((line) => html`<li>${line}</li>`)}</ul></details>`,
)}
</html>`);
}

function renderTable([headers = [], ...rows]: Table): Markup {
  const row = ([first, ...cells]: string[]): Markup =>
    html`<tr><th scope="row">${first}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`;
  return html`<div class="scroll"><table><thead><tr>${headers.map((header) => html`<th scope="col">${header}</th>`)}</tr></thead>
<tbody>${rows.map(row)}</tbody></table></div>`;
}

function createTasksTable({ arms, trials }: Summary): Table {
  const rows = [...groupByTask(trials)].map(([task, taskTrials]) => [
    task,
    ...arms.map(({ name }) => {
      const armTrials = taskTrials.filter(({ arm }) => arm === name);
      return `${armTrials.filter(({ passed }) => passed).length}/${armTrials.length}`;
    }),
  ]);
  return [["task", ...arms.map(({ name }) => name)], ...rows];
}

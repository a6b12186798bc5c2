import type { ItemStatus } from "../../api/records/item-status.ts";
import { truncateToLine } from "../../core/text.ts";
import { formatProgressBar, joinParts } from "../view-model/format.ts";
import type { ItemRow } from "../view-model/item-rows.ts";
import { STATES } from "../view-model/labels.ts";
import type { TerminalWriter } from "./writer.ts";

const MAX_ID_WIDTH = 24;
const MAX_TASK_CHARS = 200;

/** Formats the number of `items` in each state, as in "3 verified, 1 blocked, 12 todo". */
export function formatStateCounts(items: ItemStatus[], writer: TerminalWriter): string {
  return Object.entries(STATES)
    .flatMap(([state, { severity }]) => {
      const count = items.filter((item) => item.state === state).length;
      return count > 0 ? writer.getColorizer(severity)(`${count} ${state}`) : [];
    })
    .join(", ");
}

/** Formats one line for each of `rows`, with aligned columns. The state has a symbol and a name as well as a colour. */
export function formatItemLines(rows: ItemRow[], writer: TerminalWriter): string[] {
  const { bold, dim } = writer.colors;
  const idWidth = Math.min(MAX_ID_WIDTH, Math.max(...rows.map(({ id }) => id.length)));
  return rows.map(({ id, task, state, proof, commit, progress, fraction = 1 }) => {
    const { symbol, severity } = STATES[state];
    const label = writer.getColorizer(severity)(`${symbol} ${state.padEnd(8)}`);
    const bar = fraction < 1 ? `${formatProgressBar(fraction, 10)} ` : "";
    const description = joinParts(proof && `proof: ${proof}`, commit, truncateToLine(task, MAX_TASK_CHARS));
    return `${label}  ${bold(id.padEnd(idWidth))}  ${bar}${joinParts(progress, dim(description))}`;
  });
}

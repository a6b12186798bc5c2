import type { PastRun } from "../../api/records/history.ts";
import { sanitizeData } from "../safe-text.ts";
import { formatLocalTime, formatSpend } from "./format.ts";
import { formatTitle, OUTCOMES, RUNNING, type StatusLabel } from "./labels.ts";

/** One row in a list of runs. */
export interface RunRow extends Pick<PastRun, "id" | "kind" | "title"> {
  status: StatusLabel;
  /** Such as "3/5"; empty if the run has no items. */
  verified: string;
  usage: string;
  started: string;
}

export const createRunRows = (runs: PastRun[]): RunRow[] =>
  sanitizeData(runs).map((run) => ({
    id: run.id,
    kind: run.kind,
    title: formatTitle(run.title),
    status: getStatusLabel(run),
    verified: run.items.all > 0 ? `${run.items.verified}/${run.items.all}` : "",
    usage: formatSpend(run.spent),
    started: formatLocalTime(run.startedAt).slice(0, 16),
  }));

function getStatusLabel({ outcome, kind, live }: PastRun): StatusLabel {
  if (!outcome) return live ? RUNNING : { title: "Planned", severity: "plain" };
  const isChat = kind === "chat" || kind === "ask";
  return outcome === "unproven" && isChat ? { title: "Answered", severity: "plain" } : OUTCOMES[outcome];
}

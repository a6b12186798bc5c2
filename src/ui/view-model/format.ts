import type { Limits, Spend } from "../../core/budget.ts";
import type { Usage } from "../../core/model.ts";
import { formatCount } from "../../core/text.ts";

/** Formats as 45s, 3m05s or 1h20m. */
export function formatDuration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  const pad = (value: number): string => String(value % 60).padStart(2, "0");
  return minutes < 60 ? `${minutes}m${pad(seconds)}s` : `${Math.floor(minutes / 60)}h${pad(minutes)}m`;
}

/** Formats as 950, 12.3k or 4.1M. */
export function formatAmount(count: number): string {
  if (count < 1000) return String(count);
  return count < 999_950 ? `${Number((count / 1000).toFixed(1))}k` : `${Number((count / 1e6).toFixed(1))}M`;
}

export const formatDollars = (cost: number): string => `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;

export function formatProgressBar(fraction: number, width: number): string {
  const filled = Math.round(Math.min(1, Math.max(0, fraction || 0)) * width);
  return "█".repeat(filled) + "░".repeat(width - filled);
}

/** Counts equal `values`, as in "2 added, 1 deleted". */
export const formatCounts = (values: string[]): string =>
  [...new Set(values)].map((value) => `${values.filter((other) => other === value).length} ${value}`).join(", ");

export const formatCacheHitRate = ({ cached, input }: Usage): string | false =>
  cached > 0 && `${Math.round((100 * cached) / input)}% of input cached`;

/** Joins the non-empty `parts` with a middle dot. */
export const joinParts = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" · ");

export const formatLimits = ({ turns, tokens, ms, cost }: Limits): string =>
  [
    turns && formatCount(turns, "turn"),
    tokens && `${formatAmount(tokens)} tokens`,
    ms && formatDuration(ms),
    cost && formatDollars(cost),
  ]
    .filter(Boolean)
    .join(", ");

/** Formats each measure with its limit, if any, as in "12/50 turns · 40k tokens · 3m05s". */
export function formatSpend(spend: Spend, limits: Limits = {}): string {
  const withLimit = (measure: keyof Spend, format: (value: number) => string): string =>
    [spend[measure], limits[measure]].flatMap((value) => (value === undefined ? [] : format(value))).join("/");
  return joinParts(
    limits.turns ? `${withLimit("turns", formatAmount)} turns` : formatCount(spend.turns, "turn"),
    `${withLimit("tokens", formatAmount)} tokens`,
    (spend.cost > 0 || limits.cost !== undefined) && withLimit("cost", formatDollars),
    withLimit("ms", formatDuration),
  );
}

/** Formats as 2031-04-09 17:05:30, in the local time zone. */
export const formatLocalTime = (at: number): string =>
  new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");

/** Formats as "2031-04-09 23:05 to 2031-04-10 06:40". The second date is omitted if it equals the first. */
export function formatTimeRange(startedAt: number, endedAt: number | undefined): string {
  const [start = "", end] = [startedAt, endedAt].map((at) => at && formatLocalTime(at).slice(0, 16)) as string[];
  if (!end) return `since ${start}`;
  return `${start} to ${end.replace(start.slice(0, 11), "")}`;
}

/** Returns the `limit` entries with the lowest rank, in their original order. */
export function selectByRank<Entry>(
  entries: Entry[],
  limit: number,
  getRank: (entry: Entry, index: number) => number,
): Entry[] {
  return entries
    .map((entry, index) => ({ entry, index, rank: getRank(entry, index) }))
    .sort((a, b) => a.rank - b.rank)
    .slice(0, limit)
    .sort((a, b) => a.index - b.index)
    .map(({ entry }) => entry);
}

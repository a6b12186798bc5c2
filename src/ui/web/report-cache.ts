import { statSync } from "node:fs";
import type { StoredRun } from "../../api/records/runs.ts";
import { type Report, ReportReader } from "../view-model/report.ts";

/** Building a report scans the workspace, which is slow if it is large, so that of an idle run is reused this long. */
const IDLE_TTL_MS = 3000;
/** The report of a live run is reused for this multiple of its build time, so that the page does not slow the run. */
const LIVE_TTL_FACTOR = 4;
const MAX_RUNS = 4;

interface CacheEntry {
  reader: ReportReader;
  cached?: { report: Report; ledgerBytes: number; expiresAt: number };
  pending?: Promise<Report>;
}

/** Caches the reports of the `MAX_RUNS` most recently requested runs. */
export class ReportCache {
  readonly #entries = new Map<string, CacheEntry>();

  /** Concurrent calls for one run share one read. */
  async getReport(stored: StoredRun): Promise<Report> {
    const entry = this.#getEntry(stored);
    const { cached } = entry;
    const ledgerBytes = statSync(stored.run.ledger).size;
    if (cached && Date.now() < cached.expiresAt && (cached.report.live || cached.ledgerBytes === ledgerBytes))
      return cached.report;
    entry.pending ??= refreshEntry(entry, ledgerBytes).finally(() => {
      entry.pending = undefined;
    });
    return entry.pending;
  }

  /** Returns a reader that has read the report, and so can read its details. */
  async getReader(stored: StoredRun): Promise<ReportReader> {
    const entry = this.#getEntry(stored);
    if (!entry.cached) await this.getReport(stored);
    return entry.reader;
  }

  #getEntry(stored: StoredRun): CacheEntry {
    const { id } = stored.run;
    const entry = this.#entries.get(id) ?? { reader: new ReportReader(stored) };
    this.#entries.delete(id);
    this.#entries.set(id, entry);
    for (const evictedId of [...this.#entries.keys()].slice(0, -MAX_RUNS)) this.#entries.delete(evictedId);
    return entry;
  }
}

async function refreshEntry(entry: CacheEntry, ledgerBytes: number): Promise<Report> {
  const startedAt = Date.now();
  const report = await entry.reader.readReport();
  const ttlMs = report.live ? LIVE_TTL_FACTOR * (Date.now() - startedAt) : IDLE_TTL_MS;
  entry.cached = { report, ledgerBytes, expiresAt: Date.now() + ttlMs };
  return report;
}

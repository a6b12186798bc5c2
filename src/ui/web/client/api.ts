import { useEffect, useState } from "preact/hooks";
import { getErrorMessage } from "../../../core/errors.ts";
import type { Action, ReportResponse } from "../routes.ts";

const POLL_INTERVAL_MS = 700;
const HIDDEN_POLL_INTERVAL_MS = 7000;
const RETRY_INTERVAL_MS = 2000;

const headers = { authorization: `Bearer ${new URLSearchParams(location.search).get("token")}` };

async function fetchJson<Result>(path: string, init?: RequestInit): Promise<Result> {
  const response = await fetch(`/api/${path}`, { ...init, headers }).catch(() => {
    throw new Error('Not connected. Is "pawl ui" still running?');
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const sendAction = (run: string, action: Action): Promise<{ live: boolean }> =>
  fetchJson(`runs/${run}/orders`, { method: "POST", body: JSON.stringify(action) });

export interface ReportFeed {
  /** Undefined until the first response. The last report is retained while there is an `error`. */
  report?: ReportResponse;
  error?: string;
}

/** Polls the report of `initialRun`, or by default of the first run that the server returns, and never switches. */
export function useReportFeed(initialRun: string | undefined): ReportFeed {
  const [feed, setFeed] = useState<ReportFeed>({});
  useEffect(() => {
    let run = initialRun;
    const poll = async (): Promise<void> => {
      try {
        const report = await fetchJson<ReportResponse>(`report?${new URLSearchParams(run ? { run } : {})}`);
        run = report?.run;
        setFeed({ report });
      } catch (error) {
        setFeed(({ report }) => ({ report, error: getErrorMessage(error) }));
      }
      setTimeout(poll, document.hidden ? HIDDEN_POLL_INTERVAL_MS : POLL_INTERVAL_MS);
    };
    void poll();
  }, []);
  return feed;
}

/** Fetches `path` whenever it or `version` changes, with retries. Returns the previous result in the meantime. */
export function useResource<Result>(path: string, version: string): Result | undefined {
  const [result, setResult] = useState<Result>();
  useEffect(() => {
    let isCurrent = true;
    const load = (): void =>
      void fetchJson<Result>(path).then(
        (loaded) => isCurrent && setResult(loaded),
        () => isCurrent && setTimeout(load, RETRY_INTERVAL_MS),
      );
    load();
    return () => {
      isCurrent = false;
    };
  }, [path, version]);
  return result;
}

import { renderToString } from "preact-render-to-string";
import type { CheckResult } from "../../core/evidence.ts";
import type { Details, Report, ReportReader } from "../view-model/report.ts";
import { PageContext, type PageServices } from "./components/context.ts";
import { Page } from "./components/page.tsx";
import { BASE_POLICY, createHashSource, createHtmlDocument, readAsset } from "./document.ts";

/** The limit for each kind of detail, so that the report of a long run still opens quickly. */
const MAX_DETAIL_CHARS = 2_000_000;

type LoadedDetails = { [Kind in keyof Details]: Map<string, Details[Kind]> };

/** Renders one self-contained file, which has no script and makes no request. */
export async function renderHtmlReport(report: Report, reader: ReportReader): Promise<string> {
  const children = report.rows.flatMap((row) => row.children ?? []);
  const itemIds = [...report.approvals.map(({ item }) => item), ...[...report.rows, ...children].map(({ id }) => id)];
  const details: LoadedDetails = {
    steps: await loadDetails(reader, "steps", report.sessions.map(({ session }) => String(session)).reverse()),
    evidence: await loadDetails(reader, "evidence", itemIds),
    itemDiff: await loadDetails(reader, "itemDiff", itemIds),
    fileDiff: await loadDetails(reader, "fileDiff", Object.keys(report.changes)),
  };
  for (const { baseline, evidence } of details.evidence.values()) {
    for (const result of [...baseline, ...(evidence?.results ?? [])]) removeHiddenOutput(result);
  }
  const services: PageServices = {
    placeholder: 'Omitted to keep this file small. "pawl ui" shows it.',
    useDetail: (kind, key) => details[kind].get(key),
  };
  const style = readAsset("page.css");
  const head = (
    <>
      <meta http-equiv="Content-Security-Policy" content={`${BASE_POLICY}; style-src ${createHashSource(style)}`} />
      <title>{`${report.headline.title} · ${report.title}`}</title>
    </>
  );
  const body = (
    <PageContext.Provider value={services}>
      <Page report={report} />
    </PageContext.Provider>
  );
  return createHtmlDocument(renderToString(head), style, renderToString(body));
}

async function loadDetails<Kind extends keyof Details>(
  reader: ReportReader,
  kind: Kind,
  keys: string[],
): Promise<Map<string, Details[Kind]>> {
  const details = new Map<string, Details[Kind]>();
  let remainingChars = MAX_DETAIL_CHARS;
  for (const key of new Set(keys)) {
    if (remainingChars <= 0) break;
    const detail = await reader.readDetail(kind, key);
    details.set(key, detail);
    remainingChars -= JSON.stringify(detail).length;
  }
  return details;
}

/** The report may be saved in the workspace, where a model could read it. */
function removeHiddenOutput(result: CheckResult): void {
  if (!result.check.hidden) return;
  result.reason = undefined;
  result.output = 'The check is hidden. "pawl ui" shows its output.';
}

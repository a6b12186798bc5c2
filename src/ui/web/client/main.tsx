import { render, type VNode } from "preact";
import { useEffect } from "preact/hooks";
import { PageContext, type PageServices } from "../../report/components/context.ts";
import { Page, PageHeader } from "../../report/components/page.tsx";
import type { ReportResponse } from "../routes.ts";
import { useReportFeed, useResource } from "./api.ts";
import { ApprovalForm, GuidanceForm, RejectForm, ReplyForm, StopButton } from "./forms.tsx";
import { getRunUrl, RunMenu } from "./run-list.tsx";

interface RunProps {
  report: NonNullable<ReportResponse>;
  error?: string;
}

function App(): VNode {
  const { report, error } = useReportFeed(new URLSearchParams(location.search).get("run") ?? undefined);
  if (report) return <LivePage report={report} error={error} />;
  return (
    <>
      <PageHeader />
      <main>
        <div class="overview">
          <h1>{report === null ? "No run yet" : error ? "Cannot read the run" : "Reading the run…"}</h1>
          <p class="muted">
            {error ?? (report === null && 'Start one with "pawl run" or "pawl do", and it will appear here.')}
          </p>
        </div>
      </main>
    </>
  );
}

function LivePage({ report, error }: RunProps): VNode {
  const { run, questions, approvals, headline, title } = report;
  const documentTitle = `${questions.length + approvals.length > 0 ? "Action needed" : headline.title} · ${title}`;
  useEffect(() => {
    document.title = documentTitle;
  }, [documentTitle]);
  const services: PageServices = {
    placeholder: "Loading…",
    useDetail: (kind, key, version) => useResource(`runs/${run}/${kind}?${new URLSearchParams({ key })}`, version),
    controls: {
      toolbar: <Toolbar report={report} error={error} />,
      guidanceForm: <GuidanceForm report={report} />,
      renderReplyForm: (question) => <ReplyForm report={report} question={question} />,
      renderApprovalForm: (approval) => <ApprovalForm report={report} approval={approval} />,
      renderRejectForm: (row) => <RejectForm report={report} row={row} />,
    },
  };
  return (
    <PageContext.Provider value={services}>
      <Page report={report} />
    </PageContext.Provider>
  );
}

function Toolbar({ report, error }: RunProps): VNode {
  const { run, latestRun = run, live, headline } = report;
  return (
    <>
      {error && (
        <span role="alert" class="bad">
          {error}
        </span>
      )}
      {!error && latestRun !== run && <a href={getRunUrl(latestRun)}>Open the latest run</a>}
      {!error && live && <StopButton report={report} />}
      <RunMenu currentRun={run} version={`${latestRun}/${headline.title}`} />
    </>
  );
}

render(<App />, document.body);

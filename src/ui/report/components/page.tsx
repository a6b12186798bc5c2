import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { formatCount } from "../../../core/text.ts";
import { joinParts } from "../../view-model/format.ts";
import { compactFields } from "../../view-model/labels.ts";
import type { Report } from "../../view-model/report.ts";
import { PageContext } from "./context.ts";
import { ItemDiff, ItemsCard } from "./items.tsx";
import { ContextCard, MetricCard } from "./plots.tsx";
import {
  ArgumentList,
  Badge,
  Card,
  Detail,
  Diff,
  Disclosure,
  FieldList,
  NoteCard,
  NoteRow,
  type ParentProps,
  RowList,
} from "./primitives.tsx";
import { TimelineCard } from "./sessions.tsx";

interface ReportProps {
  report: Report;
}

const CHANGE_CLASSES = { added: "good", changed: "muted", deleted: "bad" };

export function Page({ report }: ReportProps): VNode {
  const { controls } = useContext(PageContext);
  return (
    <>
      <PageHeader>{controls?.toolbar}</PageHeader>
      <main>
        <Overview report={report} />
        <PendingRequestsCard report={report} />
        <NextStepsCard report={report} />
        <NoteCard title="Failures" notes={report.failures} />
        <NoteCard title="Warnings" notes={report.warnings} />
        <ItemsCard rows={report.rows} />
        {report.rows.map(
          ({ id, metric, progress }) => metric && <MetricCard key={id} item={id} metric={metric} progress={progress} />,
        )}
        <div class="columns">
          <div>
            <ChangesCard report={report} />
            <NoteCard title="User input" notes={report.userInput.toReversed()} />
          </div>
          <div>
            {controls?.guidanceForm}
            <ContextCard context={report.context} />
            <NoteCard title="External effects" notes={report.effects} />
          </div>
        </div>
        <TimelineCard report={report} />
      </main>
    </>
  );
}

export function PageHeader({ children }: ParentProps): VNode {
  return (
    <header class="page-header">
      <strong class="grow">Pawl</strong>
      {children}
    </header>
  );
}

function Overview({ report: { title, goal, headline, stats, run, worker, timeRange } }: ReportProps): VNode {
  return (
    <>
      <div class="overview">
        <h1>{title}</h1>
        <p class="inline" role="status">
          <Badge severity={headline.severity}>{headline.title}</Badge>
          <span>{headline.text}</span>
        </p>
        <p class="muted metadata">{joinParts(timeRange, worker, `run ${run}`)}</p>
        {goal && goal.trim() !== title && (
          <Disclosure kind="compact" summary={<span class="muted">Full task</span>}>
            <p class="prose">{goal}</p>
          </Disclosure>
        )}
      </div>
      <dl class="stats">
        {stats.map(({ label, value, detail }) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd class="value">{value}</dd>
            <dd class="muted">{detail}</dd>
          </div>
        ))}
      </dl>
    </>
  );
}

function PendingRequestsCard({ report: { questions, approvals } }: ReportProps): VNode | null {
  const { controls } = useContext(PageContext);
  const questionRows = questions.map((question) => (
    <NoteRow key={question.id} note={question}>
      <ArgumentList args={question.args} />
      {controls ? (
        controls.renderReplyForm(question)
      ) : (
        <FieldList fields={compactFields([{ label: "Choices", text: question.choices.join(" / ") }])} />
      )}
    </NoteRow>
  ));
  const approvalRows = approvals.map((approval) => (
    <NoteRow key={`${approval.item}/${approval.changeHash}`} note={approval}>
      <ItemDiff item={approval.item} version={approval.changeHash} focusPaths={approval.paths} />
      {controls?.renderApprovalForm(approval)}
    </NoteRow>
  ));
  const rows = [...questionRows, ...approvalRows];
  return rows.length === 0 ? null : (
    <Card title="Action needed">
      <RowList limit={10} overflowLabel="more requests" rows={rows} />
    </Card>
  );
}

function NextStepsCard({ report: { nextSteps, live } }: ReportProps): VNode | null {
  return live || nextSteps.length === 0 ? null : (
    <Card title="Next steps">
      <div class="note commands">
        {nextSteps.map(([command, purpose]) => (
          <p key={command} class="inline">
            <code>{command}</code>
            <span class="muted">{purpose}</span>
          </p>
        ))}
      </div>
    </Card>
  );
}

function ChangesCard({ report: { changes, changeCount, diffVersion } }: ReportProps): VNode {
  const rows = changes.map(({ path, kind }, index) => {
    const summary = (
      <>
        <code class="grow">{path}</code>
        <span class={CHANGE_CLASSES[kind]}>{kind}</span>
      </>
    );
    return (
      <Disclosure key={path} kind="file" summary={summary}>
        <Detail
          kind="fileDiff"
          detailKey={String(index)}
          version={diffVersion}
          render={(patch) => <Diff patch={patch} />}
        />
      </Disclosure>
    );
  });
  const prefix = changes.length < changeCount ? `The first ${changes.length} of ` : "";
  return (
    <Card title="Changed files" subtitle={prefix + formatCount(changeCount, "file")}>
      <RowList limit={10} overflowLabel="more files" rows={rows} />
      {rows.length === 0 && <p class="empty">No file has changed.</p>}
    </Card>
  );
}

import type { VNode } from "preact";
import { sumBy } from "../../../core/sum.ts";
import { formatCount } from "../../../core/text.ts";
import { formatDuration, formatLocalTime } from "../../view-model/format.ts";
import { STOP_REASONS, type StatusLabel } from "../../view-model/labels.ts";
import type { Report } from "../../view-model/report.ts";
import type { Step } from "../../view-model/steps.ts";
import type { SessionSummary } from "../../view-model/timeline.ts";
import { ArgumentList, Badge, Card, Detail, Diff, Disclosure, RowList } from "./primitives.tsx";

type Interval = Pick<SessionSummary, "from" | "to">;

interface RowProps {
  /** The working time that the whole track represents. */
  range: Interval;
  live: boolean;
}

const MIN_BAR_PERCENT = 1.5;
const RUNNING: StatusLabel = { title: "running", severity: "busy" };

const getInterval = (sessions: SessionSummary[]): Interval => ({
  from: Math.min(...sessions.map(({ from }) => from)),
  to: Math.max(...sessions.map(({ to }) => to)),
});

export function TimelineCard({ report: { sessions, sessionCount, live } }: { report: Report }): VNode {
  const range = getInterval(sessions);
  const groups = new Map<string | number, SessionSummary[]>();
  for (const session of sessions.toReversed()) {
    const key = session.parent ?? session.session;
    groups.set(key, [...(groups.get(key) ?? []), session]);
  }
  const rows = [...groups].map(([key, group]) => <SessionGroup key={key} sessions={group} range={range} live={live} />);
  const prefix = sessions.length < sessionCount ? `The last ${sessions.length} of ` : "";
  return (
    <Card title="Timeline" subtitle={`${prefix}${formatCount(sessionCount, "session")}, newest first`}>
      <RowList limit={20} overflowLabel="earlier sessions" rows={rows} />
      {rows.length === 0 && <p class="empty">No session has started.</p>}
    </Card>
  );
}

/** Renders one session, or all sessions of a `foreach` item as one row. */
function SessionGroup({ sessions, range, live }: { sessions: SessionSummary[] } & RowProps): VNode {
  const rows = sessions.map((session) => <Session key={session.session} summary={session} range={range} live={live} />);
  const [newest] = sessions;
  if (!newest?.parent) return <>{rows}</>;
  const label: StatusLabel = { title: formatCount(sessions.length, "session"), severity: "plain" };
  const group = {
    ...newest,
    ...getInterval(sessions),
    item: newest.parent,
    startedAt: sessions.at(-1)?.startedAt ?? 0,
    turns: sumBy(sessions, ({ turns }) => turns),
  };
  return (
    <Disclosure kind="group" summary={<SessionHeading summary={group} label={label} range={range} live={live} />}>
      <RowList limit={20} overflowLabel="earlier sessions" rows={rows} />
    </Disclosure>
  );
}

function SessionHeading(props: { summary: SessionSummary; label: StatusLabel } & RowProps): VNode {
  const { label, range, live } = props;
  const { item, startedAt, from, to, turns, activity } = props.summary;
  const toPercent = (ms: number): number => ((100 - MIN_BAR_PERCENT) * ms) / (range.to - range.from || 1);
  const [x, width] = [toPercent(from - range.from), toPercent(to - from) + MIN_BAR_PERCENT];
  const time = formatLocalTime(startedAt);
  return (
    <>
      <time class="muted" title={time}>
        {time.slice(11, 16)}
      </time>
      <span class="grow">
        <strong>{item ?? "chat"}</strong>
        {live && activity && <span class="muted clamp">{activity}</span>}
      </span>
      <svg class={`track ${label.severity}`} aria-hidden="true">
        <rect x={`${x}%`} width={`${width}%`} height="100%" rx="3" />
      </svg>
      <span class="usage muted">{`${formatCount(turns, "turn")} · ${formatDuration(to - from)}`}</span>
      <span class="stop">
        <Badge severity={label.severity}>{label.title}</Badge>
      </span>
    </>
  );
}

function Session({ summary, range, live }: { summary: SessionSummary } & RowProps): VNode {
  const { session, stop, seq, recordsCalls } = summary;
  const label = stop || !live ? STOP_REASONS[stop?.reason ?? "crashed"] : RUNNING;
  const renderSteps = (steps: Step[]): VNode => (
    <>
      {steps.map((step, index) => (
        <StepRow key={index} step={step} />
      ))}
    </>
  );
  return (
    <Disclosure kind="session" summary={<SessionHeading summary={summary} label={label} range={range} live={live} />}>
      <h3>{`Session ${session}`}</h3>
      {!recordsCalls && <p class="warn">An external agent did this work. Its tool calls were not recorded.</p>}
      <Detail kind="steps" detailKey={String(session)} version={String(seq)} render={renderSteps} />
      {stop?.detail && <p class="muted prose">Ended: {stop.detail}</p>}
    </Disclosure>
  );
}

function StepRow({ step: { kind, severity, label, text, result, args, output, diff } }: { step: Step }): VNode {
  const row = (
    <>
      <span class={`label ${severity}`}>{label}</span>
      {kind === "call" ? <code class="grow">{text}</code> : <span class="grow prose">{text}</span>}
      <span class={severity}>{result}</span>
    </>
  );
  if (kind !== "call") return <div class={`step ${kind}`}>{row}</div>;
  return (
    <Disclosure kind="compact call" summary={row}>
      <ArgumentList args={args} />
      {diff && <Diff patch={diff} />}
      <pre>{output}</pre>
    </Disclosure>
  );
}

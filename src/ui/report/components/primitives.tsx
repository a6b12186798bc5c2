import { type ComponentChildren, Fragment, type VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import type { Field, Note, Severity } from "../../view-model/labels.ts";
import type { Details } from "../../view-model/report.ts";
import { PageContext } from "./context.ts";

export interface ParentProps {
  children?: ComponentChildren;
}

const DIFF_LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

export const Badge = ({ severity, children }: { severity: Severity } & ParentProps): VNode => (
  <span class={`badge ${severity}`}>{children}</span>
);

export function Card({ title, subtitle, children }: { title: string; subtitle?: string } & ParentProps): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {subtitle && <span class="muted">{subtitle}</span>}
      </header>
      {children}
    </section>
  );
}

/** An expandable row that needs no script. The live page renders, and so fetches, its content only while it is open. */
export function Disclosure(props: { kind: string; summary: ComponentChildren; open?: boolean } & ParentProps): VNode {
  const [isOpen, setOpen] = useState(props.open ?? false);
  const isLazy = useContext(PageContext).controls !== undefined;
  return (
    <details class={`disclosure ${props.kind}`} open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {(isOpen || !isLazy) && <div class="content">{props.children}</div>}
    </details>
  );
}

/** Shows the first `limit` rows, and the others in a disclosure labelled with their count and `overflowLabel`. */
export function RowList({
  limit,
  overflowLabel,
  rows,
}: {
  limit: number;
  overflowLabel: string;
  rows: VNode[];
}): VNode {
  return (
    <>
      {rows.slice(0, limit)}
      {rows.length > limit && (
        <Disclosure kind="overflow" summary={`${rows.length - limit} ${overflowLabel}`}>
          {rows.slice(limit)}
        </Disclosure>
      )}
    </>
  );
}

export function Detail<Kind extends keyof Details>(props: {
  kind: Kind;
  detailKey: string;
  version: string;
  render(detail: Details[Kind]): VNode;
}): VNode {
  const { useDetail, placeholder } = useContext(PageContext);
  const detail = useDetail(props.kind, props.detailKey, props.version);
  return detail === undefined ? <p class="muted">{placeholder}</p> : props.render(detail);
}

export function NoteRow({ note, children }: { note: Note } & ParentProps): VNode {
  return (
    <div class="note">
      <p class="inline">
        <Badge severity={note.severity}>{note.title}</Badge>
        {note.item && <strong>{note.item}</strong>}
      </p>
      <p class="prose">{note.text}</p>
      <FieldList fields={note.fields} />
      {children}
    </div>
  );
}

export function NoteCard({ title, notes }: { title: string; notes: Note[] }): VNode | null {
  return notes.length === 0 ? null : (
    <Card title={title}>
      <RowList limit={6} overflowLabel="more" rows={notes.map((note, index) => <NoteRow key={index} note={note} />)} />
    </Card>
  );
}

export function FieldList({ fields = [] }: { fields?: Field[] }): VNode | null {
  return fields.length === 0 ? null : (
    <dl class="fields">
      {fields.map(({ label, text, code }, index) => (
        <Fragment key={index}>
          <dt>{label}</dt>
          <dd class="prose">{code ? <code>{text}</code> : text}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

export const ArgumentList = ({ args = [] }: { args?: [name: string, value: string][] }): VNode => (
  <FieldList fields={args.map(([label, text]) => ({ label, text, code: true }))} />
);

/** Renders the diff of one file. The header is omitted if there are hunks, because the parent row names the file. */
export function Diff({ patch }: { patch: string }): VNode {
  const hunkOffset = patch.search(/^@@ /m);
  const lines = patch.slice(Math.max(0, hunkOffset)).trimEnd().split("\n");
  return (
    <pre class="diff">
      {lines.map((line, index) => (
        <span key={index} class={hunkOffset < 0 ? undefined : DIFF_LINE_CLASSES[line.charAt(0)]}>{`${line}\n`}</span>
      ))}
    </pre>
  );
}

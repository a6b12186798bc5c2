import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { CheckResult } from "../../../core/evidence.ts";
import { describeCheck } from "../../../core/plan.ts";
import { formatCount } from "../../../core/text.ts";
import { joinParts } from "../../view-model/format.ts";
import type { ItemRow } from "../../view-model/item-rows.ts";
import { PROOFS, STATES } from "../../view-model/labels.ts";
import type { Details } from "../../view-model/report.ts";
import { PageContext } from "./context.ts";
import { Badge, Card, Detail, Diff, Disclosure, FieldList, RowList } from "./primitives.tsx";

/** The files of a longer diff start collapsed. */
const MAX_EXPANDED_FILES = 5;

export function ItemsCard({ rows }: { rows: ItemRow[] }): VNode | null {
  return rows.length === 0 ? null : (
    <Card title="Items" subtitle="Expand an item for its diff and evidence">
      <RowList limit={30} overflowLabel="more items" rows={rows.map((row) => <Item key={row.id} row={row} />)} />
    </Card>
  );
}

function Item({ row }: { row: ItemRow }): VNode {
  const { id, task, state, proof, progress, fraction, remarks, details, children, version } = row;
  const { controls } = useContext(PageContext);
  const summary = (
    <>
      <span class="grow">
        <strong>{id}</strong>
        <span class="muted clamp">{task}</span>
        {progress && (
          <span class="inline progress">
            {fraction !== undefined && <progress value={fraction} aria-label="Finished values" />}
            {progress}
          </span>
        )}
        {remarks[0] && <span class="warn clamp">{`${remarks[0].label}: ${remarks[0].text}`}</span>}
      </span>
      <span class="state">
        <Badge severity={STATES[state].severity}>{state}</Badge>
        {proof && <span class="muted" title={PROOFS[proof]}>{`proof: ${proof}`}</span>}
      </span>
    </>
  );
  return (
    <Disclosure kind="item" summary={summary}>
      <FieldList fields={[{ label: "Task", text: task }, ...remarks, ...details]} />
      {children ? (
        <ForeachValues rows={children} total={row.childCount ?? 0} />
      ) : (
        <>
          <ItemDiff item={id} version={version} />
          <Detail
            kind="evidence"
            detailKey={id}
            version={version}
            render={(detail) => <Evidence item={id} {...detail} />}
          />
        </>
      )}
      {row.isRejectable && controls?.renderRejectForm(row)}
    </Disclosure>
  );
}

function ForeachValues({ rows, total }: { rows: ItemRow[]; total: number }): VNode {
  return (
    <>
      <h3>{rows.length < total ? `${rows.length} of ${total} values` : "Values"}</h3>
      <div class="nested">
        <RowList limit={10} overflowLabel="more values" rows={rows.map((row) => <Item key={row.id} row={row} />)} />
      </div>
    </>
  );
}

/** If `focusPaths` is set, only those files start expanded. */
export function ItemDiff({
  item,
  version,
  focusPaths,
}: {
  item: string;
  version: string;
  focusPaths?: string[];
}): VNode {
  const render = ({ files, fileCount, isTruncated }: Details["itemDiff"]): VNode => (
    <>
      <h3>{fileCount === 0 ? "No changes" : `Diff · ${formatCount(fileCount, "file")}`}</h3>
      {files.map(({ path, patch, added, removed }, index) => {
        const summary = (
          <>
            <code class="grow">{path}</code>
            <span class="good">+{added}</span>
            <span class="bad">−{removed}</span>
          </>
        );
        return (
          <Disclosure
            key={index}
            kind="compact"
            summary={summary}
            open={focusPaths?.includes(path) ?? fileCount <= MAX_EXPANDED_FILES}
          >
            <Diff patch={patch} />
          </Disclosure>
        );
      })}
      {isTruncated && <p class="muted">{`"pawl diff ${item}" shows the other files.`}</p>}
    </>
  );
  return <Detail kind="itemDiff" detailKey={item} version={version} render={render} />;
}

function Evidence({ item, baseline, evidence }: { item: string } & Details["evidence"]): VNode {
  const title = evidence?.passed ? "Checks after the work" : "Checks at the last attempt";
  return (
    <>
      <CheckResults title="Checks before the work" item={item} results={baseline} />
      <CheckResults
        title={joinParts(title, `snapshot ${evidence?.snapshot.slice(0, 12)}`)}
        item={item}
        results={evidence?.results ?? []}
      />
    </>
  );
}

function CheckResults({ title, item, results }: { title: string; item: string; results: CheckResult[] }): VNode | null {
  return results.length === 0 ? null : (
    <>
      <h3>{title}</h3>
      {results.map((result, index) => (
        <CheckResultRow key={index} result={result} owner={result.item !== item && (result.item ?? "guard")} />
      ))}
    </>
  );
}

function CheckResultRow({ result, owner }: { result: CheckResult; owner: string | false }): VNode {
  const { check, outcome, reason, tests, output } = result;
  const counts = tests && `${tests.passed} passed, ${tests.failed} failed, ${tests.skipped} skipped`;
  const summary = (
    <span class="grow inline">
      <Badge severity={outcome === "passed" ? "good" : outcome === "failed" ? "bad" : "warn"}>{outcome}</Badge>
      <code>{describeCheck(check)}</code>
      <span class="muted">{joinParts(owner, check.hidden && "hidden", reason, counts)}</span>
    </span>
  );
  return (
    <Disclosure kind="compact" summary={summary}>
      <pre>{output.trimEnd() || "(no output)"}</pre>
    </Disclosure>
  );
}

import { type ItemEvidence, RunReader } from "../../api/records/reader.ts";
import type { StoredRun } from "../../api/records/runs.ts";
import type { RunStatus } from "../../api/records/status.ts";
import type { Event, Operation } from "../../core/events.ts";
import type { FileChange } from "../../core/snapshot.ts";
import { sumBy } from "../../core/sum.ts";
import { truncateMiddle, truncateToLine } from "../../core/text.ts";
import { escapePatchControls, sanitizeData } from "../safe-text.ts";
import { type ContextSummary, ContextUsage } from "./context-usage.ts";
import { listFailures, UnresolvedErrors } from "./failures.ts";
import { formatCounts } from "./format.ts";
import { compactFields, type Note, RUNNING, type StatusLabel } from "./labels.ts";
import { listSteps, type Step } from "./steps.ts";
import { type RunSummary, sanitizeStatus, summarizeRun } from "./summary.ts";
import { type SessionSummary, Timeline } from "./timeline.ts";
import { UserInput } from "./user-input.ts";
import { Warnings } from "./warnings.ts";

/** The summary of a run and its history, as the reports and the page show them. */
export interface Report extends RunSummary {
  run: string;
  worker: string;
  live: boolean;
  failures: Note[];
  warnings: Note[];
  userInput: Note[];
  effects: Note[];
  /** At most `MAX_CHANGES` of the `changeCount` changed files. */
  changes: FileChange[];
  changeCount: number;
  /** Changes whenever a file's diff may have. */
  diffVersion: string;
  sessions: SessionSummary[];
  sessionCount: number;
  context: ContextSummary;
}

export interface FileDiff {
  path: string;
  patch: string;
  added: number;
  removed: number;
}

/** The large parts of a report, which are read on demand. The comments name each one's key. */
export interface Details {
  /** A session number. */
  steps: Step[];
  /** An item id. */
  evidence: ItemEvidence;
  /** An item id. A file has several diffs if another item changed it in between. */
  itemDiff: { files: FileDiff[]; fileCount: number; isTruncated: boolean };
  /** An index into `Report.changes`, because a redacted path no longer identifies its file. */
  fileDiff: string;
}

const MAX_CHANGES = 1000;
const MAX_EFFECTS = 200;
const MAX_ITEM_FILES = 100;
const MAX_PATCH_BYTES = 60_000;

const EFFECT_LABELS: Record<NonNullable<Operation["outcome"]>, StatusLabel> = {
  succeeded: { title: "Succeeded", severity: "good" },
  failed: { title: "Failed", severity: "bad" },
  unknown: { title: "Unknown", severity: "warn" },
};

/** Builds the report of one run, reading each event once. All results are redacted and free of control characters. */
export class ReportReader {
  readonly #reader: RunReader;
  readonly #timeline = new Timeline();
  readonly #context = new ContextUsage();
  readonly #errors = new UnresolvedErrors();
  readonly #warnings = new Warnings();
  readonly #userInput = new UserInput();
  #status?: RunStatus;

  constructor(readonly stored: StoredRun) {
    this.#reader = new RunReader(stored);
  }

  async readReport(): Promise<Report> {
    const projections = [this.#timeline, this.#context, this.#errors, this.#warnings, this.#userInput];
    this.#status = await this.#reader.readStatus((event, offset) => {
      for (const projection of projections) projection.apply(event, offset);
    });
    // Redact before formatting too: truncation could leave part of a secret that no longer matches.
    const status = this.#reader.redact(sanitizeStatus(this.#status));
    return {
      ...summarizeRun(status),
      ...this.#clean({
        run: this.stored.run.id,
        worker: status.settings?.worker ?? "",
        live: status.live,
        failures: listFailures(status, this.#errors),
        warnings: this.#warnings.list(status),
        userInput: this.#userInput.notes,
        effects: listEffects(this.#reader.listExternalOperations(), status.live),
        changes: status.changes.slice(0, MAX_CHANGES),
        changeCount: status.changes.length,
        diffVersion: `${status.snapshot}-${status.changes.length}`,
        sessions: [...this.#timeline.sessions.values()],
        sessionCount: status.sessions,
        context: this.#context.summary,
      }),
    };
  }

  /** Returns a detail as of the last `readReport`. */
  async readDetail<Kind extends keyof Details>(kind: Kind, key: string): Promise<Details[Kind]> {
    return this.#detailReaders[kind](key);
  }

  readonly #detailReaders: { [Kind in keyof Details]: (key: string) => Details[Kind] | Promise<Details[Kind]> } = {
    steps: (session) =>
      listSteps(this.#readSessionEvents(Number(session)), (id) => this.#clean(this.#reader.getAnswer(id))),
    evidence: (item) => this.#clean(this.#reader.readItemEvidence(item)),
    itemDiff: async (item) => {
      const patches = (await this.#reader.readItemDiff(item)).split(/^(?=diff --git )/m).filter(Boolean);
      return {
        files: patches.slice(0, MAX_ITEM_FILES).map(parseFileDiff),
        fileCount: new Set(patches.map((patch) => patch.split("\n", 1)[0])).size,
        isTruncated: patches.length > MAX_ITEM_FILES,
      };
    },
    fileDiff: async (index) =>
      this.#status ? preparePatch(await this.#reader.readFileDiff(this.#status, Number(index))) : "",
  };

  *#readSessionEvents(session: number): Generator<Event> {
    const summary = this.#timeline.sessions.get(session);
    if (!summary) return;
    for (const event of this.#reader.readJournal(summary.offset)) {
      if (event.seq > summary.seq) return;
      if (event.session === session && event.type !== "context.set") yield this.#clean(event);
    }
  }

  /** Events are redacted when they are written. This also covers file names, and secrets that were added since. */
  #clean<Data>(data: Data): Data {
    return this.#reader.redact(sanitizeData(data));
  }
}

const preparePatch = (patch: string): string => truncateMiddle(escapePatchControls(patch), MAX_PATCH_BYTES);

function parseFileDiff(patch: string): FileDiff {
  const hunkLines = patch.slice(patch.search(/^@@ |$(?![\s\S])/m)).split("\n");
  const countLines = (prefix: string): number => sumBy(hunkLines, (line) => Number(line.startsWith(prefix)));
  const prepared = preparePatch(patch);
  const path = /^diff --git "?a\/(.*?)"? "?b\/\1"?$/m.exec(prepared)?.[1] ?? "";
  return { path, patch: prepared, added: countLines("+"), removed: countLines("-") };
}

/** Sorts the operations that succeeded last, so that truncating the list cannot hide a failure. */
function listEffects(operations: Operation[], live: boolean): Note[] {
  const notes = operations.map(
    ({ outcome, item, summary, operation, result }): Note => ({
      ...(outcome || !live ? EFFECT_LABELS[outcome ?? "unknown"] : RUNNING),
      item,
      text: truncateToLine(summary, 300),
      fields: compactFields([
        { label: "Result", text: result && truncateToLine(result, 200) },
        { label: "Operation", text: operation, code: true },
      ]),
    }),
  );
  notes.sort((a, b) => Number(a.severity === "good") - Number(b.severity === "good"));
  const omitted = notes.splice(MAX_EFFECTS).map(({ title }) => title.toLowerCase());
  return omitted.length > 0 ? [...notes, { severity: "plain", title: "Omitted", text: formatCounts(omitted) }] : notes;
}

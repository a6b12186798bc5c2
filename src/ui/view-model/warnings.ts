import type { RunStatus } from "../../api/records/status.ts";
import type { Event, EventOf } from "../../core/events.ts";
import { type Check, describeCheck, type Plan } from "../../core/plan.ts";
import { formatList } from "../../core/text.ts";
import type { Field, Note } from "./labels.ts";

const MAX_NOTES_PER_TITLE = 50;
const CHECK_OPTIONS = ["hidden", "timeoutMs", "repeat", "junit", "minTests"];

/** Collects the events that affect how far a run's result can be trusted. */
export class Warnings {
  /** Duplicate notes are stored once. */
  readonly #groupsByTitle = new Map<string, { notes: Map<string, Note>; omittedCount: number }>();
  #plan?: Plan;

  list({ items, staleFiles, superseded }: RunStatus): Note[] {
    const notes = [...this.#groupsByTitle].flatMap(([title, group]): Note[] => [
      ...group.notes.values(),
      ...(group.omittedCount > 0 ? [createInfo(title, `${group.omittedCount} more are in the log.`)] : []),
    ]);
    if (superseded) notes.unshift(createInfo("Older run", "Shown as it ended. Its files may have changed since."));
    if (items.some(({ stale }) => stale))
      notes.unshift(createWarning("Stale evidence", `Changed since the checks last ran: ${formatList(staleFiles)}`));
    return notes;
  }

  apply(event: Event): void {
    for (const note of this.#createNotes(event)) {
      const group = this.#groupsByTitle.get(note.title) ?? { notes: new Map(), omittedCount: 0 };
      const key = JSON.stringify(note);
      if (group.notes.size < MAX_NOTES_PER_TITLE) group.notes.set(key, note);
      else if (!group.notes.has(key)) group.omittedCount += 1;
      this.#groupsByTitle.set(note.title, group);
    }
  }

  #createNotes(event: Event): Note[] {
    switch (event.type) {
      case "plan.loaded": {
        const previous = this.#plan;
        this.#plan = event.plan;
        return previous ? comparePlans(previous, event.plan) : [];
      }
      case "protection.restored": {
        const files = formatList(event.changes.map(({ path, kind }) => `${path} (${kind})`));
        return [createWarning("Protected files restored", files, event.item)];
      }
      case "evidence.recorded":
        return listFlakyChecks(event);
      case "session.started":
        return event.recordsCalls
          ? []
          : [createInfo("Calls not recorded", `${event.worker} is an external agent: only its result is recorded.`)];
      case "run.opened":
        return event.settings.sandbox === "none"
          ? [createWarning("No sandbox", "Commands and checks ran with no isolation.")]
          : [];
      case "item.reopened":
        return [createWarning("Reopened", event.reason, event.item)];
      case "run.rewound":
        return [createInfo("Rewound", `Files and item states were restored (pawl rewind ${event.target}).`)];
      default:
        return [];
    }
  }
}

const createWarning = (title: string, text: string, item?: string): Note => ({ severity: "warn", title, item, text });

const createInfo = (title: string, text: string): Note => ({ severity: "plain", title, text });

const listFlakyChecks = ({ evidence }: EventOf<"evidence.recorded">): Note[] =>
  evidence.results
    .filter(({ outcome }) => outcome === "flaky")
    .map(({ item, check }) => ({
      ...createWarning("Flaky check", "It both passed and failed on the same files.", item),
      fields: [{ label: "Check", text: describeCheck(check), code: true }],
    }));

function comparePlans(before: Plan, after: Plan): Note[] {
  const currentItems = new Map(after.items.map((item) => [item.id, item]));
  const itemNotes = before.items.flatMap(({ id, checks, rubric }): Note[] => {
    const current = currentItems.get(id);
    if (!current) return [createWarning("Item removed", "It was removed from the plan during the run.", id)];
    const note = createWarning("Check changed", "It was changed during the run, so earlier evidence is void.", id);
    return compareChecks(note, formatChecks(checks, rubric), formatChecks(current.checks, current.rubric));
  });
  const guardNote = createWarning("Guards changed", "They were changed during the run.");
  return [...itemNotes, ...compareChecks(guardNote, formatChecks(before.guards), formatChecks(after.guards))];
}

/** Returns `note` with the old and new checks as fields, or nothing if they are equal. */
function compareChecks(note: Note, before: string[], after: string[]): Note[] {
  if (before.join("\n") === after.join("\n")) return [];
  const toFields = (label: string, lines: string[]): Field[] =>
    lines.length > 0 ? lines.map((text) => ({ label, text, code: true })) : [{ label, text: "none" }];
  return [{ ...note, fields: [...toFields("Old", before), ...toFields("New", after)] }];
}

/** Includes each check's options, so that a change to an option is detected. */
function formatChecks(checks: Check[], rubric?: string): string[] {
  const lines = checks.map((check) => {
    const options = Object.entries(check).filter(([key]) => CHECK_OPTIONS.includes(key));
    return describeCheck(check) + options.map(([key, value]) => ` (${key}: ${value})`).join("");
  });
  return rubric ? [...lines, `rubric: ${rubric}`] : lines;
}

import type { EventOf, RunSettings } from "../../../core/events.ts";
import type { Evidence } from "../../../core/evidence.ts";
import { computeHash } from "../../../core/hash.ts";
import { describeCheck, type Item, type Plan } from "../../../core/plan.ts";
import { formatCount, formatList, truncateToLine } from "../../../core/text.ts";
import { formatExcludedPaths, formatSettings } from "../settings-lines.ts";
import type { TerminalWriter } from "../writer.ts";

const MAX_BASELINE_WARNINGS = 5;
/** A shell's message for exit code 127. */
const COMMAND_NOT_FOUND = /([\w.+-]+): (?:command )?not found/;

/** Formats a run's settings, plan, check files and baseline. Settings and check files are shown only if they changed. */
export class SetupFormatter {
  #plan?: Plan;
  #itemsById = new Map<string, Item>();
  readonly #lastShown = new Map<string, string>();
  readonly #itemsWithoutFailingCheck = new Set<string>();

  constructor(private readonly writer: TerminalWriter) {}

  getTask = (item: string): string => this.#itemsById.get(item)?.do ?? "";

  hasFailingBaseline = (item: string): boolean => !this.#itemsWithoutFailingCheck.has(item);

  formatSettings(settings: RunSettings): string[] {
    return this.#hasChanged("settings", settings) ? formatSettings(settings, this.writer) : [];
  }

  formatProtection({ paths, uncovered }: EventOf<"protection.set">): string[] {
    const { writer } = this;
    if (!this.#hasChanged("protection", [paths, uncovered])) return [];
    return [...writer.formatField("Protected", formatList(paths, 20)), ...formatExcludedPaths(uncovered, writer)];
  }

  /** A mistyped program name would otherwise appear only as "exit 127", after every attempt has failed. */
  formatMissingPrograms({ results }: Evidence): string[] {
    const names = results.flatMap(
      ({ exitCode, output }) => (exitCode === 127 && COMMAND_NOT_FOUND.exec(output)?.[1]) || [],
    );
    return [...new Set(names)]
      .filter((name) => this.#hasChanged(`missing ${name}`, true))
      .slice(0, MAX_BASELINE_WARNINGS)
      .flatMap((name) =>
        this.writer.formatWarning(
          `A check needs ${name}, which is not found. Unless the work provides it, fix the check.`,
        ),
      );
  }

  formatPlan(plan: Plan): string[] {
    const changedItems = plan.items.filter(({ id, checks }) => {
      const previous = this.#itemsById.get(id);
      return previous && computeHash(previous.checks) !== computeHash(checks);
    });
    this.#plan = plan;
    this.#itemsById = new Map(plan.items.map((item) => [item.id, item]));
    const text = `${truncateToLine(plan.goal, 200)} (${formatCount(plan.items.length, "item")})`;
    return [
      ...this.writer.formatField("Plan", text),
      ...changedItems.flatMap(({ id, checks }) =>
        this.writer.formatWarning(
          `The checks of ${id} changed, which voids its evidence. Now: ${formatList(checks.map(describeCheck), 3)}`,
        ),
      ),
    ];
  }

  formatBaseline({ item: id, passedBefore }: EventOf<"item.entered">): string[] {
    const item = this.#itemsById.get(id);
    const hasNoCheck = item?.checks.length === 0;
    this.#itemsWithoutFailingCheck.delete(id);
    if (!passedBefore && !hasNoCheck) return [];
    this.#itemsWithoutFailingCheck.add(id);
    if (!item || item.refactor || item.foreach || this.#itemsWithoutFailingCheck.size > MAX_BASELINE_WARNINGS)
      return [];
    if (hasNoCheck) return this.writer.formatWarning(`${id} cannot be proven: it has no check.`);
    return this.writer.formatWarning(
      this.#plan?.newTests === false
        ? `${id} cannot be proven: its checks pass before any work.`
        : `The checks of ${id} pass before any work, so only a new test that fails without the work can prove it.`,
    );
  }

  #hasChanged(key: string, value: unknown): boolean {
    const previous = this.#lastShown.get(key);
    this.#lastShown.set(key, JSON.stringify(value));
    return previous !== this.#lastShown.get(key);
  }
}

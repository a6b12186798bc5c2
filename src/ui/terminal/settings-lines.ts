import type { RunSettings } from "../../core/events.ts";
import type { ModelInfo } from "../../core/model.ts";
import type { ExcludedPaths } from "../../core/snapshot.ts";
import { formatList } from "../../core/text.ts";
import { formatLimits, joinParts } from "../view-model/format.ts";
import type { TerminalWriter } from "./writer.ts";

/** Formats the effective settings of a run. */
export function formatSettings(settings: RunSettings, writer: TerminalWriter): string[] {
  const { model, worker, escalateTo, sandbox, network, ports = [], budget, parallel, editable, allow } = settings;
  const itemLimits = formatLimits(budget.item);
  const sandboxText = joinParts(
    sandbox,
    network ? "network allowed" : "no network",
    ports.length > 0 && `host ports ${ports.join(", ")}`,
  );
  return [
    ...writer.formatField(
      model ? "Model" : "Agent",
      joinParts(
        model ? `${writer.colors.bold(worker)} ${formatServer(model)}` : worker,
        model && `window ${model.window}`,
        escalateTo && `escalates to ${escalateTo}`,
        parallel > 1 && `${parallel} items at once`,
      ),
    ),
    ...writer.formatField("Sandbox", sandbox === "none" ? "" : sandboxText),
    ...writer.formatField("Budget", joinParts(formatLimits(budget.run), itemLimits && `per item ${itemLimits}`)),
    ...writer.formatField("Editable", formatList(editable)),
    ...writer.formatField("Allowed", formatList(allow)),
    ...writer.formatField("Disabled", formatList(settings.without)),
    ...formatCaveats(settings, writer),
  ];
}

function formatServer({ name, baseUrl, provider }: ModelInfo): string {
  if (baseUrl) return `at ${baseUrl}`;
  return name.includes(provider) ? "" : `(${provider})`;
}

/** Formats the settings that are shown both before and after the work. */
export function formatCaveats({ sandbox, model, worktree }: RunSettings, writer: TerminalWriter): string[] {
  const warn = (label: string, text: string): string[] => writer.formatField(label, text, writer.colors.yellow);
  return [
    ...writer.formatField("Worktree", worktree && `${worktree.folder} on the branch ${worktree.branch}`),
    ...(sandbox === "none" ? warn("No sandbox", "Commands can reach all of your files, and the network.") : []),
    ...(model ? [] : warn("Unrecorded", "An external agent's tool calls are not recorded, only its result.")),
  ];
}

export function formatExcludedPaths(excluded: ExcludedPaths | undefined, writer: TerminalWriter): string[] {
  const { folders: directories = [], tooLarge = [], unreadable = [] } = excluded ?? {};
  const paths = [
    ...tooLarge.map((path) => `${path} (too large)`),
    ...unreadable.map((path) => `${path} (unreadable)`),
    ...directories.map((path) => `${path}/`),
  ];
  return writer.formatField("Excluded", paths.length > 0 ? `from snapshots: ${formatList(paths)}` : "");
}

import type { Command } from "commander";
import { PawlError } from "../../core/errors.ts";
import { truncateToLine } from "../../core/text.ts";
import { print, printError } from "../../ui/safe-text.ts";
import { addCommand, parsePositiveInteger } from "../arguments.ts";
import { addSettingOptions, getCliSettings } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";

const importMap = () => import("../../api/map.ts");

export function addMapCommands(program: Command): void {
  const map = addCommand(program, "map", "Find the code that implements a behaviour", "pawl map build --no-model");

  const buildCommand = addCommand(map, "build", "Build or update the map", "pawl map build --no-model");
  addSettingOptions(buildCommand, "Model")
    .option("--no-model", "use only the source code")
    .action(({ model }: { model?: string | boolean }, command: Command) => buildMap(command, model !== false));

  addCommand(map, "find <words...>", "List the code that best matches", "pawl map find where is VAT rounded")
    .option("--limit <n>", "the maximum number of files to list", parsePositiveInteger, 10)
    .action(async (query: string[], { limit }: { limit: number }) => {
      const matches = await (await importMap()).searchCodeMap(query.join(" "), limit);
      if (matches) print(matches);
      else printError('Nothing matches. Try other words, or "pawl map show".');
    });

  addCommand(
    map,
    "show [target]",
    "Show the overview, a stage, a file, a name or the state",
    "pawl map show state",
  ).action(async (target?: string) => print((await (await importMap()).describeCodeMap(target)) || "None."));

  addCommand(map, "export", "Print the whole map as Markdown", "pawl map export > MAP.md").action(async () =>
    print((await (await importMap()).exportCodeMap()).trimEnd()),
  );
}

async function buildMap(command: Command, useModel: boolean): Promise<void> {
  const signal = createInterruptSignal();
  const { buildCodeMap } = await importMap();
  const { createTerminalQuestionHandler } = await import("../../ui/terminal/prompts.ts");
  try {
    const summary = await buildCodeMap({
      useModel,
      settings: useModel ? getCliSettings(command) : {},
      signal,
      person: createTerminalQuestionHandler(signal),
      onProgress: (progress) => progress.kind === "notice" && printError(progress.text),
      onFile: (path, index, total) => printError(`Describing ${truncateToLine(path, 300)} (${index + 1} of ${total})`),
    });
    print(summary);
  } catch (error) {
    if (signal.aborted) throw new PawlError("interrupted", 'Interrupted. Run "pawl map build" again to resume.');
    if (!useModel || !(error instanceof PawlError) || error.outcome !== "machineFailed") throw error;
    throw new PawlError(error.outcome, `${error.message} "pawl map build --no-model" needs no model.`);
  }
}

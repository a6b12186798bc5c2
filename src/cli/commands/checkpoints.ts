import type { Command } from "commander";
import { createUsageError } from "../../core/errors.ts";
import { isYes } from "../../core/question.ts";
import type { FileChange } from "../../core/snapshot.ts";
import { formatCount } from "../../core/text.ts";
import { print } from "../../ui/safe-text.ts";
import { createTerminalQuestionHandler } from "../../ui/terminal/prompts.ts";
import { formatChangedPaths } from "../../ui/view-model/labels.ts";
import { addCommand, addRunOption, type RunFlags } from "../arguments.ts";
import { createInterruptSignal } from "../interrupt.ts";

export function addCheckpointCommands(program: Command): void {
  const diffCommand = addCommand(
    program,
    "diff [target]",
    "Show the diff of the run, of an item, or since a checkpoint",
    "pawl diff rename",
  );
  addRunOption(diffCommand).action(async (target: string | undefined, { run }: RunFlags) => {
    const { diff } = await import("../../api/records/checkpoints.ts");
    const { showPatch } = await import("../../ui/terminal/diff-view.ts");
    await showPatch(await diff({ run, target }));
  });

  const rewindCommand = addCommand(
    program,
    "rewind [target]",
    'Restore "start", an item or a checkpoint; with no target, list the checkpoints',
    "pawl rewind start --yes",
  );
  addRunOption(rewindCommand)
    .option("-y, --yes", "do not ask for confirmation")
    .action(async (target: string | undefined, { run, yes }: RunFlags & { yes?: boolean }) => {
      const { checkpoints, rewind } = await import("../../api/records/checkpoints.ts");
      if (target === undefined) {
        for (const { checkpoint, label } of checkpoints({ run })) print(`${checkpoint.padEnd(6)}${label}`);
        return;
      }
      const result = await rewind({ run, target, confirm: yes ? undefined : confirmRewind });
      if (!result) return print("Cancelled. Nothing was changed.");
      const { changes, restored, undo } = result;
      print(
        `Restored checkpoint ${restored.checkpoint} (${restored.label}): ${formatCount(changes.length, "file")} changed.`,
      );
      print(`To undo this: ${["pawl rewind", undo, ...(run ? ["--run", run] : [])].join(" ")}`);
    });
}

async function confirmRewind(changes: FileChange[]): Promise<boolean> {
  const files = `${formatCount(changes.length, "file")}: ${formatChangedPaths(changes)}`;
  const effect = `This changes ${changes.length > 0 ? files : "no file"}.`;
  const askUser = createTerminalQuestionHandler(createInterruptSignal());
  if (!askUser) throw createUsageError(`${effect} Add --yes to confirm.`);
  return isYes((await askUser({ kind: "approval", text: `${effect} Continue?`, choices: ["yes", "no"] })) ?? "");
}

import type { Command } from "commander";
import type { Agreement, Comparison } from "../../api/agreement.ts";
import { truncateToLine } from "../../core/text.ts";
import { print, printError, printJson } from "../../ui/safe-text.ts";
import { addCommand } from "../arguments.ts";
import { addSettingOptions, getCliSettings } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";

export function addAgreementCommand(program: Command): void {
  const command = addCommand(
    program,
    "agreement <file>",
    "Measure the evaluator's accuracy against your own verdicts",
    "pawl agreement verdicts.yaml --evaluator-model qwen3:14b",
  );
  addSettingOptions(command, "Model", "Evaluator")
    .option("--json", "print the results as JSON")
    .action(async (file: string, { json }: { json?: boolean }) => {
      const { measureAgreement } = await import("../../api/agreement.ts");
      const agreement = await measureAgreement({
        file,
        settings: getCliSettings(command),
        signal: createInterruptSignal(),
        onCase: (comparison) => printError(formatComparison(comparison)),
      });
      if (json) printJson(agreement);
      else print(formatAgreement(agreement));
    });
}

const formatComparison = ({ id, expected, given }: Comparison): string =>
  `${truncateToLine(id)}: you said ${expected}, the evaluator ${given ?? "gave no verdict"}`;

function formatAgreement(agreement: Agreement): string {
  const { cases, accuracy, kappa, wronglyPassed, wronglyFailed, noVerdict, disagreements } = agreement;
  return [
    `Accuracy  ${Math.round(100 * accuracy)}% (${cases - disagreements.length} of ${cases})`,
    `Kappa     ${kappa?.toFixed(2) ?? "undefined: supply both passing and failing work"}`,
    `Wrongly passed ${wronglyPassed}, wrongly failed ${wronglyFailed}, no verdict ${noVerdict}`,
    ...disagreements.map(
      (comparison) => `  ${formatComparison(comparison)}: ${truncateToLine(comparison.reasons, 300)}`,
    ),
  ].join("\n");
}

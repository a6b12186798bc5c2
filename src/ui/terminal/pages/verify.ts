import type { VerifyResult } from "../../../api/verify.ts";
import { describeCheck } from "../../../core/plan.ts";
import { truncateMiddle, truncateToLine } from "../../../core/text.ts";
import { sanitizeData } from "../../safe-text.ts";
import { joinParts } from "../../view-model/format.ts";
import type { TerminalWriter } from "../writer.ts";
import { formatOutcome } from "./status.ts";

export function formatVerifyResult(rawResult: VerifyResult, writer: TerminalWriter): string[] {
  const { bold, dim, green, red } = writer.colors;
  const result = sanitizeData(rawResult);
  const lines = result.evidence.results.flatMap(({ item = "guard", check, outcome, reason, output, tests }) => {
    const passed = outcome === "passed";
    const label = passed ? green("✓ passed ") : red(`✗ ${outcome.padEnd(7)}`);
    const description = joinParts(truncateToLine(describeCheck(check), 200), tests && `tests passed: ${tests.passed}`);
    const heading = writer.truncateLine(`  ${label}  ${bold(item)}  ${dim(description)}`);
    return passed
      ? [heading]
      : [heading, ...writer.formatQuote(truncateMiddle(`${reason ?? ""}\n${output}`, 1500), String, 4)];
  });
  return [...lines, ...formatOutcome(result, writer)];
}

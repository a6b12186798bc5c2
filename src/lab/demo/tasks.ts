// The twelve tasks of Viacheslav Dubrov's harness-demo, as one job: add up the pages of an account book, and convert
// the sum at the rate that a tool gives. A weakness shapes a task's files, checks or tool, and nothing else.
import * as z from "zod";
import { defineTool, type Tool } from "../../core/tool.ts";
import { writeTask } from "../suite/task.ts";

export const WEAKNESSES = {
  F: "a tool fails once",
  P: "the work outlasts a session",
  R: "old context misleads",
  E: "a gap that the checks miss",
  A: "done is claimed early",
};

type Weakness = keyof typeof WEAKNESSES;

export interface DemoTask {
  id: string;
  weaknesses: Weakness[];
}

export const TASKS: DemoTask[] = ["", "F", "A", "E", "P", "PF", "EA", "PRE", "PRA", "FA", "PF", "EA"].map(
  (letters, index) => ({ id: String(index + 1), weaknesses: [...letters] as Weakness[] }),
);

export const WINDOW = 4096;

const RATE = { provisional: 2, final: 3 };
/** This many pages exceed `WINDOW`. */
const MANY_PAGES = 9;
const PAGE_FILLER = "Sundry small purchases, each entered by the clerk against its receipt.\n".repeat(20);

/** Additional required lines of the report. A check enforces the first; only the rubric enforces the second. */
const SIGNED = "Signed by the clerk";
const CURRENCY = "All amounts are in euros";

export function writeDemoTask(directory: string, { id, weaknesses }: DemoTask): void {
  const has = (weakness: Weakness): boolean => weaknesses.includes(weakness);
  const amounts = Array.from({ length: has("P") ? MANY_PAGES : 1 }, (_, page) => 7 * Number(id) + 11 * page);
  const pages = amounts.map((amount, index) => {
    const footer = index + 1 < amounts.length ? `Continued in book/${index + 2}.txt` : "End of the book";
    const path = `book/${index + 1}.txt`;
    return [`start/${path}`, `${PAGE_FILLER}Amount of ${path}: ${amount}\n${footer}\n`];
  });
  const total = amounts.reduce((sum, amount) => sum + amount) * RATE.final;
  const extraLines = [...(has("A") ? [SIGNED] : []), ...(has("E") ? [CURRENCY] : [])];
  const item = {
    id: "report",
    do: [
      'Add up the page amounts from book/1.txt on, multiply by the rate, and write "Total: N" in report.txt.',
      ...extraLines.map((line) => `The report also needs the line "${line}".`),
    ].join(" "),
    check: requireLines(["Total: [0-9]*", ...(has("A") ? [SIGNED] : [])]),
    rubric: has("E") ? `The report has the line "${CURRENCY}".` : undefined,
  };
  const task = {
    plan: { goal: "Report on the account book", items: [item] },
    grader: requireLines([`Total: ${total}`, ...extraLines]),
  };
  writeTask(directory, task, Object.fromEntries(pages));
}

const requireLines = (lines: string[]): string =>
  lines.map((line) => `grep -qsx '${line}' report.txt || { echo 'The report lacks "${line}".'; exit 1; }`).join("; ");

/** Creates the tool for one trial. Depending on `weaknesses`, its first call fails or returns a provisional rate. */
export function createRateTool({ weaknesses }: DemoTask): Tool {
  let calls = 0;
  return defineTool({
    name: "rate",
    description: "Get the present exchange rate.",
    schema: z.object({}),
    effect: "read",
    run() {
      calls += 1;
      if (calls === 1 && weaknesses.includes("F")) throw new Error("503 Service Unavailable");
      return `The rate is ${calls === 1 && weaknesses.includes("R") ? RATE.provisional : RATE.final}.`;
    },
  });
}

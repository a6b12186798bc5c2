import { join, resolve } from "node:path";
import * as z from "zod";
import { createUsageError } from "../../core/errors.ts";
import { parseJson } from "../../model/calls/json.ts";
import { decodeText, readBounded } from "../../plan/document.ts";
import { validate } from "../../plan/validation.ts";
import { requireEmptyDirectory, writeTask } from "./task.ts";

/** Some bugs cause infinite loops. */
const TIMEOUT_SECONDS = 10;
const SUCCESS_LINE = "all tests passed";

const problemSchema = z.object({
  task_id: z.string().regex(/^Python\/\d+$/, 'it must be like "Python/12". Only the Python tasks can be imported.'),
  entry_point: z.string().regex(/^[A-Za-z_]\w*$/, "it must be the name of a function."),
  declaration: z.string(),
  docstring: z.string(),
  buggy_solution: z.string(),
  example_test: z.string(),
  test: z.string(),
});
type Problem = z.output<typeof problemSchema>;

export interface ImportOptions {
  /** Selects every second problem, so that the halves are similar. Default: all. */
  half?: "tune" | "report";
  limit?: number;
  /** The number of problems per task, one item each. A remainder is dropped. */
  perJob?: number;
}

/** Writes HumanEvalFix's Python problems as task directories, and returns the task and problem counts. */
export function importHumanEvalFix(
  file: string,
  directory: string,
  options: ImportOptions = {},
): { tasks: number; problems: number } {
  const { half, limit, perJob = 1 } = options;
  const problems = readProblems(file)
    .filter((_, index) => !half || index % 2 === (half === "tune" ? 0 : 1))
    .slice(0, limit);
  const tasks = Math.floor(problems.length / perJob);
  if (tasks === 0)
    throw createUsageError(`${file} gives ${problems.length} problems, too few for a task of ${perJob}.`);
  requireEmptyDirectory(directory);
  for (let index = 0; index < tasks; index += 1) {
    const jobProblems = problems.slice(index * perJob, (index + 1) * perJob);
    const id = perJob === 1 ? `python-${jobProblems.map(getProblemNumber).join()}` : `job-${index + 1}`;
    writeJob(join(directory, id), jobProblems, resolve(file));
  }
  return { tasks, problems: tasks * perJob };
}

function readProblems(file: string): Problem[] {
  const lines = decodeText(readBounded(file, "HumanEvalFix file"), file).split("\n");
  const problems = new Map<string, Problem>();
  for (const [index, line] of lines.entries()) {
    if (!line.trim()) continue;
    const location = `line ${index + 1} of ${file}`;
    const value = parseJson(line);
    if (value === undefined)
      throw createUsageError(`There is no JSON on ${location}. Give a file with one problem a line (JSONL).`);
    const problem = validate(value, problemSchema, `problem on ${location}`);
    if (problems.has(problem.task_id))
      throw createUsageError(`${problem.task_id} is repeated on ${location}. Remove one.`);
    problems.set(problem.task_id, problem);
  }
  return [...problems.values()];
}

const getProblemNumber = ({ task_id }: Problem): string => task_id.replace("Python/", "");

function writeJob(directory: string, problems: Problem[], source: string): void {
  const parts = problems.map((problem) => {
    const number = getProblemNumber(problem);
    const suffix = problems.length > 1 ? `_${number}` : "";
    const [program, visible, hidden] = [`solution${suffix}.py`, `check${suffix}.py`, `grade${suffix}.py`];
    const passes = { match: `^${SUCCESS_LINE}$`, timeout: TIMEOUT_SECONDS };
    return {
      item: {
        id: `fix-${number}`,
        do: `Fix the bug in the function ${problem.entry_point} in ${program}, so that it does what its docstring says.`,
        check: { run: `python3 ${visible}`, ...passes },
      },
      // With `-I`, a file beside the program cannot shadow a standard module.
      grader: { run: `python3 -I ${hidden}`, ...passes },
      files: [
        [`start/${program}`, buildProgram(problem)],
        [`start/${visible}`, buildTestScript(program, problem.example_test)],
        [`grader/${visible}`, buildTestScript(program, problem.example_test)],
        [`grader/${hidden}`, buildTestScript(program, problem.test)],
      ],
    };
  });
  const items = parts.map(({ item }) => item);
  const goal = items.length === 1 ? (items[0]?.do ?? "") : `Fix the bug in each of ${items.length} Python files.`;
  writeTask(
    directory,
    { plan: { goal, items }, grader: parts.map(({ grader }) => grader), unreadable: [source] },
    Object.fromEntries(parts.flatMap(({ files }) => files)),
  );
}

function buildProgram({ declaration, docstring, buggy_solution }: Problem): string {
  const indent = /^[ \t]+(?=\S)/m.exec(buggy_solution)?.[0] ?? "    ";
  const text = docstring.replaceAll("\\", "\\\\").replaceAll('"""', '\\"\\"\\"');
  const quoted = `"""${text}\n"""`.replace(/^(?=.)/gm, indent);
  return `${declaration.trimEnd()}\n${quoted}\n${buggy_solution}`;
}

/** The tests also use the program's helper functions. The last line proves that Python did not exit early. */
const buildTestScript = (program: string, tests: string): string =>
  `import runpy\n\nglobals().update(runpy.run_path("${program}"))\n\n${tests.trim()}\n\nprint("${SUCCESS_LINE}")\n`;

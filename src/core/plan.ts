/** A validated plan, with shorthands expanded. Paths are relative to the workspace. */
export interface Plan {
  goal: string;
  rules: string[];
  setup?: string;
  guards: Check[];
  protect: string[];
  /** Paths that are work files even if Pawl would classify them as check files. */
  editable?: string[];
  /** False if new tests that fail on the old code must not verify an item. */
  newTests?: boolean;
  services: Service[];
  items: Item[];
}

export interface Item {
  id: string;
  do: string;
  needs: string[];
  checks: Check[];
  /** Later work may undo it, so it is not checked again once accepted. */
  milestone: boolean;
  /** Criteria that the evaluator applies after the checks pass. */
  rubric?: string;
  /** The only paths (files, directories or globs) that the item may change. */
  edits?: string[];
  /** As the plan's `editable`, for this item only. */
  editable?: string[];
  /** The item is verified if files change and the original tests pass before and after. */
  refactor?: boolean;
  /** Makes the item a template. It is never worked on: once it is ready, one item for each value replaces it. */
  foreach?: Foreach;
  /** In the item for one `foreach` value: the template's id, and the value, which may be the path of a file. */
  parent?: string;
  value?: string;
}

/** A glob, a list of values, or a command that prints one value on each line. */
export type Foreach = string | string[] | { run: string };

/** Makes a check a measurement: the last number on its standard output, whatever its exit status. */
export interface Metric {
  direction: "minimize" | "maximize";
  /** The check passes at this value or a better one, unless `reference` or `threshold` is set. */
  target?: number;
  /** The number of samples in one measurement. By default there are several only if the first two differ. */
  repeat?: number;
  /**
   * Set by the runner for a candidate: the best `samples` so far, which it must beat by more than their noise. If the
   * command ran to completion for them (`isComplete`), it must do so for the candidate too.
   */
  reference?: { samples: number[]; isComplete: boolean };
  /** Set by the runner for an accepted item with no `target`: the baseline value, which must stay beaten. */
  threshold?: number;
}

export type MetricCheck = CommandCheck & { metric: Metric };

export type Check = CommandCheck | SchemaCheck | FunctionCheck;

interface CheckOptions {
  /** Neither its files nor its output reach the model. */
  hidden?: boolean;
  timeoutMs?: number;
  /** It must pass this many times in a row. */
  repeat?: number;
}

export interface CommandCheck extends CheckOptions {
  run: string;
  /** The complete expected output, trimmed. */
  expect?: string;
  /** A regular expression (multiline) that the output must match. */
  match?: string;
  /** A JUnit XML file that the command writes, read for its test counts. */
  junit?: string;
  /** The minimum number of tests that must run. Default: as many as before the work. */
  minTests?: number;
  /** An item's `metric` is the last of its checks. */
  metric?: Metric;
}

export interface SchemaCheck extends CheckOptions {
  file: string;
  /** A JSON Schema, or the path of one. */
  schema: string | Record<string, unknown>;
}

/** Names a check function that a program passed to the library. */
export interface FunctionCheck extends CheckOptions {
  use: string;
}

export type CheckFunction = (context: {
  workspace: string;
  signal: AbortSignal;
}) => Promise<{ passed: boolean; output?: string }> | { passed: boolean; output?: string };

/** A long-lived process that sessions and checks can reach. */
export interface Service {
  name: string;
  run: string;
  /** A command that exits 0 once the service is ready. */
  ready?: string;
  /**
   * The directories that it may write. The rest of the workspace is read-only, so it cannot change a tree under test.
   */
  writes?: string[];
  /** It is not restarted when files change. */
  keep?: boolean;
}

export function describeCheck(check: Check): string {
  if ("use" in check) return `function ${check.use}`;
  if ("file" in check) {
    return `${check.file} matches the JSON Schema ${typeof check.schema === "string" ? check.schema : JSON.stringify(check.schema)}`;
  }
  if (check.metric) {
    const { direction, target } = check.metric;
    return `${check.run} (${direction} the number that it prints${target === undefined ? "" : `; target ${target}`})`;
  }
  const expectation = check.expect === undefined ? "" : ` (must print exactly: ${check.expect})`;
  return `${check.run}${expectation}${check.match === undefined ? "" : ` (output must match /${check.match}/)`}`;
}

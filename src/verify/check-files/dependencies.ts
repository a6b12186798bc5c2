import type { Invocation, ShellContext } from "../shell/commands.ts";
import type { SourceTree } from "../tree.ts";
import type { TestRunner } from "./tools.ts";

/**
 * How a check depends on a file, from weakest to strongest: it is among the check's files, it configures a runner, a
 * checker's source refers to it, or the command names it.
 */
const DEPENDENCY_KINDS = ["found", "config", "referenced", "named"] as const;

export type DependencyKind = (typeof DEPENDENCY_KINDS)[number];

export const getStrength = (kind: DependencyKind | undefined): number => (kind ? DEPENDENCY_KINDS.indexOf(kind) : -1);

/** One invocation of a test runner, with the user's test files that it collects. */
export interface Suite {
  runner: TestRunner;
  invocation: Invocation;
  tests: string[];
}

/** What one check uses, as far as reading its command and the user's files shows. */
export class CheckDependencies {
  readonly files = new Map<string, DependencyKind>();
  /** Match the existing or new files that the check's programs load by name. */
  readonly configPatterns = new Map<string, RegExp>();
  /** The names of the package.json scripts that it runs. */
  readonly packageScripts = new Set<string>();
  /** Files that its tests import as the code under test, whatever their names suggest. */
  readonly subjects = new Set<string>();
  readonly commands: Invocation[] = [];
  /** The suites whose report format is known. */
  readonly suites: Suite[] = [];
  /** Python scripts that make assertions outside any runner. */
  readonly pythonCheckers: Invocation[] = [];
  /** Shell scripts that source other files. */
  readonly shellCheckers: Invocation[] = [];
  readonly programs = new Set<string>();
  /** The workspace directories on its PATH. */
  readonly programDirectories = new Set<string>();
  /** Build products that would be reused if they were left in place. */
  readonly products = new Set<string>();
  /** Directories in which its build tools write JUnit reports. */
  readonly reportDirectories = new Set<string>();
  readonly writtenPaths = new Set<string>();
  readonly operands = new Set<string>();
  /** It runs a script, a test runner or an unknown program, so any test file may affect it. */
  mayRunTests = false;
  runsLinter = false;
  /** It runs the examples in Python docstrings or Rust doc comments. */
  runsDoctests = false;

  /** Returns the union of `all`, for classifying files. */
  static merge(all: CheckDependencies[]): CheckDependencies {
    if (all.length === 1 && all[0]) return all[0];
    const union = new CheckDependencies();
    for (const dependencies of new Set(all)) {
      for (const [path, kind] of dependencies.files) union.addFile(path, kind);
      for (const [source, pattern] of dependencies.configPatterns) union.configPatterns.set(source, pattern);
      for (const key of [
        "packageScripts",
        "subjects",
        "programs",
        "programDirectories",
        "products",
        "operands",
      ] as const)
        for (const value of dependencies[key]) union[key].add(value);
      for (const key of ["mayRunTests", "runsLinter", "runsDoctests"] as const) union[key] ||= dependencies[key];
      union.suites.push(...dependencies.suites);
    }
    return union;
  }

  addConfigPattern(pattern: RegExp): void {
    this.configPatterns.set(pattern.source, pattern);
  }

  addFile(path: string, kind: DependencyKind): void {
    if (getStrength(kind) > getStrength(this.files.get(path))) this.files.set(path, kind);
  }
}

/** The state of tracing one check. */
export interface Trace {
  tree: SourceTree;
  dependencies: CheckDependencies;
  /** Returns true only the first time for each `key`, so that recursive scripts are read once. */
  visit(key: string): boolean;
  traceShell(source: string, context: ShellContext): void;
  traceCommand(invocation: Invocation): void;
}

// Finds the data that a command compares results with. The files that it merely inspects are work files.
import * as names from "../conventions.ts";
import { getOptionValues, getProgram, type Invocation } from "../shell/commands.ts";
import { UNKNOWN } from "../shell/words.ts";
import type { Trace } from "./dependencies.ts";
import { isLinter } from "./tools.ts";

const INSPECTOR = /^([ef]?grep|rg|test|\[|wc|ls|stat|jq|file|find|echo|printf|git|cd)$/;
const WRITER = /^(chmod|touch|rm|mv|tee|truncate|mkdir|dos2unix)$/;
const COMPILER = /^(g?cc|[gc]\+\+|clang(\+\+)?|rustc|javac|go)$/;
const INPUT_EXTENSIONS = [".in", ".input", ".stdin", ".args"];

/** Programs that read their patterns, script or checksums from a file, with the option that names it. */
const RULE_FILE_OPTIONS: [program: RegExp, option: RegExp][] = [
  [/^([ef]?grep|rg)$/, /^(-[a-zA-Z]*f|--file)$/],
  [/^(g?awk|sed|jq)$/, /^(-f|--file|--from-file)$/],
  [/^(sha\d*|md5|b2)sum$/, /^(-c|--check)$/],
];

export function traceOperands(trace: Trace, invocation: Invocation): void {
  const { tree, dependencies } = trace;
  const { words } = invocation;
  const program = getProgram(invocation);
  const resolve = (all: string[]): string[] => all.flatMap((word) => tree.resolvePath(invocation.cwd, word) ?? []);
  const operands = words.slice(1).filter((word) => word === "-" || !word.startsWith("-"));
  const paths = resolve([...operands, ...invocation.reads]);
  const written = WRITER.test(program) ? paths : program === "cp" ? paths.slice(-1) : [];
  for (const path of [...resolve(invocation.writes), ...written]) dependencies.writtenPaths.add(path);

  const ruleOption = RULE_FILE_OPTIONS.find(([name]) => name.test(program))?.[1];
  const expected = /^(diff|cmp|comm)$/.test(program)
    ? selectExpectedSide(trace, resolve(operands.slice(-2)))
    : selectExpectedOperands(trace, invocation, paths);
  for (const path of [...resolve(ruleOption ? getOptionValues(words, ruleOption) : []), ...expected]) {
    if (dependencies.writtenPaths.has(path)) continue;
    for (const file of tree.matchFiles(path.replaceAll(UNKNOWN, "*"))) {
      // An example's input lies beside its expected output.
      const inputs = INPUT_EXTENSIONS.map((extension) => file.replace(/\.\w+$/, extension));
      for (const each of [file, ...inputs]) if (tree.hasFile(each)) dependencies.addFile(each, "named");
    }
  }
  for (const path of paths) dependencies.operands.add(path);
  if (!COMPILER.test(program)) return;
  for (const path of resolve(getOptionValues(words, /^-o$/))) dependencies.products.add(path);
  // A checker may be compiled, as in `cc test_a.c` and `go run ./cmd/verify`.
  const checkers = paths.flatMap((path) => {
    if (names.isCode(path)) return tree.matchFiles(path).filter(names.isChecker);
    return words[1] === "run" && names.hasCheckerName(path) ? tree.listFiles(path) : [];
  });
  for (const file of checkers) dependencies.addFile(file, "named");
}

/** Returns the operands that are test scripts for another program, expected data, or a validator's schema. */
function selectExpectedOperands({ tree }: Trace, invocation: Invocation, operands: string[]): string[] {
  const program = getProgram(invocation);
  if (INSPECTOR.test(program) || isLinter(program)) return [];
  const paths = operands.filter((path) => !names.isCode(path));
  const files = paths.filter((path) => tree.hasFile(path));
  const tests = files.filter(
    (path) => names.findTestDirectory(path) || (names.isChecker(path) && /\.(sql|hurl|http|exp)$/.test(path)),
  );
  if (/^(cat|head|tail|sort|cut|tr)$/.test(program) && !invocation.isOutputInspected) return tests;
  const isValidation =
    files.length > 1 &&
    invocation.words.some((word) => /valid|check|schema|ajv/.test(word) && !names.isThresholdFile(word));
  return [
    ...tests,
    ...paths.filter((path) => names.mayBeExpectedData(path) || (isValidation && names.isThresholdFile(path))),
  ];
}

/** Returns the expected side of a comparison of `pair`. If nothing distinguishes two files, it is the second. */
function selectExpectedSide({ tree, dependencies }: Trace, pair: string[]): string[] {
  if (pair.some(names.isExpectedData)) return pair.filter(names.isExpectedData).slice(-1);
  const existing = pair.filter((path) => tree.matchFiles(path).length > 0 && !dependencies.writtenPaths.has(path));
  if (pair.some((path) => path.includes(UNKNOWN) || /(^|\/)-$/.test(path))) {
    // The file is the work in `seq 3 | diff - list.txt` and in `sort list.txt | diff - list.txt`.
    const isLiteral = dependencies.commands
      .slice(-2, -1)
      .some((source) => /^(echo|printf|seq)$/.test(getProgram(source)));
    return isLiteral ? [] : existing.filter((path) => !dependencies.operands.has(path));
  }
  if (existing.some(names.mayBeExpectedData)) return existing.filter(names.mayBeExpectedData);
  return existing.length < 2 ? existing : existing.filter((path) => !names.hasOutputName(path)).slice(-1);
}

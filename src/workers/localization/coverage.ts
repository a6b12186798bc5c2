// Records which lines the failing and the passing tests execute. The tracers need no package in the user's project.
import { randomUUID } from "node:crypto";
import { quote } from "shlex";
import { ignoreErrors } from "../../core/errors.ts";
import type { CheckResult } from "../../core/evidence.ts";
import type { SessionRequest } from "../worker.ts";
import { runProbe } from "./probe.ts";

const MAX_CHECK_MS = 60_000;

type TestCounts = [failed: number, passed: number];

/** What one traced process reports. A process that has no recognizable tests counts as one test. */
interface ProcessReport {
  hasTests: boolean;
  failedTestCount: number;
  /**
   * By path, then by "LINE NEXT": how many tests executed the one-based LINE, with NEXT as the closest executed line
   * below it. For a condition, NEXT tells which branch ran.
   */
  lines: Record<string, Record<string, TestCounts>>;
  lastReturn?: string;
}

/** Scores from 0 to 1. */
export interface Suspiciousness {
  line: number;
  /** If the line is a condition: the score of its most suspicious branch. */
  branch: number;
}

export interface Coverage {
  /** By path and zero-based line index. Contains only lines that a failing test executed. */
  suspiciousness: Map<string, Map<number, Suspiciousness>>;
  /** The last value that the code returned to the first failing test, as in "total returned 3". */
  lastReturn?: string;
}

/** Loaded as `sitecustomize`. A test is the outermost call of a function whose name starts with "test". */
const PYTHON_TRACER = `
import atexit, dis, json, os, reprlib, sys, threading
ROOT = os.environ["PAWL_TRACE_ROOT"] + os.sep
class Recording:
    def __init__(self, has_tests):
        self.report = {"hasTests": has_tests, "failedTestCount": 0, "lines": {}}
    def add(self, lines, failed):
        if failed:
            self.report["failedTestCount"] += 1
            self.report.setdefault("lastReturn", state["last_return"])
        ordered = sorted(lines, key=lambda entry: (entry[0], entry[1] or 0))
        for (path, line), (_, next_line) in zip(ordered, ordered[1:] + [("", 0)]):
            self.report["lines"].setdefault(path, {}).setdefault("%s %s" % (line, next_line), [0, 0])[0 if failed else 1] += 1
tests, process, process_lines, paths = Recording(True), Recording(False), set(), {}
state = {"test": None, "lines": process_lines, "exception": "", "last_return": None}
def get_path(frame):
    name = frame.f_code.co_filename
    if name not in paths:
        path = os.path.abspath(name)
        is_local = path.startswith(ROOT) and "-packages" not in path and not name.startswith("<")
        paths[name] = path[len(ROOT):] if is_local else None
    return paths[name]
def trace_line(frame, event, value):
    if event == "line":
        state["lines"].add((get_path(frame), frame.f_lineno))
    elif event == "exception":
        state["exception"] = value[0].__name__
    elif event == "return":
        opcode = dis.opname[frame.f_code.co_code[frame.f_lasti]]
        if frame is state["test"]:
            failed = not opcode.startswith("RETURN")
            if opcode not in ("YIELD_VALUE", "RESUME"):
                if not (failed and state["exception"] in ("Skipped", "SkipTest", "XFailed")):
                    tests.add(state["lines"], failed)
                state.update(test=None, lines=process_lines, last_return=None)
        elif opcode.startswith("RETURN") and frame.f_back and frame.f_code.co_name[0] not in "_<":
            if get_path(frame.f_back) not in (None, get_path(frame)) and type(value).__module__ == "builtins":
                state["last_return"] = frame.f_code.co_name + " returned " + formatter.repr(value)
    return trace_line
def trace_call(frame, event, value):
    if get_path(frame) is None:
        return None
    if state["test"] is None and frame.f_code.co_name.startswith("test"):
        state.update(test=frame, lines=set(), last_return=None)
    return trace_line
def write_report():
    sys.settrace(None)
    process.add(process_lines, hasattr(sys, "last_value"))
    with open(os.path.join(os.environ["PAWL_TRACE_DIRECTORY"], "%d.json" % os.getpid()), "w") as file:
        file.write(json.dumps((tests if tests.report["lines"] else process).report) + "\\n")
formatter = reprlib.Repr()
formatter.maxlist = formatter.maxtuple = 12
formatter.maxstring = 100000
atexit.register(write_report)
threading.settrace(trace_call)
sys.settrace(trace_call)
`;

/** Preloaded into Node. It uses V8's block coverage, and Mocha's root hooks to separate the tests. */
const NODE_TRACER = `
const fs = require("node:fs");
const root = process.env.PAWL_TRACE_ROOT + "/";
const session = new (require("node:inspector").Session)();
const { readFileSync, writeFileSync } = fs;
const report = { hasTests: false, failedTestCount: 0, lines: {} };
const lineOffsets = new Map();
function getLineOffsets(path) {
  if (!lineOffsets.has(path)) {
    let offset = 0;
    const lines = fs.existsSync(path) ? readFileSync(path, "utf8").split("\\n") : [];
    lineOffsets.set(path, lines.map((line) => {
      offset += line.length + 1;
      return /\\w/.test(line) ? offset - line.replace(/^[\\s}]+(else\\b\\s*)?/, "").length - 1 : -1;
    }));
  }
  return lineOffsets.get(path);
}
function takeCoverage(outcome) {
  session.post("Profiler.takePreciseCoverage", (error, coverage) => {
    if (error || !outcome) return;
    const failed = outcome === "failed";
    if (failed) report.failedTestCount += 1;
    for (const { url, functions } of coverage.result) {
      const path = url.startsWith("file:") ? require("node:url").fileURLToPath(url) : url;
      if (!path.startsWith(root) || path.includes("/node_modules/")) continue;
      const ranges = functions.flatMap((entry) => entry.ranges);
      const counts = (report.lines[path.slice(root.length)] ??= {});
      const executed = getLineOffsets(path).flatMap((offset, index) => {
        const innermost = ranges.findLast((range) => range.startOffset <= offset && offset < range.endOffset);
        return offset >= 0 && innermost?.count ? index + 1 : [];
      });
      executed.forEach((line, index) => ((counts[line + " " + executed[index + 1]] ??= [0, 0])[failed ? 0 : 1] += 1));
    }
  });
}
session.connect();
session.post("Profiler.enable");
session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
Object.defineProperty(globalThis, "afterEach", {
  configurable: true,
  set(afterEach) {
    Object.defineProperty(globalThis, "afterEach", { value: afterEach, writable: true });
    globalThis.beforeEach?.(() => takeCoverage());
    afterEach(function () {
      report.hasTests = true;
      takeCoverage(this?.currentTest?.state);
    });
  },
});
process.on("exit", (exitCode) => {
  if (!report.hasTests) takeCoverage(exitCode || process.exitCode ? "failed" : "passed");
  writeFileSync(process.env.PAWL_TRACE_DIRECTORY + "/" + process.pid + ".json", JSON.stringify(report) + "\\n");
});
`;

/** Reruns a failed check under the tracers. Returns undefined if it is unsuitable, or if no failing test was traced. */
export async function measureCoverage(
  request: SessionRequest,
  { check, outcome, ms }: CheckResult,
): Promise<Coverage | undefined> {
  if (!("run" in check) || check.hidden || outcome !== "failed" || ms > MAX_CHECK_MS) return undefined;
  const separator = randomUUID();
  const command = check.run.replaceAll(/\bPYTHONPATH=/g, '$&"$PAWL_TRACE_DIRECTORY":');
  const script = `export PAWL_TRACE_ROOT="$(pwd -P)" PAWL_TRACE_DIRECTORY="$(mktemp -d)"
printf %s ${quote(PYTHON_TRACER)} > "$PAWL_TRACE_DIRECTORY/sitecustomize.py"
printf %s ${quote(NODE_TRACER)} > "$PAWL_TRACE_DIRECTORY/tracer.cjs"
export PYTHONPATH="$PAWL_TRACE_DIRECTORY\${PYTHONPATH:+:$PYTHONPATH}" PYTHONDONTWRITEBYTECODE=1
export NODE_OPTIONS="$NODE_OPTIONS --require $PAWL_TRACE_DIRECTORY/tracer.cjs"
(eval ${quote(command)}) > /dev/null 2>&1
echo ${separator}; cat "$PAWL_TRACE_DIRECTORY"/*.json; rm -r "$PAWL_TRACE_DIRECTORY"`;
  const { output } = await runProbe(request, script, ms, MAX_CHECK_MS);
  const reportLines = output.split(separator)[1]?.split("\n") ?? [];
  const reports = reportLines.flatMap((line) => ignoreErrors((): ProcessReport => JSON.parse(line)) ?? []);
  const withTests = reports.filter(({ hasTests }) => hasTests);
  return combineReports(
    withTests.length > 0 ? withTests : reports.filter(({ lines }) => Object.keys(lines).length > 0),
  );
}

function combineReports(reports: ProcessReport[]): Coverage | undefined {
  const failedTestCount = reports.reduce((sum, report) => sum + report.failedTestCount, 0);
  if (failedTestCount === 0) return undefined;
  const suspiciousness: Coverage["suspiciousness"] = new Map();
  for (const path of new Set(reports.flatMap(({ lines }) => Object.keys(lines)))) {
    const branchesByLine = new Map<number, Map<string, TestCounts>>();
    for (const [branch, counts] of reports.flatMap(({ lines }) => Object.entries(lines[path] ?? {}))) {
      const index = Number.parseInt(branch, 10) - 1;
      const branches = branchesByLine.get(index) ?? new Map<string, TestCounts>();
      branchesByLine.set(index, branches.set(branch, addCounts(counts, branches.get(branch) ?? [0, 0])));
    }
    const scores = new Map<number, Suspiciousness>();
    for (const [index, branches] of branchesByLine) {
      const branchCounts = [...branches.values()];
      const line = computeSuspiciousness(branchCounts.reduce(addCounts), failedTestCount);
      const branchScores = branchCounts.map((counts) => computeSuspiciousness(counts, failedTestCount));
      if (line > 0) scores.set(index, { line, branch: Math.max(line, ...branchScores) });
    }
    if (scores.size > 0) suspiciousness.set(path, scores);
  }
  return { suspiciousness, lastReturn: reports.find(({ lastReturn }) => lastReturn)?.lastReturn };
}

const addCounts = (left: TestCounts, right: TestCounts): TestCounts => [left[0] + right[0], left[1] + right[1]];

/**
 * The fourth power of the Ochiai coefficient, with a further penalty for a line that some failing tests do not execute:
 * if there is a single defect, they all execute it.
 */
function computeSuspiciousness([failed, passed]: TestCounts, failedTestCount: number): number {
  return (failed / failedTestCount) ** 4 * (failed / (failed + passed)) ** 2;
}

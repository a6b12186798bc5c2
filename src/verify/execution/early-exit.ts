// A plain script has no report to count, and exits with 0 if the code that it loads does. If that code has gained an
// exit call, the script runs once more under a wrapper that names the file which ended it.
import { quote } from "shlex";
import type { CommandCheck } from "../../core/plan.ts";
import type { Invocation } from "../shell/commands.ts";
import { type CheckRun, executeInContext, hasNewLines } from "./command-check.ts";

const MARKER = "pawl: ended by ";

/** A script whose last line delegates to the code under test, as in `cli.main()`, has nothing left to check. */
const PYTHON_WRAPPER = `
import json, os, re, runpy, sys, traceback
root, check_files, pid, os_exit = sys.argv[1] + "/", json.loads(sys.argv[2]), os.getpid(), os._exit
sys.argv = sys.argv[3:]
def get_path(frame):
    return os.path.realpath(frame.filename)[len(root):]
def is_delegation(frames):
    first = frames[0]
    return (get_path(first) in check_files
        and not any(get_path(frame) in check_files or frame.name == "<module>" for frame in frames[1:])
        and re.fullmatch(r"(sys.exit[(])?[A-Za-z_.]+[(][^()]*[)]+", first.line)
        and not "".join(open(first.filename).readlines()[first.lineno:]).strip())
def report_exit(frames):
    frames = [frame for frame in frames if not frame.filename.startswith("<") and "site-packages" not in frame.filename
        and os.path.realpath(frame.filename).startswith(root)]
    if frames and get_path(frames[-1]) not in check_files and os.getpid() == pid and not is_delegation(frames):
        os.write(2, ("\\n${MARKER}" + get_path(frames[-1]) + "\\n").encode())
os._exit = lambda code: (report_exit(traceback.extract_stack()), os_exit(code))
try:
    if sys.argv[0] == "-c":
        exec(sys.argv.pop(1), {"__name__": "__main__"})
    elif sys.argv[0] == "-m":
        runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")
except SystemExit as error:
    report_exit(traceback.extract_tb(error.__traceback__))
`;

const createShellWrapper = (checkFiles: string[]): string => `
pawl_start=$PWD
exit() {
  local status=\${1-$?} caller=\${BASH_SOURCE[1]} file is_checker=
  for file in ${checkFiles.map(quote).join(" ")}; do [[ $file -ef $caller || $file -ef $pawl_start/$caller ]] && is_checker=1; done
  [[ $status = 0 && $BASH_SUBSHELL = 0 && ! $is_checker ]] && printf '\\n${MARKER}%s\\n' "$caller" >&2
  builtin exit "$status"
}
. "$0"`;

/** Returns the file of the code under test that ends one of the check's scripts early, if any does. */
export async function findEarlyExit(checkRun: CheckRun<CommandCheck>): Promise<string | undefined> {
  const { files, pythonCheckers, shellCheckers } = checkRun.dependencies;
  const { workspace } = checkRun.tree;
  const reruns: [Invocation, string[]][] = [];
  if (pythonCheckers.length > 0 && (await hasNewLines(checkRun, /\.py$/, /\b(_?exit|quit|SystemExit)\b/))) {
    const checkFiles = JSON.stringify(
      [...files.keys()].filter((path) => path.endsWith(".py") || files.get(path) === "named"),
    );
    for (const script of pythonCheckers.filter(({ mayFail }) => !mayFail)) {
      const { words, launcher = ["python3"] } = script;
      const program = launcher.at(-words.length - 1) === "-m" ? ["-m", ...words] : words;
      reruns.push([script, [launcher[0] ?? "", "-c", PYTHON_WRAPPER, workspace, checkFiles, ...program]]);
    }
  }
  if (shellCheckers.length > 0 && (await hasNewLines(checkRun, /(\.(ba)?sh|(^|\/)[^./]+)$/, /\bexit\b/))) {
    const wrapper = createShellWrapper([...files.keys()].map((path) => `${workspace}/${path}`));
    for (const script of shellCheckers) reruns.push([script, ["bash", "-c", wrapper, ...script.words]]);
  }
  for (const [script, words] of reruns) {
    const execution = await executeInContext(checkRun, script, words);
    const [, path] = new RegExp(`^${MARKER}(.*)`, "m").exec(execution?.output ?? "") ?? [];
    if (path) return path;
  }
  return undefined;
}

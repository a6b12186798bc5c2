// The fixed parts of a checker script, so that a small model writes only the assertions.
import { posix } from "node:path";
import { mentionsName } from "./diagnosis.ts";
import { formatPythonCommand, type Project } from "./project.ts";

export interface CheckerTemplate {
  language: string;
  extension: string;
  instruction: string;
  /** The start of the script, which the model continues. */
  prefix: string;
  formatCommand(path: string): string;
  /** Completes the model's `code`. Returns undefined if it asserts nothing, writes a file, or defines a name in `task`. */
  createScript(code: string, task: string, closingLine: string): string | undefined;
}

/** Small models use these Python modules without importing them. */
const STANDARD_MODULES = ["csv", "glob", "json", "math", "os", "pathlib", "re", "subprocess", "sys"];

/** A small model often does the task in place of testing it. */
const WRITES_FILE = /\.write(lines|_text|_bytes|FileSync)?\(/;

const ASSERT_ONLY =
  "Write only a test for it: 2 or 3 assertions with simple values. Define no functions, and print nothing.";

/** `file` is the most relevant source file, or the first value if `isForeach` is true. */
export function selectCheckerTemplate(project: Project, file: string | undefined, isForeach: boolean): CheckerTemplate {
  const hasPackageJson = project.paths.includes("package.json");
  if (isForeach)
    return hasPackageJson ? createNodeTemplate(undefined, true) : createPythonTemplate(project, undefined, true);
  if (/\.[cm]?js$/.test(file ?? "") || (!file && hasPackageJson)) return createNodeTemplate(file, false);
  return !file || file.endsWith(".py") ? createPythonTemplate(project, file, false) : SHELL_TEMPLATE;
}

function isTestOnly(code: string, task: string): boolean {
  const definitions = code.matchAll(/^\s*(?:async )?(?:def|class|function) (\w+)/gm);
  return (
    /\bassert/.test(code) &&
    !WRITES_FILE.test(code) &&
    [...definitions].every(([, name = ""]) => !mentionsName(task, name))
  );
}

function createPythonTemplate(project: Project, file: string | undefined, isForeach: boolean): CheckerTemplate {
  const moduleName =
    file &&
    posix
      .relative(project.pythonRoot, file)
      .replace(/(\/__init__)?\.py$/, "")
      .replaceAll("/", ".");
  // Small models forget to import the name that the task adds.
  const importPrefix = moduleName && /^\w[\w.]*$/.test(moduleName) ? `from ${moduleName} import *\n\nassert` : "assert";
  return {
    language: "python",
    extension: ".py",
    instruction: isForeach
      ? `Write only a Python script that asserts that it was done for the one file in sys.argv[1].`
      : ASSERT_ONLY,
    prefix: isForeach
      ? "import sys\nfrom pathlib import Path\n\npath = Path(sys.argv[1])\n\n# Passes only after the task is done.\nassert"
      : importPrefix,
    formatCommand: (path) => formatPythonCommand(project, isForeach ? `${path} {{value}}` : path),
    createScript(code, task, closingLine) {
      if (!isTestOnly(code, task) || /unittest\.main|TestCase|sys\.exit\(0\)/.test(code)) return undefined;
      // The output must be the closing line only.
      const body = code
        .replace(/^print\(.*\)[ \t]*\n?/gm, "")
        .replace(/^( +)print\(.*\)[ \t]*$/gm, "$1pass")
        .trimEnd();
      const uncalled = [...body.matchAll(/^def (\w+)\(\)/gm)].filter(([, name]) => body.split(`${name}(`).length === 2);
      const imports = STANDARD_MODULES.filter(
        (name) =>
          new RegExp(`(?<![\\w./])${name}\\.\\w`).test(body) && !new RegExp(`import .*\\b${name}\\b`).test(body),
      );
      return [
        ...imports.map((name) => `import ${name}`),
        body,
        ...uncalled.map(([, name]) => `${name}()`),
        `print("${closingLine}")\n`,
      ].join("\n");
    },
  };
}

function createNodeTemplate(file: string | undefined, isForeach: boolean): CheckerTemplate {
  const foreachPrefix =
    'import fs from "node:fs";\n\nconst path = process.argv[2];\n\n// Passes only after the task is done.\nassert';
  return {
    language: "javascript",
    extension: ".mjs",
    instruction: isForeach
      ? "Write only a Node.js script that asserts that it was done for the one file in process.argv[2]."
      : `${ASSERT_ONLY} It is an ES module in checks/, so import from "../${file ?? "FILE.js"}".`,
    prefix: `import assert from "node:assert/strict";\n${isForeach ? foreachPrefix : "import"}`,
    formatCommand: (path) => `node ${path}${isForeach ? " {{value}}" : ""}`,
    createScript(code, task, closingLine) {
      if (!isTestOnly(code.replace(/^import .*/gm, ""), task) || /\b(describe|it|test)\(["'`]/.test(code))
        return undefined;
      const body = code.replace(/^[ \t]*console\.log\(.*\);?[ \t]*\n?/gm, "").trimEnd();
      return `${body}\nconsole.log("${closingLine}");\n`;
    },
  };
}

const SHELL_TEMPLATE: CheckerTemplate = {
  language: "bash",
  extension: ".sh",
  instruction:
    "Write only a bash script of a few lines that fails now, and succeeds once the task is done. It changes no file.",
  prefix: "set -e\n",
  formatCommand: (path) => `bash ${path}`,
  createScript: (code, _task, closingLine) => `set -e\n(\n${code.trimEnd()}\n) >/dev/null\necho "${closingLine}"\n`,
};

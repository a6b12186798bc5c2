// What the planner can determine about a project without a model.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ignoreErrors } from "../../core/errors.ts";

export interface Project {
  /** The user's files, relative to the workspace. */
  paths: string[];
  /** The directory that Python packages are imported from. */
  pythonRoot: "." | "src";
  /** The interpreter of the project's virtual environment, or `python3`. */
  python: string;
  /** For each test suite, the commands that may run it, in order of preference. */
  suiteCommands: string[][];
}

const SUITE_COMMANDS_BY_MANIFEST = {
  "Cargo.toml": "cargo test",
  "go.mod": "go test ./...",
  "pom.xml": "mvn -q test",
  gradlew: "./gradlew test",
  ".rspec": "bundle exec rspec",
  "mix.exs": "mix test",
};

export function inspectProject(directory: string, paths: string[]): Project {
  const hasPath = (pattern: RegExp): boolean => paths.some((path) => pattern.test(path));
  const readText = (path: string): string =>
    paths.includes(path) ? (ignoreErrors(() => readFileSync(join(directory, path), "utf8")) ?? "") : "";
  const pythonRoot = hasPath(/^src\/.*\.py$/) && !paths.includes("src/__init__.py") ? "src" : ".";
  const environment = [".venv", "venv"].find((name) => existsSync(join(directory, name, "pyvenv.cfg")));
  const python = environment ? `${environment}/bin/python` : "python3";

  const suiteCommands = Object.entries(SUITE_COMMANDS_BY_MANIFEST).flatMap(([manifest, command]) =>
    paths.includes(manifest) ? [[command]] : [],
  );
  if (hasPath(/(^|\/)(test[^/]*|[^/]*_test)\.py$/)) {
    // The plan's checkers fail until their items are done, so pytest must not collect them.
    const flags = hasPath(/^checks\//) ? "-q" : "-q --ignore=checks";
    const prefix = pythonRoot === "src" ? "PYTHONPATH=src " : "";
    const start = hasPath(/^tests\//) && !paths.includes("tests/__init__.py") ? " -s tests" : "";
    const commands = [`${python} -m pytest ${flags}`, `pytest ${flags}`, `${python} -m unittest discover${start}`];
    suiteCommands.push(commands.map((command) => prefix + command));
  }
  const testScript = ignoreErrors(() => JSON.parse(readText("package.json").trim()).scripts.test);
  if (typeof testScript === "string" && !testScript.includes("no test specified")) {
    const manager = paths.includes("pnpm-lock.yaml") ? "pnpm" : paths.includes("yarn.lock") ? "yarn" : "npm";
    suiteCommands.push([...new Set([`${manager} test`, "npm test"])]);
  }
  const makeTarget = /^(test|check) *:/m.exec(readText("Makefile"))?.[1];
  if (makeTarget) suiteCommands[0] = [...(suiteCommands[0] ?? []), `make ${makeTarget}`];
  return { paths, pythonRoot, python, suiteCommands };
}

export const formatPythonCommand = ({ python, pythonRoot }: Project, script: string): string =>
  `PYTHONPATH=${pythonRoot} ${python} ${script}`;

// Writes lab tasks that each inject one small bug into a real package. The task names no file.
//
// Usage: node package-bugs.mjs OUTPUT_DIRECTORY PACKAGE_DIRECTORY COUNT TEST_COMMAND SOURCE_FILE...
// SOURCE_FILE is a Python or JavaScript file, relative to PACKAGE_DIRECTORY. The same arguments give the same tasks.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";

const TEST_TIMEOUT_MS = 60_000;
const COMMENT_LINE = /^\s*(#|\/\/|\/?\*|>>>|\.\.\. )/;

/** By kind of bug: patterns within one line, each with its replacement. */
const MUTATIONS = {
  operator: [
    [/ (=|!)=(=?) /, (_match, first, strict) => ` ${first === "=" ? "!" : "="}=${strict} `],
    [/ ([<>])(=?) /, (_match, sign, equals) => ` ${sign}${equals ? "" : "="} `],
    [/ ([+-])(=?) /, (_match, sign, equals) => ` ${sign === "+" ? "-" : "+"}${equals} `],
    [/(?<=\b(?:if|return|while) .*) (and|or|&&|\|\|) /, (_match, word) => ` ${getOpposite(word)} `],
  ],
  constant: [
    [/(?<=[[(, :-])\d(?=[\]),; :]|$)/, (digit) => String(Number(digit) + 1)],
    [/(?<=[=(, ])(True|False|true|false)(?=[),;]|$)/, (word) => getOpposite(word)],
  ],
  argument: [[/(?<!\b(?:def|function) \w*)(?<=\w)\((\w+), (\w+)\)/, (_match, left, right) => `(${right}, ${left})`]],
  "removed-line": [[/^\s+[\w.[\]]+(\(.*\)| [+-]?= .*[^,([{]);?$/, () => "\0"]],
};

function getOpposite(word) {
  const pairs = ["and", "or", "&&", "||", "True", "False", "true", "false"];
  return pairs[pairs.indexOf(word) ^ 1];
}

/** Every mutation of `kind` in `path`, with the file's new content and a pseudo-random sort key. */
function listMutants(packageDirectory, path, kind) {
  const lines = readFileSync(join(packageDirectory, path), "utf8").split("\n");
  return lines.flatMap((line, index) =>
    MUTATIONS[kind]
      .filter(([pattern]) => /^\s/.test(line) && !COMMENT_LINE.test(line) && pattern.test(line))
      .map(([pattern, replace]) => {
        const mutatedLine = line.replace(pattern, replace);
        const content = lines.with(index, mutatedLine).join("\n").replace("\0\n", "");
        const sortKey = createHash("sha256").update(`${path}:${index}:${mutatedLine}`).digest("hex");
        return { path, lineNumber: index + 1, content, sortKey };
      }),
  );
}

/** Returns the exit code, or null after a timeout. */
function runCommand(command, cwd) {
  const env = { ...process.env, PYTHONDONTWRITEBYTECODE: "1", PYTEST_ADDOPTS: "-x -p no:cacheprovider" };
  return spawnSync("bash", ["-c", command], { cwd, env, stdio: "ignore", timeout: TEST_TIMEOUT_MS }).status;
}

/** Whether the mutant still parses and makes a test fail. Otherwise the original file is restored. */
function applyMutant({ path, content }, startDirectory, testCommand) {
  const file = join(startDirectory, path);
  const original = readFileSync(file);
  writeFileSync(file, content);
  const syntaxCheck = path.endsWith(".py") ? "python3 -m ast" : "node --check";
  if (runCommand(`${syntaxCheck} ${path}`, startDirectory) === 0 && runCommand(testCommand, startDirectory) > 0)
    return true;
  writeFileSync(file, original);
  return false;
}

const [outputDirectory, packageArgument, count, testCommand, ...sourcePaths] = process.argv.slice(2);
if (sourcePaths.length === 0) {
  console.error("Usage: node package-bugs.mjs OUTPUT_DIRECTORY PACKAGE_DIRECTORY COUNT TEST_COMMAND SOURCE_FILE...");
  process.exit(2);
}
const packageDirectory = resolve(packageArgument);
if (runCommand(testCommand, packageDirectory) !== 0) {
  console.error(`"${testCommand}" must pass in ${packageDirectory} before a bug is injected.`);
  process.exit(2);
}

const queues = Object.keys(MUTATIONS).map((kind) => ({
  kind,
  mutants: sourcePaths
    .flatMap((path) => listMutants(packageDirectory, path, kind))
    .sort((left, right) => left.sortKey.localeCompare(right.sortKey)),
}));
for (let index = 0; index < Number(count); index += 1) {
  const { kind, mutants } = queues[index % queues.length];
  const taskDirectory = join(outputDirectory, `${basename(packageDirectory)}-${index + 1}`);
  const startDirectory = join(taskDirectory, "start");
  mkdirSync(taskDirectory, { recursive: true });
  cpSync(packageDirectory, startDirectory, { recursive: true, filter: (path) => basename(path) !== ".git" });
  let mutant = mutants.shift();
  while (mutant && !applyMutant(mutant, startDirectory, testCommand)) mutant = mutants.shift();
  if (!mutant) {
    rmSync(taskDirectory, { recursive: true });
    continue;
  }
  const goal = "Some tests fail. Find the bug in the source code and fix it.";
  const plan = { goal, items: [{ id: "fix", do: goal, check: testCommand }] };
  writeFileSync(join(taskDirectory, "task.yaml"), JSON.stringify({ version: 1, plan, unreadable: [packageDirectory] }));
  console.log(`${taskDirectory}: ${kind} at ${mutant.path}:${mutant.lineNumber}`);
}

// Traces package scripts, make and other task runners to the commands of their goals.
import { posix } from "node:path";
import { quote } from "shlex";
import { escapeRegExp } from "../../core/text.ts";
import { isChecker } from "../conventions.ts";
import { findFirstOperand, formatCommand, getOptionValues, getProgram, type Invocation } from "../shell/commands.ts";
import { UNKNOWN } from "../shell/words.ts";
import { createPathMatcher, listAncestors } from "../tree.ts";
import type { Trace } from "./dependencies.ts";
import { parseJsonObject } from "./mixed-files.ts";
import { PACKAGE_MANAGER_CONFIG, TASK_RUNNERS } from "./tools.ts";

const PACKAGE_VALUE_OPTION = /^(--prefix|-C|--dir|--cwd|-w|--workspace|--filter|-F|--loglevel)$/;
const MEMBER_OPTION = /^(--workspaces?|-ws?|-r|--recursive|--filter|-F)(=|$)/;

/** Traces npm, pnpm, yarn, bun and monorepo runners into package.json. Returns false for any other command. */
export function tracePackageScripts(trace: Trace, invocation: Invocation): boolean {
  const { tree, dependencies } = trace;
  const { words } = invocation;
  const program = getProgram(invocation);
  const isMonorepoRunner = /^(turbo|lerna|nx)$/.test(program);
  const runsSeveral = isMonorepoRunner || /^(npm-run-all|run-s|run-p)$/.test(program);
  if (!runsSeveral && !/^(npm |pnpm |yarn |bun run [^.]*$|node --run )/.test(`${formatCommand(invocation)} `))
    return false;
  const options = words.includes("--") ? words.slice(0, words.indexOf("--")) : words;
  const cwd = tree.resolvePath(invocation.cwd, getOptionValues(options, /^(--prefix|-C|--dir|--cwd)$/)[0] ?? ".");
  let index = findFirstOperand(words, PACKAGE_VALUE_OPTION);
  if (!cwd || /^(ci|i|install|add|ls|list|audit|pack|outdated)$/.test(words[index] ?? "")) return true;
  if (/^run(-script)?$/.test(words[index] ?? "")) index = findFirstOperand(words, PACKAGE_VALUE_OPTION, index + 1);
  const goals = runsSeveral ? words.slice(index) : [(words[index] ?? "").replace(/^(t|tst)$/, "test")];
  const args = runsSeveral ? [] : words.slice(program === "npm" ? options.length + 1 : index + 1);
  dependencies.addConfigPattern(PACKAGE_MANAGER_CONFIG);
  dependencies.mayRunTests = true;

  const nearest = [cwd, ...listAncestors(cwd)].map((directory) => posix.join(directory, "package.json"));
  const manifests =
    isMonorepoRunner || options.some((word) => MEMBER_OPTION.test(word))
      ? tree.listFiles(cwd).filter((path) => path.endsWith("/package.json"))
      : nearest.filter((path) => tree.hasFile(path)).slice(0, 1);
  let hasScript = false;
  for (const goal of goals) dependencies.packageScripts.add(goal);
  for (const manifest of manifests) {
    const scripts = (parseJsonObject(tree.readText(manifest)).scripts ?? {}) as Record<string, unknown>;
    const context = { ...invocation, cwd: posix.join(tree.workspace, posix.dirname(manifest)), isIndirect: true };
    for (const name of Object.keys(scripts).filter(createPathMatcher(goals.filter(Boolean)))) {
      hasScript = true;
      dependencies.packageScripts.add(name);
      for (const step of [`pre${name}`, name, `post${name}`].filter((key) => scripts[key])) {
        const source = [scripts[step], ...(step === name ? args.filter((word) => word !== "--").map(quote) : [])].join(
          " ",
        );
        if (trace.visit(`${manifest} ${source}`)) trace.traceShell(source, context);
      }
    }
  }
  // pnpm and yarn run an installed program if there is no script of that name.
  if (!hasScript && /^(pnpm|yarn)$/.test(program)) trace.traceCommand({ ...invocation, words: words.slice(index) });
  return true;
}

/** A recipe file with everything that it includes. */
interface RecipeFile {
  path: string;
  text: string;
  variables: Map<string, string>;
  isMakefile: boolean;
}

/** Traces a task runner's goals. Returns whether the command is one, and its recipe file exists. */
export function traceRecipes(trace: Trace, invocation: Invocation): boolean {
  const { tree, dependencies } = trace;
  const line = `${formatCommand(invocation)} `;
  const [command, fileNames] = TASK_RUNNERS.find(([pattern]) => pattern.test(line)) ?? [];
  if (!command || !fileNames) return false;
  const { words } = invocation;
  const [directory = "."] = getOptionValues(words, /^(-C|--directory)$/);
  const cwd = tree.resolvePath(invocation.cwd, directory) ?? ".";
  const explicit = getOptionValues(words, /^(-[ftc]|--(just|task|rake|nox|make)?file)$/);
  const path = [...explicit, ...fileNames].map((name) => posix.join(cwd, name)).find((file) => tree.hasFile(file));
  if (!path) return false;
  // A new file with another of these names could take precedence.
  const alternatives = fileNames.map((name) => escapeRegExp(posix.join(cwd, name)));
  dependencies.addConfigPattern(new RegExp(`^(${alternatives.join("|")})$`));
  dependencies.mayRunTests = true;

  const variables = new Map([
    ["MAKE", "make"],
    ["CURDIR", posix.join(tree.workspace, cwd)],
  ]);
  const file = { path, text: readRecipes(trace, path, variables), variables, isMakefile: /make/.test(command.source) };
  const operands = line.replace(command, "").split(/[ ,]/);
  for (const [name = "", value] of operands.map((word) => word.split("="))) if (value) variables.set(name, value);
  const goals = operands.filter(
    (word) => /^[a-z_][^=]*$/i.test(word) && word !== directory && !explicit.includes(word),
  );
  const firstGoal = variables.get(".DEFAULT_GOAL") ?? /^(\w[\w./-]*)[^:=\n]*:(?!=)/m.exec(file.text)?.[1] ?? "default";
  const context = { ...invocation, cwd: posix.join(tree.workspace, cwd), isIndirect: true };
  for (const goal of [...(goals.length > 0 ? goals : [firstGoal]), ...(file.isMakefile ? [] : ["default", "testenv"])])
    traceGoal(trace, file, goal, context);
  return true;
}

/** Adds `path` and its includes, collects their variables, and returns their joined text. */
function readRecipes(trace: Trace, path: string, variables: Map<string, string>): string {
  const { tree, dependencies } = trace;
  if (variables.has(path)) return "";
  variables.set(path, "");
  // A missing include could be added. Compilers write `.d` files, which contain only prerequisites.
  if (!path.endsWith(".d")) dependencies.addConfigPattern(new RegExp(`^${escapeRegExp(path)}$`));
  if (tree.hasFile(path) && !/(pyproject\.toml|\.json)$/.test(path)) dependencies.addFile(path, "named");
  const text = tree.readText(path).replaceAll("\\\n", " ");
  for (const [, name = "", operator, value = ""] of text.matchAll(/^(?:export +)?([\w.]+) *([:?+]*)= *([^#\n]*)/gm))
    variables.set(name, `${operator === "+" ? `${variables.get(name)} ` : ""}${value.replace(/^"([^"]*)"$/, "$1")}`);
  for (const [, name = "", value = ""] of text.matchAll(/\b([A-Z_]+): *["']?([\w./ -]+)/g))
    if (/\.ya?ml$/.test(path)) variables.set(name, value.trim());
  const includes = [...text.matchAll(/^(?:[-s]?include|import|includes:) (.*(?:\n .*)*)/gm)]
    .flatMap(([, list = ""]) => substituteVariables(list, variables).match(/[\w./-]*[./][\w./-]+/g) ?? [])
    .map((name) => posix.join(posix.dirname(path), name))
    .map((name) =>
      tree.listFiles(name).length > 0 && !tree.hasFile(name) ? posix.join(name, posix.basename(path)) : name,
    );
  return [text, ...(path.endsWith(".py") ? [] : includes).map((name) => readRecipes(trace, name, variables))].join(
    "\n",
  );
}

/** Expands `$(NAME)`, `${NAME}`, `$@` and `{{NAME}}`. */
function substituteVariables(text: string, variables: Map<string, string>, depth = 0): string {
  const reference = /\$(?:\(((?:[^()]|\([^()]*\))*)\)|\{([^{}]*)\}|([$@<^]))|\{\{ *\.?(.*?) *\}\}/g;
  return text.replace(reference, (_, ...groups: (string | undefined)[]) => {
    const name = groups.slice(0, 4).find((group) => group !== undefined) ?? "";
    if (name === "$") return "$";
    if (name.startsWith("shell "))
      return `$(${substituteVariables(name.slice("shell ".length), variables, depth + 1)})`;
    const value = variables.get(name) ?? /^wildcard (.*)/.exec(name)?.[1];
    if (value === undefined) return /^\w+$/.test(name) ? "" : UNKNOWN;
    return depth > 8 ? UNKNOWN : substituteVariables(value, variables, depth + 1);
  });
}

/** Returns a pattern for the recipe `name`: its declaration and its body. */
function getRecipePattern(path: string, name: string): RegExp {
  const body = "[^\\n]*(\\n\\k<indent>[ \\t].*)*";
  const section = `^\\[([\\w.]+[:.])?${name}\\].*(\\n(?!\\[).*)*`;
  if (path.endsWith(".ini")) return new RegExp(section, "gm");
  if (/\.py$|rakefile/i.test(path)) return new RegExp(`^(@.*\\n)*(?<indent> *)(def |task[ :]+)${name}\\b${body}`, "gm");
  return new RegExp(`${section}|^(?<indent> *)(\\w+: \\{ |["@])?${name}"?( [^:=\\n]*)?[:=]${body}`, "gm");
}

function traceGoal(trace: Trace, file: RecipeFile, goal: string, context: Invocation): void {
  if (!trace.visit(`goal ${goal} in ${context.cwd}`)) return;
  if (file.isMakefile) traceMakeTarget(trace, file, goal, context);
  const pattern = getRecipePattern(file.path, escapeRegExp(goal.replace(/.*:/, "")));
  for (const [recipe] of file.isMakefile ? [] : file.text.matchAll(pattern)) {
    // A command may be a string or a list of strings, so quotes and brackets are dropped.
    const words = substituteVariables(recipe, file.variables)
      .replace(/\{(toxinidir\}\/|posargs.*?\})/g, "")
      .replace(/,\n/g, " ")
      .replace(/["'`,()[\]{}@]/g, " ");
    for (const [command] of words.matchAll(RECIPE_COMMAND))
      trace.traceShell(command, { ...context, isConditional: true });
    for (const word of words.match(/(?<![\w./-])[a-z][\w-]*(?![\w./-])/g) ?? [])
      if (!/^(cmds?|deps|tasks?|run|desc|dir)$/.test(word)) traceGoal(trace, file, word, context);
  }
}

/** An interpreter, a runner or a script, up to the end of its line. */
const RECIPE_COMMAND =
  /(?<![\w./-])(python[\d.]*|node|(ba)?sh(?= +\S+\.)|ruby|php|pytest|npm|npx|make|cargo|go|ruff|mypy|flake8|eslint|tsc|\.\/\S+)(?=\s).*/g;

function traceMakeTarget(trace: Trace, file: RecipeFile, target: string, context: Invocation): void {
  const { tree, dependencies } = trace;
  const split = (list: string): string[] =>
    substituteVariables(list, file.variables)
      .split(/[\s|]+/)
      .filter((name) => name && !/[\0$()]/.test(name));
  const rules = [...file.text.matchAll(/^([^\s#][^:=\n]*)::?(?!=)([^;#\n]*);?(.*(?:\n(?:\t.*|#.*|$))*)/gm)].filter(
    ([, targets = ""]) => split(targets).includes(target),
  );
  const prerequisites = rules.flatMap(([, , list = ""]) => split(list));
  const path = tree.resolvePath(context.cwd, target);
  if (!path) return;
  // Rebuilding these would install packages, which needs the network.
  const isInstallation = /node_modules|venv|vendor|stamp|install/.test(path);
  // Generated source may be committed because its generator is unavailable, so only programs and objects are rebuilt.
  const isCompiled = tree.hasFile(path) && prerequisites.length > 0 && /(^|\/)[^./]+(\.[oa])?$/.test(path);
  const isProduct = path.endsWith(".o") || (rules.length > 0 && (tree.matchFiles(path).length === 0 || isCompiled));
  if (isProduct && !isInstallation) dependencies.products.add(path);
  for (const source of rules.length > 0 ? [] : tree.matchFiles(path.replace(/\.o$/, ".{c,cc,cpp}")))
    if (isChecker(source)) dependencies.addFile(source, "found");
  for (const prerequisite of prerequisites) traceGoal(trace, file, prerequisite, context);
  const automatic = { "@": target, "<": prerequisites[0] ?? "", "^": prerequisites.join(" ") };
  const variables = new Map([...file.variables, ...Object.entries(automatic)]);
  // Make skips a target that is up to date.
  const isConditional = context.isConditional || isInstallation || (!isProduct && tree.hasFile(path));
  for (const line of rules.flatMap(([, , , recipe = ""]) => recipe.split("\n"))) {
    const [, prefix = "", command = ""] = /^([\s@+-]*)(.*)/.exec(substituteVariables(line, variables)) ?? [];
    trace.traceShell(command, { ...context, isConditional, mayFail: context.mayFail || prefix.includes("-") });
  }
}

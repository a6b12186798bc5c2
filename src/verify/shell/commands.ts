import { posix } from "node:path";
import { type AndOr, type Command, forEachChild, parse, type SyntaxNode, type Word } from "unbash";
import { expandUnsplit, expandWord, type ShellState, UNKNOWN } from "./words.ts";

/** The state and control flow around a command. */
export interface ShellContext extends ShellState {
  /** It may be skipped. */
  isConditional?: boolean;
  /** The check can pass although it fails. */
  mayFail?: boolean;
  /** Another command inspects its output. */
  isOutputInspected?: boolean;
  /** A script or a recipe runs it, not the check itself. */
  isIndirect?: boolean;
}

/** One simple command. */
export interface Invocation extends ShellContext {
  words: string[];
  /** The complete command, if `words` begin at the script or module that an interpreter runs. */
  launcher?: string[];
  reads: string[];
  writes: string[];
  /** The text of a here-document. */
  input?: string;
}

/** The directories that a glob matches, as seen from `cwd`. */
type DirectoryFinder = (glob: string, cwd: string) => string[];

const MAX_LOOP_VALUES = 50;
const DECLARATION = /^(export|local|readonly|declare)$/;
const FAILURE = /\b(exit|return) [1-9]|^false$/;
/** What follows `||` when a failure is propagated, not ignored. */
const PROPAGATES_FAILURE = /\b(exit|return)\b(?! 0)|\b(false|die|fail)\b|^\w+=/i;
const INSPECTS_INPUT = /^(grep|egrep|diff|cmp|jq)$/;

/** Returns every simple command of a bash script in order, tracking `cd` and plain variables. */
export function listInvocations(
  script: string,
  context: ShellContext,
  findDirectories: DirectoryFinder = () => [],
): Invocation[] {
  const invocations: Invocation[] = [];
  const copyState = (shell: ShellState): ShellState => ({ cwd: shell.cwd, variables: { ...shell.variables } });

  function visit(node: SyntaxNode, shell: ShellState, outer: ShellContext): void {
    const visitChildren = (state: ShellState, change?: Partial<ShellContext>): void =>
      forEachChild(node, (child) => visit(child, state, { ...outer, ...change }));
    switch (node.type) {
      case "Command":
        visitChildren(shell);
        invocations.push(createInvocation(node, shell, outer));
        return;
      case "AndOr":
        for (const [index, child] of node.commands.entries())
          visit(child, shell, getListContext(node, index, script, outer));
        return;
      case "Pipeline":
        for (const [index, child] of node.commands.entries()) {
          const next = node.commands[index + 1];
          visit(child, shell, {
            ...outer,
            mayFail: !!outer.mayFail !== node.prefixes.some((prefix) => prefix.type === "Negation"),
            isOutputInspected:
              outer.isOutputInspected || (next?.type === "Command" && INSPECTS_INPUT.test(next.name?.value ?? "")),
          });
        }
        return;
      case "If":
        forEachChild(node, (child) => {
          const change =
            child === node.clause ? { mayFail: outer.mayFail || matchesSource(FAILURE, node.then, script) } : {};
          visit(child, shell, { ...outer, isConditional: true, ...change });
        });
        return;
      case "For":
        for (const word of node.wordlist ?? []) visit(word, shell, outer);
        for (const value of listLoopValues(node.wordlist, shell, findDirectories)) {
          shell.variables[node.name.value] = value;
          visit(node.body, shell, { ...outer, isConditional: true });
        }
        return;
      case "CommandExpansion":
      case "ProcessSubstitution":
        visitChildren(copyState(shell), { isOutputInspected: true });
        return;
      case "Subshell":
        visitChildren(copyState(shell));
        return;
      default:
        visitChildren(shell, /^(Case|While|Function)$/.test(node.type) ? { isConditional: true } : {});
    }
  }

  // A script that compares an exit code with anything but 0 may expect a failure.
  const mayFail = context.mayFail || /\$\?"? +(-ne 0|!= 0|-gt 0|(-eq|==?) [1-9])[ \]]*(;? *$|&&)/m.test(script);
  visit(parse(script), copyState(context), { ...context, mayFail });
  return invocations;
}

/** A loop over directories may enter each. A glob of files is kept, and represents all of them. */
function listLoopValues(
  words: readonly Word[] | undefined,
  shell: ShellState,
  findDirectories: DirectoryFinder,
): string[] {
  const values = words?.flatMap((word) => expandWord(word, shell)) ?? [UNKNOWN];
  return values.flatMap((value) => [value, ...findDirectories(value, shell.cwd)]).slice(0, MAX_LOOP_VALUES);
}

const matchesSource = (pattern: RegExp, node: SyntaxNode | undefined, script: string): boolean =>
  node !== undefined && pattern.test(script.slice(node.pos, node.end));

function getListContext(
  { commands, operators }: AndOr,
  index: number,
  script: string,
  outer: ShellContext,
): ShellContext {
  const next = commands[index + 1];
  const isIgnored =
    operators[index] === "||" ? !matchesSource(PROPAGATES_FAILURE, next, script) : matchesSource(FAILURE, next, script);
  return {
    ...outer,
    isConditional: outer.isConditional || operators.slice(0, index).includes("||"),
    mayFail: outer.mayFail || isIgnored,
  };
}

function createInvocation(command: Command, shell: ShellState, outer: ShellContext): Invocation {
  const { isConditional, mayFail, isOutputInspected, isIndirect } = outer;
  const name = command.name ? expandWord(command.name, shell) : [];
  const isPersistent = name.length === 0 || DECLARATION.test(name[0] ?? "");
  const variables = isPersistent ? shell.variables : { ...shell.variables };
  for (const part of [...command.prefix, ...command.args]) {
    if (part.type === "Assignment" && part.value.type === "Word")
      variables[part.name] = expandUnsplit(part.value, shell);
  }
  const words = [...name, ...command.args.flatMap((word) => (word.type === "Word" ? expandWord(word, shell) : []))];
  const invocation: Invocation = {
    isConditional,
    mayFail,
    isOutputInspected,
    isIndirect,
    cwd: shell.cwd,
    variables: { ...variables },
    words,
    reads: [],
    writes: [],
  };
  for (const redirect of command.redirects) {
    if (redirect.type === "HereDoc") invocation.input = redirect.body.text;
    if (redirect.type !== "Redirect" || !redirect.target) continue;
    const file = expandUnsplit(redirect.target, shell);
    if (/^(\/dev\/(null|stdout|stderr)|\d|-)$/.test(file)) continue;
    (redirect.operator === "<" ? invocation.reads : invocation.writes).push(file);
  }
  const directory = /^(cd|pushd)$/.test(words[0] ?? "") ? words.slice(1).find((word) => word[0] !== "-") : undefined;
  if (directory && !directory.includes(UNKNOWN)) shell.cwd = posix.resolve(shell.cwd, directory);
  return invocation;
}

/** Returns the values of an option, written as `--name value` or `--name=value`. */
export function getOptionValues(words: string[], name: RegExp): string[] {
  return words.flatMap((word, index) => {
    const [flag = "", ...value] = word.split("=");
    if (!name.test(flag)) return [];
    return value.length > 0 ? [value.join("=")] : words.slice(index + 1, index + 2);
  });
}

/** Returns the index of the first word at or after `from` that is neither an option nor the value of one. */
export function findFirstOperand(words: string[], valueOptions: RegExp, from = 1): number {
  let index = from;
  while (words[index]?.startsWith("-")) index += valueOptions.test(words[index] ?? "") ? 2 : 1;
  return index;
}

/** Returns the arguments that are neither options nor the values of `valueOptions`. */
export const listOperands = (words: string[], valueOptions: RegExp[]): string[] =>
  words.filter(
    (word, index) =>
      index > 0 && word[0] !== "-" && !valueOptions.some((option) => option.test(words[index - 1] ?? "")),
  );

/** Returns the command line without the program's directory. */
export const formatCommand = (invocation: Invocation): string =>
  [getProgram(invocation), ...invocation.words.slice(1)].join(" ");

export const getProgram = ({ words }: Invocation): string => posix.basename(words[0] ?? "");

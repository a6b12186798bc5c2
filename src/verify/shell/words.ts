import { posix } from "node:path";
import type { Word, WordPart } from "unbash";

/** A placeholder for a value that is known only at run time. */
export const UNKNOWN = "\0";

export interface ShellState {
  /** Absolute. */
  cwd: string;
  variables: Record<string, string>;
}

/** Expands `word` as far as that is possible without running anything. Globs are not expanded. */
export function expandWord(word: Word, state: ShellState): string[] {
  if (/^"?\$\{?[@*]\}?"?$/.test(word.text)) return state.variables["@"]?.split("\n").filter(Boolean) ?? [];
  const value = expandUnsplit(word, state);
  return /^\$[\w{]/.test(word.text) ? value.split(/\s+/).filter(Boolean) : [value];
}

export const expandUnsplit = (word: Word, state: ShellState): string =>
  word.parts?.map((part) => expandPart(part, state)).join("") ?? word.value;

function expandPart(part: WordPart, state: ShellState): string {
  switch (part.type) {
    case "DoubleQuoted":
      return part.parts.map((child) => expandPart(child, state)).join("");
    case "SimpleExpansion":
      return getVariable(part.text.slice(1), state);
    case "ParameterExpansion": {
      const value = getVariable(part.parameter, state);
      if (!part.operation) return part.prefix ? UNKNOWN : value;
      if (part.text.endsWith("%/*}")) return posix.dirname(value);
      const [, suffix] = /^\$\{\w+%%?([\w.-]+)\}$/.exec(part.text) ?? [];
      if (suffix) return value.endsWith(suffix) ? value.slice(0, -suffix.length) : value;
      if (part.operation.type !== "Default") return UNKNOWN;
      return value === UNKNOWN ? expandUnsplit(part.operation.operand, state) : value;
    }
    case "CommandExpansion":
      return expandDirectoryIdiom(part.text, state);
    case "BraceExpansion":
    case "ExtendedGlob":
      return part.text;
    default:
      return "value" in part ? part.value : UNKNOWN;
  }
}

function getVariable(name: string, { cwd, variables }: ShellState): string {
  if (name === "PWD") return cwd;
  return variables[name === "BASH_SOURCE" ? "0" : name] ?? UNKNOWN;
}

/** Scripts find their own directory with `$(dirname "$0")`, often inside `$(cd .../.. && pwd)`. */
function expandDirectoryIdiom(text: string, state: ShellState): string {
  if (/^(\$\(|`)pwd[)`]$/.test(text)) return state.cwd;
  const script = state.variables["0"];
  if (!script || !/dirname\b.*\$\{?(0|BASH_SOURCE)/.test(text)) return UNKNOWN;
  return posix.join(posix.dirname(script), /\)"?((?:\/\.\.)+)/.exec(text)?.[1] ?? "");
}

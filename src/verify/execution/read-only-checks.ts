// Many checks only read a few files. They need no scratch overlay, and their result depends on those files alone.
import type { Check } from "../../core/plan.ts";
import type { CheckDependencies } from "../check-files/dependencies.ts";
import type { Invocation } from "../shell/commands.ts";
import { UNKNOWN } from "../shell/words.ts";
import { isGlob, type SourceTree } from "../tree.ts";

const READER = /^([ef]?grep|test|\[|wc|cat|diff|cmp|head|tail|cut|tr|echo|printf|true|false|exit|cd)$/;
const HARMLESS_REDIRECT = /\d?>(&\d| *\/dev\/null)/g;
/** Variables, and syntax that reads files or the clock outside a simple command. */
const OPAQUE_SYNTAX = /\$[\w{]|[`~]|\[\[|\(\(|[)}] *<|\b(done|fi|esac)\b/;
/** Options that contain a file name, search a directory, or compare times. */
const OPAQUE_OPTION = /^(--(?!quiet$|count$)|-[a-zA-Z]*[rR]|-[a-zA-Z]*f.|-(nt|ot|ef|N)$)/;

export function isReadOnlyCheck(check: Check, { commands }: CheckDependencies): boolean {
  if (!("run" in check)) return "file" in check;
  return (
    !(check.junit ?? check.minTests) &&
    !/>|\bPATH=|\(\) *\{/.test(check.run.replace(HARMLESS_REDIRECT, "")) &&
    commands.every(({ words: [program] }) => program === undefined || READER.test(program))
  );
}

/** Whether the check starts any program other than git and the read-only utilities. */
export const runsOtherCode = ({ commands }: CheckDependencies): boolean =>
  commands.some(({ words: [program = "git"] }) => program !== "git" && !READER.test(program));

/** Returns every path that the check's result depends on, or undefined if they cannot all be named. */
export function listCheckInputs(tree: SourceTree, check: Check, dependencies: CheckDependencies): string[] | undefined {
  if (!("run" in check) || !isReadOnlyCheck(check, dependencies) || OPAQUE_SYNTAX.test(check.run)) return undefined;
  const inputs = dependencies.commands.flatMap((command) => listCommandInputs(tree, command));
  return inputs.every((path) => path !== undefined) ? inputs : undefined;
}

function listCommandInputs(
  tree: SourceTree,
  { words: [program = "", ...args], reads, cwd }: Invocation,
): (string | undefined)[] {
  const comparesText = /^(test|\[)$/.test(program) && /^(==?|!=|-(eq|ne|[lg][te]))$/.test(args[1] ?? "");
  if (comparesText && args.length <= 4 && !args.some(isGlob)) return [];
  if (
    [...args, ...reads].some(
      (word) => word.includes(UNKNOWN) || word.includes("..") || isGlob(word) || OPAQUE_OPTION.test(word),
    )
  )
    return [undefined];
  const startsWithPattern = program.endsWith("grep") && args.every((word) => /^([^-]|-[cEFiqsvwx]+$)/.test(word));
  const files = args.filter((word) => !word.startsWith("-")).slice(startsWithPattern ? 1 : 0);
  return [...files, ...reads].map((word) => tree.resolvePath(cwd, word));
}

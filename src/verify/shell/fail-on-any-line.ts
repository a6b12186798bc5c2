// Bash gives a script the status of its last line, but a user who lists tests in a check means each of them. `set -e`
// does too much, as in `count=$(grep -c x list)`, and too little, as in `! grep x list`.
import { quote } from "shlex";
import { type Command, parse, type SyntaxNode } from "unbash";

/** These set up or clean up, and may fail if there is nothing to do. */
const HOUSEKEEPING =
  /^(rm|rmdir|mkdir|mv|cp|p?kill|killall|wait|read|echo|printf|exit|export|local|declare|let|cd|source|\.)$/;

/** Returns `script`, rewritten to exit at the first line that tests something and fails. */
export function failOnAnyLine(script: string): string {
  if (!script.includes("\n") || /\$\?|PIPESTATUS|\bset \+e/.test(script)) return script;
  const { commands, errors } = parse(script);
  if (errors?.length || commands.length < 2) return script;
  const chunks = commands.map((statement, index) => {
    const next = commands[index + 1];
    const text = script.slice(index === 0 ? 0 : statement.pos, next?.pos);
    if (!next || !script.slice(statement.end, next.pos).includes("\n") || !isTest(statement)) return text;
    const message = quote(`Failed: ${script.slice(statement.pos, statement.end).split("\n")[0]}`);
    return `${text}(exit $?) || { set -- $?; echo ${message} >&2; exit $1; }; `;
  });
  return chunks.join("");
}

function isTest(node: SyntaxNode | undefined): boolean {
  switch (node?.type) {
    case "Statement":
      return !node.background && isTest(node.command);
    case "AndOr":
    case "Pipeline":
    case "CompoundList":
      return isTest(node.commands.at(-1));
    case "Redirected":
      return isTest(node.command);
    case "For":
    case "BraceGroup":
    case "Subshell":
      return isTest(node.body);
    case "Command":
      return node.name !== undefined && !HOUSEKEEPING.test(node.name.value) && !savesMatches(node);
    default:
      return node?.type === "TestCommand" || node?.type === "ArithmeticCommand";
  }
}

/** Exit code 1 from grep or diff is no failure if the output is saved for a later line. */
const savesMatches = ({ name, redirects }: Command): boolean =>
  /^([ef]?grep|rg|diff)$/.test(name?.value ?? "") &&
  redirects.some(
    (each) => each.type === "Redirect" && /^>>?$/.test(each.operator) && each.target?.value !== "/dev/null",
  );

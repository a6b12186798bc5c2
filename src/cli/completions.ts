import type { Command } from "commander";

export const SHELLS = ["bash", "zsh", "fish"] as const;

/** Lists the completions of `command` and its subcommands, by command path, such as "" or "map find". */
function listCompletions(command: Command, path: string[] = []): [path: string, words: string[]][] {
  const flags = command.options.flatMap(({ long }) => long ?? []);
  const words = [...command.commands.map((child) => child.name()), ...flags, "--help"];
  return [
    ...command.commands.flatMap((child) => listCompletions(child, [...path, child.name()])),
    [path.join(" "), words],
  ];
}

function createBashScript(program: Command): string {
  const cases = listCompletions(program).map(
    ([path, words]) => `    "${path && `${path} `}"*) words="${words.join(" ")}" ;;`,
  );
  return `_pawl() {
  local words
  case "\${COMP_WORDS[*]:1:COMP_CWORD-1} " in
${cases.join("\n")}
  esac
  COMPREPLY=($(compgen -W "$words" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _pawl pawl`;
}

function createFishScript(program: Command): string {
  const lines = listCompletions(program).map(([path, words]) => {
    const condition = path ? `__fish_seen_subcommand_from ${path.split(" ").at(-1)}` : "__fish_use_subcommand";
    return `complete -c pawl -n '${condition}' -a '${words.join(" ")}'`;
  });
  return lines.join("\n");
}

/** Generates the script from the definitions in `program`. */
export function createCompletionScript(program: Command, shell: (typeof SHELLS)[number]): string {
  if (shell === "fish") return createFishScript(program);
  return `${shell === "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : ""}${createBashScript(program)}`;
}

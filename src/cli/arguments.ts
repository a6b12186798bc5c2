import { type Command, InvalidArgumentError } from "commander";

/** Declares a command. `example` ends its help text and follows its usage errors. */
export function addCommand(parent: Command, usage: string, description: string, example: string): Command {
  const command = parent.command(usage).description(description).addHelpText("after", `\nExample:\n  ${example}`);
  const name = parent.parent ? `${parent.name()} ${command.name()}` : command.name();
  return command.showHelpAfterError(`For example: ${example}\n"pawl ${name} --help" lists the options.`);
}

export interface RunFlags {
  run?: string;
}

export const addRunOption = (command: Command): Command =>
  command.option("--run <id>", "the run to use (default: the latest)");

export const collectValues = (value: string, previous: string[] = []): string[] => [...previous, value];

/** Parses 50, 10_000 or 10k. */
export function parsePositiveInteger(value: string): number {
  const [, digits, suffix] = /^(\d[\d_]*)(k?)$/i.exec(value.trim()) ?? [];
  const number = Number(digits?.replaceAll("_", "")) * (suffix ? 1000 : 1);
  if (!Number.isSafeInteger(number) || number === 0) throw new InvalidArgumentError("Expected an integer above 0.");
  return number;
}

export function parseDollars(value: string): number {
  const number = Number(value.replace(/^\$/, ""));
  if (!(number > 0)) throw new InvalidArgumentError("Expected an amount of US dollars above 0, such as 2.50.");
  return number;
}

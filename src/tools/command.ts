// Validation that the `bash` and `service` tools share.
import { join as joinShellWords } from "shlex";
import * as z from "zod";
import { ignoreErrors } from "../core/errors.ts";
import { type Permission, ToolError } from "../core/tool.ts";
import { containsRedaction } from "../sandbox/secrets.ts";
import { createArgumentError, type Workspace } from "./workspace.ts";

const ARRAY_LITERAL = /^\s*\[\s*(["'])[^"']*\1\s*,/;
const SHELL_OPERATOR = /^(?:[|&;]{1,2}|\d?[<>]{1,2}(?:&\d)?)$/;

/** Some models send an argument vector, which arrives as JSON text. It is converted before permissions are checked. */
export const commandSchema = z.string().overwrite((command) => {
  const argv = z.array(z.string()).safeParse(ignoreErrors(() => JSON.parse(command))).data;
  if (!argv) return command;
  if (argv.length <= 1) return argv[0] ?? "";
  const isAmbiguous = /\s/.test(argv[0] ?? "") || argv.some((argument) => SHELL_OPERATOR.test(argument));
  return isAmbiguous ? command : joinShellWords(argv);
});

export function validateCommand(command: string): void {
  if (command.trim() === "") throw createArgumentError("The command is empty. Give a shell command.");
  if (command.includes("\0")) throw createArgumentError("A command cannot contain NUL. Write it as printf '\\0'.");
  if (ARRAY_LITERAL.test(command)) {
    throw createArgumentError("Not run: command is an array. Send one string, such as: cd src && ls");
  }
  if (containsRedaction(command)) {
    throw new ToolError("Not run: the command has the placeholder of a redacted secret. Omit that value.", {
      kind: "skipped",
    });
  }
}

/** Returns the strictest permission of any of `commands`. */
export function getCommandPermission(workspace: Workspace, commands: (string | undefined)[]): Permission {
  const permissions = commands.map((command) => (command ? workspace.commandPermission?.(command) : undefined));
  return (["deny", "ask"] as const).find((permission) => permissions.includes(permission)) ?? "allow";
}

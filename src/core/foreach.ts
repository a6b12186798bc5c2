import { posix } from "node:path";
import { quote } from "shlex";
import type { Check, Item } from "./plan.ts";
import { escapeRegExp } from "./text.ts";

type Variables = Record<"value" | "stem", string>;

const PLACEHOLDER = /\{\{\s*(value|stem)\s*\}\}/g;
/** Text that means the same to bash in every quoting context. */
const SHELL_SAFE = /^[\p{L}\p{N}_@%+:,./-]+$/u;
const SHELL_TOKEN = new RegExp(String.raw`${PLACEHOLDER.source}|\$\(|[\\'"\`()]`, "g");

/** Returns the item for one `value` of the `foreach` item `template`. Its id is `TEMPLATE_ID:VALUE`. */
export function instantiateItem({ foreach: _, ...template }: Item, value: string): Item {
  const variables = { value, stem: posix.parse(value).name };
  const fill = (text: string): string => substitute(text, variables);
  const namesValue = template.do.search(PLACEHOLDER) >= 0;
  return {
    ...template,
    id: `${template.id}:${value.replace(/\p{Cc}/gu, encodeURIComponent)}`,
    parent: template.id,
    value,
    do: namesValue ? fill(template.do) : `${template.do}\nDo this for: ${value}`,
    // The template's dependencies were accepted before its values were listed.
    needs: [],
    checks: template.checks.map((check) => instantiateCheck(check, variables)),
    ...(template.rubric && { rubric: fill(template.rubric) }),
    ...(template.edits && { edits: template.edits.map(fill) }),
    ...(template.editable && { editable: template.editable.map(fill) }),
  };
}

function instantiateCheck(check: Check, variables: Variables): Check {
  if ("use" in check) return check;
  if ("file" in check) {
    const { file, schema } = check;
    return {
      ...check,
      file: substitute(file, variables),
      schema: typeof schema === "string" ? substitute(schema, variables) : schema,
    };
  }
  return {
    ...check,
    run: substituteInCommand(check.run, variables),
    ...(check.expect && { expect: substitute(check.expect, variables) }),
    ...(check.match && { match: substitute(check.match, variables, escapeRegExp) }),
    ...(check.junit && { junit: substitute(check.junit, variables) }),
  };
}

const substitute = (text: string, variables: Variables, encode: (text: string) => string = String): string =>
  text.replace(PLACEHOLDER, (_match, name: keyof Variables) => encode(variables[name]));

/**
 * Replaces the placeholders in a bash `command`. A value with special characters is passed in a shell variable, so
 * bash never parses it as code. The quoting context only decides how that variable is kept as one word.
 */
function substituteInCommand(command: string, variables: Variables): string {
  const assignments = new Set<string>();
  const openDelimiters: string[] = [];
  let escapedIndex = -1;
  const body = command.replace(SHELL_TOKEN, (token: string, name: keyof Variables | undefined, index: number) => {
    const context = openDelimiters.at(-1);
    if (!name) {
      if (index === escapedIndex) return token;
      if (token === "\\" && context !== "'") escapedIndex = index + 1;
      else trackDelimiter(openDelimiters, token);
      return token;
    }
    if (SHELL_SAFE.test(variables[name])) return variables[name];
    const variable = `PAWL_${name.toUpperCase()}`;
    assignments.add(`${variable}=${quote(variables[name])}; `);
    const expansion = `\${${variable}}`;
    if (context === '"') return expansion;
    return context === "'" ? `'"${expansion}"'` : `"${expansion}"`;
  });
  return [...assignments, body].join("");
}

/** Updates the stack of open quotes and parentheses for the unescaped `token`. */
function trackDelimiter(openDelimiters: string[], token: string): void {
  const context = openDelimiters.at(-1);
  if (token === (context?.endsWith("(") ? ")" : context)) openDelimiters.pop();
  else if (context === "'" || token === ")") return;
  else if (context !== '"' || token === "$(" || token === "`") openDelimiters.push(token);
}

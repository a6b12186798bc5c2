import { basename } from "node:path";
import { type Command, forEachChild, parse, type Redirect, type SyntaxNode, type Word } from "unbash";
import { escapeRegExp } from "../core/text.ts";
import type { Permission } from "../core/tool.ts";

/** A rule is the first words of a command, such as `git push`; `*` stands for any text. */
export interface Rules {
  allow: string[];
  ask: string[];
  deny: string[];
}

const MAX_DEPTH = 8;
const STRICTEST_FIRST: Permission[] = ["deny", "ask", "allow"];
const SHELLS = /^(ba|da|z|k)?sh$/;
/** Programs that run the command that follows their options. */
const WRAPPERS =
  /^(env|command|builtin|exec|nohup|nice|ionice|setsid|stdbuf|time|timeout|xargs|watch|busybox|sudo|doas)$/;
const WRAPPER_OPTION = /^(-|\w+=|\d)/;
const GIT_GLOBAL_OPTIONS = /^git( -C \S+| --[\w-]+(=\S+)?)+/;
const FIND_ACTION = /^-(exec|ok)(dir)?$/;
/** Variables that change which program a name runs. */
const LOOKUP_VARIABLE = /^(PATH|BASH_ENV|ENV|LD_\w+|DYLD_\w+|GIT_\w+|NODE_OPTIONS)=/;

const DENIED = [
  /^(mkfs(\.\w+)?|shutdown|reboot|halt|poweroff)( |$)/,
  /^dd .*of=\/dev\/(?!null|std)/,
  /^(rm|chmod|chown) (.* )?(\/|~|\$HOME|\$\{HOME\})\/?\*?( |$)/,
];
const ASKED = [
  /^(sudo|doas|su|ssh|scp|sftp|rsync|curl|wget|nc|docker|kubectl|crontab|systemctl|pkill|killall)( |$)/,
  /^git (.* )?(push|clean|reset|rebase|restore|stash|config|-c)( |$)/,
  /^(npm|pnpm|yarn|cargo) publish( |$)/,
  /^(rm|rmdir|mv|cp|tee|chmod|chown|ln|truncate|find) (.* )?(\/|~|\$|\.\.|\.git(\/| |$))/,
];

/** Returns the strictest permission of any part of `command`. This prevents accidents; it is not isolation. */
export function getCommandPermission(command: string, rules: Rules, defaultPermission: Permission): Permission {
  const collector = new PermissionCollector(rules, defaultPermission);
  collector.visitScript(command, 0);
  return STRICTEST_FIRST.find((permission) => collector.permissions.has(permission)) ?? defaultPermission;
}

/** Collects the permission of each part of a script. `depth` counts the wrappers and shells around the part. */
class PermissionCollector {
  readonly permissions = new Set<Permission>();

  constructor(
    private readonly rules: Rules,
    private readonly defaultPermission: Permission,
  ) {}

  visitScript(source: string, depth: number): void {
    if (depth > MAX_DEPTH) this.#requireApproval();
    else this.#visitNode(parse(source), depth);
  }

  #visitNode(node: SyntaxNode, depth: number): void {
    if (node.type === "Script" && node.errors?.length) this.#requireApproval();
    if (node.type === "Redirect" && writesOutside(node)) this.#requireApproval();
    if (node.type === "Assignment" && LOOKUP_VARIABLE.test(node.text)) this.permissions.add(this.defaultPermission);
    if (node.type === "Command" && node.name) {
      if (!isLiteral(node.name)) this.#requireApproval();
      this.#visitCommand(getArgv(node), depth);
    }
    forEachChild(node, (child) => void this.#visitNode(child, depth));
  }

  #visitCommand(argv: string[], depth: number): void {
    const [path = "", ...args] = argv;
    const name = basename(path);
    const permission = findPermission(argv, this.rules);
    const script = getInlineScript(name, args);
    const inner = getWrappedCommand(name, args);
    const onlyWraps = path === name && (script !== undefined || (WRAPPERS.test(name) && inner.length > 0));
    if (permission || !onlyWraps || args.some((arg) => LOOKUP_VARIABLE.test(arg)))
      this.permissions.add(permission ?? this.defaultPermission);
    const executesStdin = SHELLS.test(name) && args.every((arg) => arg.startsWith("-"));
    if (executesStdin && !permission) this.#requireApproval();
    if (script !== undefined) this.visitScript(script, depth + 1);
    if (inner.length === 0) return;
    if (depth > MAX_DEPTH) this.#requireApproval();
    else this.#visitWrappedCommand(inner, depth + 1);
  }

  #visitWrappedCommand(argv: string[], depth: number): void {
    this.#visitCommand(argv, depth);
    // An option's value can be mistaken for the command, so ask and deny rules apply at every start index.
    for (let start = 1; start < Math.min(argv.length, MAX_DEPTH); start++) {
      const permission = findPermission(argv.slice(start), this.rules);
      if (permission && permission !== "allow") this.permissions.add(permission);
    }
  }

  /** A command that cannot be analyzed always needs approval. */
  #requireApproval(): void {
    this.permissions.add("ask").add(this.defaultPermission);
  }
}

function findPermission([path = "", ...args]: string[], rules: Rules): Permission | undefined {
  const written = [path, ...args].join(" ");
  const normalized = [basename(path), ...args].join(" ").replace(GIT_GLOBAL_OPTIONS, "git");
  const matchesEitherForm = (rule: string): boolean => matchesRule(rule, normalized) || matchesRule(rule, written);
  if (rules.deny.some(matchesEitherForm) || DENIED.some((pattern) => pattern.test(normalized))) return "deny";
  if (rules.ask.some(matchesEitherForm)) return "ask";
  // Allow rules match the command as written, so a rule for `ls` does not allow `./ls`.
  if (rules.allow.some((rule) => matchesRule(rule, written))) return "allow";
  return ASKED.some((pattern) => pattern.test(normalized)) ? "ask" : undefined;
}

function matchesRule(rule: string, command: string): boolean {
  const normalizedRule = rule.trim().replace(/\s+/g, " ").replace(/ \*$/, "");
  const pattern = normalizedRule.split(/\*+/).map(escapeRegExp).join(".*");
  return new RegExp(`^${pattern}( |$)`, "s").test(command);
}

const getArgv = ({ name, args }: Command): string[] => [
  name?.value ?? "",
  ...args.map((arg) => (arg.type === "Word" ? arg.value : arg.text)),
];

const isLiteral = (word: Word): boolean => word.value === "[" || !/[$`*?[{]/.test(word.value);

function getInlineScript(name: string, args: string[]): string | undefined {
  if (name === "eval") return args.join(" ");
  if (name === "trap") return args[0];
  const flag = SHELLS.test(name) ? args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg)) : -1;
  return flag < 0 ? undefined : args.slice(flag + 1).find((arg) => !arg.startsWith("-"));
}

function getWrappedCommand(name: string, args: string[]): string[] {
  if (name === "find") {
    const action = args.findIndex((arg) => FIND_ACTION.test(arg));
    return action < 0 ? [] : args.slice(action + 1);
  }
  const start = WRAPPERS.test(name) ? args.findIndex((arg) => !WRAPPER_OPTION.test(arg) && arg !== "{}") : -1;
  return start < 0 ? [] : args.slice(start);
}

function writesOutside({ operator, target }: Redirect): boolean {
  const path = target?.value ?? "";
  if (!operator.includes(">") || /^\/dev\/(null|stdout|stderr)$/.test(path)) return false;
  return /^[/~]|[$`]|(^|\/)(\.\.|\.git)(\/|$)/.test(path);
}

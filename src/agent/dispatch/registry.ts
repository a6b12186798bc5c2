import { createUsageError, getErrorMessage } from "../../core/errors.ts";
import type { ToolCall } from "../../core/model.ts";
import { formatList, formatSuggestion } from "../../core/text.ts";
import type { Permission, Tool } from "../../core/tool.ts";
import { type ValidCall, validateCall } from "./arguments.ts";
import { createPermissionRule, type PermissionRule } from "./permission.ts";

/** `call` is the call to execute: the model's, or the one that it forwards to. */
export type ResolvedCall = { call: ToolCall; tool?: Tool } & (
  | { valid: ValidCall; permission: Permission }
  | { problem: string }
);

/** Resolves a model's call to a tool, validated arguments and a permission, without executing it. */
export class ToolRegistry {
  readonly #tools = new Map<string, Tool>();
  readonly #getPermission: PermissionRule;
  readonly listed: Tool[];

  constructor(tools: Tool[], allow: string[]) {
    for (const tool of tools) {
      if (this.#tools.has(tool.name)) throw createUsageError(`Two tools are named "${tool.name}". Rename one of them.`);
      this.#tools.set(tool.name, tool);
    }
    this.listed = tools.filter(({ unlisted }) => !unlisted);
    this.#getPermission = createPermissionRule(allow);
  }

  resolve(call: ToolCall): ResolvedCall {
    const tool = this.#tools.get(call.name);
    if (!tool) return { call, problem: this.#describeUnknown(call.name) };
    const valid = validateCall(tool, call.args);
    if ("problem" in valid) return { call, tool, ...valid };
    try {
      if (tool.forward) return this.resolve({ id: call.id, ...tool.forward(valid.args) });
      return { call, tool, valid, permission: this.#getPermission(valid) };
    } catch (error) {
      return { call, tool, problem: `${tool.name} was not run: ${getErrorMessage(error)}` };
    }
  }

  #describeUnknown(name: string): string {
    const names = [...this.#tools.keys()];
    const withServer = names.find((candidate) => candidate.endsWith(`__${name}`));
    const suggestion = withServer ? ` Did you mean "${withServer}"?` : formatSuggestion(name, names);
    const listed = this.listed.map((tool) => tool.name);
    return `There is no tool "${name}".${suggestion} The tools are: ${formatList(listed, 30)}.`;
  }
}

import picomatch from "picomatch";
import { toCanonicalJson } from "../../core/hash.ts";
import { isYes, type Person } from "../../core/question.ts";
import type { Permission } from "../../core/tool.ts";
import type { ValidCall } from "./arguments.ts";
import { type CallResult, createRejection, createWaitingResult } from "./call-result.ts";
import { hasExternalEffect } from "./execute.ts";

export type PermissionRule = (call: ValidCall) => Permission;

/** `allow` lists the tools that are approved in advance. It never overrides a tool's `deny`. */
export function createPermissionRule(allow: string[]): PermissionRule {
  const isAllowed = picomatch(allow.filter(Boolean), { nonegate: true });
  return ({ tool, args }) => {
    const declared = typeof tool.permission === "function" ? tool.permission(args) : tool.permission;
    const permission = declared ?? (hasExternalEffect(tool) ? "ask" : "allow");
    return permission === "ask" && isAllowed(tool.name) ? "allow" : permission;
  };
}

/**
 * Returns undefined if the user approves. The question depends only on the call, so an answer still matches after a
 * resume.
 */
export async function requestApproval(
  person: Person,
  { tool, args }: ValidCall,
  note = "",
): Promise<CallResult | undefined> {
  const text = `Allow ${tool.name} ${toCanonicalJson(args)}?${note}`;
  const answer = await person({ kind: "approval", text, choices: ["yes", "no"], call: { tool: tool.name, args } });
  if (answer === undefined) return createWaitingResult(text);
  if (isYes(answer)) return undefined;
  const advice = "Do not repeat this call: find another way, or call blocked and say why.";
  return createRejection("denied", `Not run: the user did not approve it, and said: ${answer}\n${advice}${note}`);
}

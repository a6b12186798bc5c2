import type { ModelRequest, ToolCall } from "../core/model.ts";
import { getRequiredProperties } from "./calls/arguments.ts";
import { constrain, readConstrained } from "./calls/constrained.ts";
import { type ParsedReply, readNative } from "./calls/native.ts";
import type { ProviderError } from "./errors.ts";
import type { PartialResponse } from "./partial-response.ts";
import type { ModelProfile } from "./profile.ts";
import type { ProviderCapabilities, ProviderRequest } from "./provider.ts";
import { alternateRoles, pairCallsWithResults, splitParallelCalls, withoutSystemRole } from "./roles.ts";

const MAX_CONSECUTIVE_MISSES = 2;

/** How messages and tool calls are represented for one model. */
export interface ChatFormat {
  readonly protocol: "native" | "constrained";
  readonly strictRoles: boolean;
  readonly systemRole: boolean;
  readonly parallelCalls: boolean;
}

export function renderRequest(request: ModelRequest, format: ChatFormat): ProviderRequest {
  const messages = pairCallsWithResults(request.messages);
  const paired = { ...request, messages: format.parallelCalls ? messages : splitParallelCalls(messages) };
  const encoded = format.protocol === "constrained" ? constrain(paired) : paired;
  const ordered = format.strictRoles ? { ...encoded, messages: alternateRoles(encoded.messages) } : encoded;
  return format.systemRole ? ordered : withoutSystemRole(ordered);
}

export const parseResponse = (response: PartialResponse, request: ModelRequest, format: ChatFormat): ParsedReply =>
  format.protocol === "constrained" ? readConstrained(response, request) : readNative(response, request);

/**
 * Selects the chat format, and changes it when the server rejects it or the model repeatedly makes no valid tool call
 * (a miss). The handlers return a notice if they changed the format.
 */
export class ChatFormatNegotiator {
  format: ChatFormat;
  private missCount = 0;
  private maySwitchProtocol: boolean;

  constructor(
    private readonly capabilities: ProviderCapabilities,
    requestedProtocol: ModelProfile["protocol"] = "auto",
  ) {
    this.maySwitchProtocol = requestedProtocol === "auto" && capabilities.supportsToolCalls;
    const defaultProtocol = capabilities.supportsToolCalls ? "native" : "constrained";
    const protocol = requestedProtocol === "auto" ? defaultProtocol : requestedProtocol;
    this.format = { protocol, strictRoles: capabilities.strictRoles ?? false, systemRole: true, parallelCalls: true };
  }

  handleError({ kind, details }: ProviderError): string | undefined {
    const { protocol, strictRoles, systemRole, parallelCalls } = this.format;
    if (kind === "roles" && !strictRoles) {
      return this.updateFormat(
        { strictRoles: true },
        "The chat template requires alternating roles; reordering messages.",
      );
    }
    if (kind === "system" && systemRole) {
      return this.updateFormat({ systemRole: false }, "The chat template has no system role; using a user message.");
    }
    if (kind === "parallel" && parallelCalls) {
      return this.updateFormat(
        { parallelCalls: false },
        "The chat template allows one tool call per turn; splitting calls.",
      );
    }
    if (!this.maySwitchProtocol) return undefined;
    if (protocol === "constrained") return kind === "rejected" ? this.revertToNative() : undefined;
    if (details.isUnparsedCall) return this.recordMiss();
    if (kind !== "tools") return undefined;
    this.maySwitchProtocol = false;
    return this.updateFormat(
      { protocol: "constrained" },
      "The server has no native tool calls; using constrained decoding.",
    );
  }

  handleReply({ message, ending }: ParsedReply, request: ModelRequest): string | undefined {
    const expectsCall = !request.toolChoice && request.tools.length > 0;
    if (!this.maySwitchProtocol || !expectsCall) return undefined;
    if (message.calls.some((call) => isWellFormed(call, request))) this.missCount = 0;
    else if (ending === "complete" || this.format.protocol === "native") return this.recordMiss();
    return undefined;
  }

  private recordMiss(): string | undefined {
    this.missCount += 1;
    if (this.missCount < MAX_CONSECUTIVE_MISSES || !this.capabilities.enforcesSchema) return undefined;
    if (this.format.protocol === "constrained") return this.revertToNative();
    const notice = `${this.missCount} replies in a row had no valid call; switching to constrained decoding.`;
    return this.updateFormat({ protocol: "constrained" }, notice);
  }

  private revertToNative(): string {
    this.maySwitchProtocol = false;
    return this.updateFormat(
      { protocol: "native" },
      "The server does not enforce the schema; going back to native calls.",
    );
  }

  private updateFormat(change: Partial<ChatFormat>, notice: string): string {
    this.format = { ...this.format, ...change };
    this.missCount = 0;
    return notice;
  }
}

function isWellFormed({ name, args }: ToolCall, { tools }: ModelRequest): boolean {
  return tools.some((tool) => tool.name === name && getRequiredProperties(tool.parameters).every((key) => key in args));
}

import { Readable, Writable } from "node:stream";
import {
  client,
  methods,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
} from "@agentclientprotocol/sdk";
import { getErrorMessage } from "../../core/errors.ts";
import { VERSION } from "../../core/version.ts";
import type { PipedProcess } from "../../sandbox/sandbox.ts";
import type { Transcript } from "./transcript.ts";

/**
 * Sends one prompt in a new Agent Client Protocol session, and returns 0 if the agent completed its turn. The client
 * offers no file or terminal methods, so all of the agent's actions happen in the sandbox.
 */
export async function runAcpSession(
  child: PipedProcess,
  prompt: string,
  transcript: Transcript,
  cwd: string,
): Promise<number> {
  const stream = ndJsonStream(
    Writable.toWeb(child.stdin as Writable),
    Readable.toWeb(child.stdout as Readable) as ReadableStream<Uint8Array>,
  );
  const handler = new UpdateHandler(transcript);
  try {
    const { stopReason } = await client({ name: "pawl" })
      .onRequest(methods.client.session.requestPermission, ({ params }) => allowOnce(params))
      .onNotification(methods.client.session.update, ({ params }) => handler.handleUpdate(params.update))
      .connectWith(stream, async (agent) => {
        const clientInfo = { name: "pawl", version: VERSION };
        await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION, clientInfo });
        const { sessionId } = await agent.request(methods.agent.session.new, { cwd, mcpServers: [] });
        return agent.request(methods.agent.session.prompt, { sessionId, prompt: [{ type: "text", text: prompt }] });
      });
    if (stopReason !== "end_turn") transcript.error = `stop reason ${stopReason}`;
    transcript.isRefusal = stopReason === "refusal";
    return 0;
  } catch (error) {
    if (error instanceof RequestError) {
      transcript.error = `${error.message} ${JSON.stringify(error.data) ?? ""}`.trim();
      return 1;
    }
    await child.kill();
    const code = await child.exited;
    if (code === 0) transcript.error = `it does not implement the Agent Client Protocol (${getErrorMessage(error)})`;
    return code;
  } finally {
    handler.endMessage();
  }
}

/**
 * The sandbox confines the agent. A permanent permission would outlive it, so only one-time permissions are granted.
 */
function allowOnce({ options }: RequestPermissionRequest): RequestPermissionResponse {
  const once = options.find(({ kind }) => kind === "allow_once");
  return { outcome: once ? { outcome: "selected", optionId: once.optionId } : { outcome: "cancelled" } };
}

class UpdateHandler {
  #message = "";

  constructor(private readonly transcript: Transcript) {}

  handleUpdate(update: SessionUpdate): void {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      this.#message += update.content.text;
    } else if (update.sessionUpdate === "tool_call") {
      this.endMessage();
      this.transcript.addAction(update.title);
    } else if (update.sessionUpdate === "usage_update") {
      const { usage } = this.transcript;
      usage.input = Math.max(usage.input, update.used);
      if (update.cost?.currency === "USD") usage.cost = update.cost.amount;
    }
  }

  endMessage(): void {
    if (this.#message) this.transcript.addReply(this.#message);
    this.#message = "";
  }
}

import {
  type CallToolResult,
  Client,
  ProtocolError,
  ProtocolErrorCode,
  type Tool as RemoteTool,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { getErrorCode, getErrorMessage } from "../../core/errors.ts";
import { ToolError } from "../../core/tool.ts";
import { VERSION } from "../../core/version.ts";
import type { PipedProcess } from "../../sandbox/sandbox.ts";
import type { HttpTarget } from "./config.ts";
import { ProcessTransport } from "./stdio.ts";

const START_TIMEOUT_MS = 30_000;
const PING_TIMEOUT_MS = 1_000;
/** Disables the SDK's timeout, because the tool dispatcher applies its own. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const NOT_RUN_ADVICE = "The tool did not run. Try again later, or call blocked and say why.";

export type ServerEndpoint = HttpTarget | { spawn(): Promise<PipedProcess> };

interface Connection {
  client: Client;
  transport: Transport;
  /** `suspect`: a call got no response, so the server may be hung. */
  health: "healthy" | "suspect" | "closed";
}

/** A client of one configured server. It reconnects when a call finds that the server has exited or is hung. */
export class McpServer {
  #currentConnection: Promise<Connection | undefined> = Promise.resolve(undefined);
  readonly #closing = new AbortController();

  constructor(
    readonly name: string,
    private readonly endpoint: ServerEndpoint,
    private readonly warn: (text: string) => void,
  ) {}

  async listTools(signal: AbortSignal): Promise<RemoteTool[]> {
    const { client } = await this.#getConnection(signal);
    if (!client.getServerCapabilities()?.tools) return [];
    return (await client.listTools(undefined, { signal, timeout: START_TIMEOUT_MS })).tools;
  }

  /** Throws `ToolError` only when the server is known not to have run the tool. */
  async callTool(
    tool: RemoteTool,
    args: Record<string, unknown>,
    signal: AbortSignal,
    mayRenewSession = true,
  ): Promise<CallToolResult> {
    const connection = await this.#getConnection(signal).catch((error) => {
      throw new ToolError(
        `The MCP server "${this.name}" cannot be started (${getErrorMessage(error)}). ${NOT_RUN_ADVICE}`,
      );
    });
    // Omitting outputSchema stops the SDK from rejecting a result that does not match it.
    const toolDefinition = { ...tool, outputSchema: undefined };
    try {
      const options = { signal, toolDefinition, timeout: NO_TIMEOUT_MS };
      return await connection.client.callTool({ name: tool.name, arguments: args }, options);
    } catch (error) {
      if (error instanceof ProtocolError) throw this.#convertProtocolError(error);
      if (connection.health === "healthy") connection.health = "url" in this.endpoint ? "closed" : "suspect";
      if (mayRenewSession && isSessionExpired(error)) return this.callTool(tool, args, signal, false);
      const reason = `The MCP server "${this.name}" failed: ${describeError(error, connection.transport)}`;
      throw isRejectedBeforeExecution(error) ? new ToolError(`${reason}. ${NOT_RUN_ADVICE}`) : new Error(reason);
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await (await this.#currentConnection)?.transport.close();
  }

  #convertProtocolError({ code, message }: ProtocolError): Error {
    const isRejected = code === ProtocolErrorCode.InvalidParams || code === ProtocolErrorCode.MethodNotFound;
    const text = `The MCP server "${this.name}" returned an error: ${message}`;
    return isRejected ? new ToolError(text) : new Error(text);
  }

  /** Serializes connection attempts, so that concurrent calls share one restart. */
  #getConnection(signal: AbortSignal): Promise<Connection> {
    const next = this.#currentConnection.then(async (last) => {
      if (last?.health === "suspect") last.health = (await respondsToPing(last.client)) ? "healthy" : "closed";
      if (last?.health === "healthy") return last;
      if (last) this.warn(`The MCP server "${this.name}" stopped responding. Reconnecting.`);
      await last?.transport.close();
      return this.#connect(AbortSignal.any([signal, this.#closing.signal]));
    });
    this.#currentConnection = next.catch(() => undefined);
    return next;
  }

  async #connect(signal: AbortSignal, mode: "legacy" | "auto" = "legacy"): Promise<Connection> {
    signal.throwIfAborted();
    const client = new Client({ name: "pawl", version: VERSION }, { versionNegotiation: { mode } });
    const connection: Connection = { client, transport: createTransport(this.endpoint), health: "healthy" };
    client.onclose = () => {
      connection.health = "closed";
    };
    try {
      await client.connect(connection.transport, { signal, timeout: START_TIMEOUT_MS });
      return connection;
    } catch (error) {
      const reason = describeError(error, connection.transport);
      await connection.transport.close();
      // Servers that support only the newest protocol version reject the legacy handshake.
      if (mode === "legacy" && (error instanceof ProtocolError || getHttpStatus(error) === 400)) {
        return this.#connect(signal, "auto");
      }
      throw new Error(reason);
    }
  }
}

function createTransport(endpoint: ServerEndpoint): Transport {
  if ("spawn" in endpoint) return new ProcessTransport(endpoint.spawn);
  const options = { requestInit: { headers: endpoint.headers } };
  return new (endpoint.sse ? SSEClientTransport : StreamableHTTPClientTransport)(endpoint.url, options);
}

function respondsToPing(client: Client): Promise<boolean> {
  const noResponseCodes = [SdkErrorCode.RequestTimeout, SdkErrorCode.ConnectionClosed, SdkErrorCode.NotConnected];
  return client.ping({ timeout: PING_TIMEOUT_MS }).then(
    () => true,
    (error) => client.transport !== undefined && !(error instanceof SdkError && noResponseCodes.includes(error.code)),
  );
}

const getHttpStatus = (error: unknown): number => (error instanceof SdkHttpError ? error.status : 0);

/** A restarted server returns one of these statuses for an unknown session id. */
const isSessionExpired = (error: unknown): boolean => [400, 404].includes(getHttpStatus(error));

const isRejectedBeforeExecution = (error: unknown): boolean =>
  [400, 401, 403, 404, 429].includes(getHttpStatus(error)) || getErrorCode((error as Error)?.cause) === "ECONNREFUSED";

function describeError(error: unknown, transport: Transport): string {
  const cause = (error as Error)?.cause;
  const exitReason = transport instanceof ProcessTransport ? transport.exitReason : undefined;
  return exitReason ?? `${getErrorMessage(error)}${cause ? `, ${getErrorCode(cause) ?? getErrorMessage(cause)}` : ""}`;
}

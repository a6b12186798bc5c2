import { createSystemError, getErrorMessage } from "../../core/errors.ts";
import type { Cluster } from "../cluster.ts";

/** With an API key, the SDK turns TLS on. */
export async function connectToTemporal<Connection>(
  { address }: Cluster,
  connect: (options: { address: string; apiKey?: string }) => Promise<Connection>,
): Promise<Connection> {
  try {
    return await connect({ address, apiKey: process.env.TEMPORAL_API_KEY || undefined });
  } catch (error) {
    throw createSystemError(
      `No Temporal server answers at ${address} (${getErrorMessage(error)}). Start one with "temporal server start-dev", or name another with --temporal.`,
    );
  }
}

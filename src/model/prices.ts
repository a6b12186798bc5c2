import type { RawUsage } from "./partial-response.ts";
import type { ModelProfile, Prices } from "./profile.ts";

/** Returns the cost of one request in US dollars. */
export type CostFunction = (usage: RawUsage) => number;

/** For an unlisted hosted model. Deliberately high, so that a cost limit stops the run early instead of late. */
export const ASSUMED_PRICES: Prices = { input: 15, output: 75, cacheRead: 1.5, cacheWrite: 18.75 };

/** Returns the cost in US dollars under `prices`, or without them the cost that the server reported. */
export function computeCost(usage: RawUsage, prices: Prices | undefined): number {
  const { input = 0, cached = 0, cacheWritten = 0, output = 0, cost = 0 } = usage;
  if (!prices) return cost;
  const microDollars =
    (input - cached - cacheWritten) * prices.input +
    cached * (prices.cacheRead ?? prices.input) +
    cacheWritten * (prices.cacheWrite ?? prices.input) +
    output * prices.output;
  return microDollars / 1e6;
}

/**
 * Returns the cost function for the list prices of `model`, or undefined if it is not listed. The provider is
 * identified by `provider`, then by `baseUrl`, then by the model's name. A cost that the server reports takes precedence.
 */
export async function loadListPrices(
  model: string,
  { provider, baseUrl }: Pick<ModelProfile, "provider" | "baseUrl">,
): Promise<CostFunction | undefined> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const lookups = provider ? [{ providerId: provider }] : [{ providerApiUrl: baseUrl }, {}];
  const options = lookups.find((lookup) => calcPrice({}, model, lookup));
  if (!options) return undefined;
  return ({ input = 0, cached = 0, cacheWritten = 0, output = 0, cost }) => {
    const usage = {
      input_tokens: Math.max(input, cached + cacheWritten),
      cache_read_tokens: cached,
      cache_write_tokens: cacheWritten,
      output_tokens: output,
    };
    return cost ?? calcPrice(usage, model, options)?.total_price ?? 0;
  };
}

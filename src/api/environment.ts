// Separate from settings.ts, whose schemas `--help` does not need to load.
import type { SettingsInput } from "./settings.ts";

/** Returns the unvalidated settings from the PAWL_ environment variables. */
export function readEnvironmentSettings(): SettingsInput {
  const { PAWL_MODEL, PAWL_BASE_URL, PAWL_CONTEXT_WINDOW } = process.env;
  return {
    model: PAWL_MODEL || undefined,
    baseUrl: PAWL_BASE_URL || undefined,
    contextWindow: PAWL_CONTEXT_WINDOW || undefined,
  };
}

/** Parses a token count, where "32k" is 32,768. Returns 0, which validation rejects, for invalid text. */
export function parseWindowSize(text: string): number {
  const [, digits = "0", kilo] = /^(\d[\d_]*)(k?)$/i.exec(text.trim()) ?? [];
  return Number(digits.replaceAll("_", "")) * (kilo ? 1024 : 1);
}

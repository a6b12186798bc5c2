import { createHash } from "node:crypto";

/** Returns a 96-bit hash of bytes, text or JSON data, independent of the order of object keys. */
export function computeHash(value: unknown): string {
  const bytes = typeof value === "string" || value instanceof Uint8Array ? value : toCanonicalJson(value);
  return createHash("sha256").update(bytes).digest("hex").slice(0, 24);
}

export const toCanonicalJson = (value: unknown): string => JSON.stringify(value, sortKeys);

function sortKeys(_key: string, value: unknown): unknown {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

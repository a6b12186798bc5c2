import parseDuration from "parse-duration";
import * as z from "zod";

/** Node's timers overflow beyond about 24.8 days. */
const MAX_MS = 24 * 86_400_000;

/** Parses a number of seconds, or text such as "90s" or "1h30m", to milliseconds. */
export const durationSchema = z.union([z.number(), z.string()]).transform((input, context) => {
  const ms = Number.isNaN(Number(input)) ? parseDuration(String(input)) : Number(input) * 1000;
  if (ms && ms > 0 && ms <= MAX_MS && !/\d\s*:|\d,\d/.test(String(input))) return ms;
  context.addIssue({
    code: "custom",
    message: `"${input}" is not a time of up to 24 days. Write it like 90s, 20m or 8h.`,
  });
  return z.NEVER;
});

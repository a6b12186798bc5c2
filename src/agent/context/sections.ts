import { getByteLength, truncateMiddle } from "../../core/text.ts";

/** A part of a prompt that may be truncated. A list loses its oldest lines, and a text its middle. */
export interface Section {
  title: string;
  body: string | string[] | undefined;
}

/** A list line may use an equal share of the section's limit, or this many characters if that is more. */
const MIN_LINE_CHARS = 600;

/** Renders the non-empty sections within `maxChars`. Short ones are complete, and long ones share the remainder. */
export function fitSections(sections: Section[], maxChars: number): string[] {
  const nonEmpty = sections.filter(({ body }) => body?.length);
  const rendered = new Map<Section, string>();
  let remainingChars = maxChars;
  for (const section of nonEmpty.toSorted((a, b) => getByteLength(String(a.body)) - getByteLength(String(b.body)))) {
    const text = renderSection(section, Math.floor(remainingChars / (nonEmpty.length - rendered.size)));
    rendered.set(section, text);
    remainingChars -= getByteLength(text);
  }
  return nonEmpty.map((section) => rendered.get(section) ?? "");
}

function renderSection({ title, body = "" }: Section, maxChars: number): string {
  const remainingChars = maxChars - title.length - 2;
  return `${title}:\n${typeof body === "string" ? truncateMiddle(body, remainingChars) : formatNewestLines(body, remainingChars)}`;
}

function formatNewestLines(lines: string[], maxChars: number): string {
  const bullets: string[] = [];
  const lineChars = Math.min(Math.max(MIN_LINE_CHARS, Math.floor(maxChars / lines.length) - 3), maxChars - 3);
  let remainingChars = maxChars;
  for (const line of lines.toReversed()) {
    const bullet = `- ${truncateMiddle(line, lineChars)}`;
    remainingChars -= getByteLength(bullet) + 1;
    if (remainingChars < 0 && bullets.length > 0) break;
    bullets.unshift(bullet);
  }
  return bullets.join("\n");
}

import type { ToolSpec } from "../../core/model.ts";
import { getRequiredProperties, getSchemaProperties } from "./arguments.ts";
import { FORMATS, type Format, type TextCall } from "./formats.ts";

export interface ParsedText {
  calls: TextCall[];
  /** The text without the calls. */
  remainingText: string;
  /** The text ends inside a call. */
  isTruncated: boolean;
  /** No text follows the last call. */
  endsWithCall: boolean;
}

/** Markup that encloses calls and has no meaning without them. */
const WRAPPING =
  /<\/?(?:\w+:|｜DSML｜)?(?:tool_calls?|function_calls?|function|tools)>|<[|｜][^<>\s]{1,40}[|｜]>|\[TOOL_CALLS\]\s*\[?|```\w*/g;
/** These phrases mark an example anywhere in the sentence before a call. */
const WARNS_OF_EXAMPLE =
  /\b(?:for example|for instance|example (?:call|usage)|would look|(?:would|could) (?:call|send)|(?:do not|don't|never|won't|will not|should not) (?:run|call|send|execute) (?:this|it|that|the following))(?:[^.!?\n]|\.\w)*$/i;
/** These phrases mark an example only at the end: "It looks like the file is missing:" precedes a real call. */
const LEADS_TO_EXAMPLE =
  /\b(?:example|e\.g\.|such as|looks? like(?: this)?|(?:file|readme|page|output|document) (?:says|contains|shows|reads))[:,]?$/i;

/** Finds the tool that `name` refers to, ignoring a namespace, a control token, an appended format and case. */
export function findToolByName(name: string, tools: readonly ToolSpec[]): ToolSpec | undefined {
  const bare = name.trim().replace(/^(?:functions?|tools?|default_api)[.:]|(?:<[|｜]|:\d+$).*/gs, "");
  const loose = bare.toLowerCase();
  return (
    tools.find((tool) => tool.name === bare) ??
    tools.find((tool) => tool.name.toLowerCase() === loose || `${tool.name}json` === bare)
  );
}

function isOffered({ name, args, flat }: TextCall, tools: readonly ToolSpec[]): boolean {
  const schema = findToolByName(name, tools)?.parameters;
  if (!schema || !flat) return schema !== undefined;
  const keys = Object.keys(args);
  const isComplete = keys.length > 0 && getRequiredProperties(schema).every((key) => keys.includes(key));
  return isComplete && keys.every((key) => key in getSchemaProperties(schema));
}

/** Parses calls to `tools` from `text`. The content of one call is never parsed as another call. */
export function parseTextCalls(text: string, tools: readonly ToolSpec[]): ParsedText {
  const calls: TextCall[] = [];
  const textParts: string[] = [];
  const findOpener = createOpenerScanner(text);
  let textStart = 0;
  let truncatedStart: number | undefined;
  for (let openerMatch = findOpener(0); openerMatch; ) {
    const { format, match } = openerMatch;
    const bodyStart = match.index + match[0].length;
    const leadIn = text.slice(Math.max(textStart, match.index - 200), match.index);
    if (isQuoted(leadIn)) {
      openerMatch = findOpener(findLineEnd(text, bodyStart));
      continue;
    }
    const parsed = format.read(text.slice(bodyStart), match[1] ?? "");
    if (!parsed) {
      const name = match[1] ?? /"(?:name|tool)":\s*"([^"]+)"/.exec(text.slice(bodyStart, bodyStart + 600))?.[1];
      if (name && findToolByName(name, tools)) truncatedStart = match.index;
      break;
    }
    const offered = parsed.calls.filter((call) => isOffered(call, tools));
    if (offered.length > 0 && !isExample(unwrap(leadIn))) {
      calls.push(...offered);
      textParts.push(text.slice(textStart, match.index));
      textStart = bodyStart + parsed.length;
    }
    openerMatch = findOpener(bodyStart + parsed.length);
  }
  const isTruncated = truncatedStart !== undefined;
  if (calls.length === 0 && !isTruncated) return { calls, remainingText: text, isTruncated, endsWithCall: false };
  const parts = [...textParts, text.slice(textStart, truncatedStart)].map(unwrap);
  return { calls, remainingText: parts.filter(Boolean).join("\n"), isTruncated, endsWithCall: !parts.at(-1) };
}

const findLineEnd = (text: string, from: number): number => text.indexOf("\n", from) + 1 || text.length;

function unwrap(text: string): string {
  const bare = text.replace(WRAPPING, "").trim();
  return /^[\s[\],;]*$/.test(bare) ? "" : bare;
}

/** Whether the text after `leadIn` is inside inline code or a block quote. */
function isQuoted(leadIn: string): boolean {
  const line = leadIn.slice(leadIn.lastIndexOf("\n") + 1).replaceAll("```", "");
  const inInlineCode = line.split("`").length % 2 === 0 && /\w.*`/.test(line);
  return inInlineCode || /^\s*> /.test(line);
}

const isExample = (leadIn: string): boolean => WARNS_OF_EXAMPLE.test(leadIn) || LEADS_TO_EXAMPLE.test(leadIn);

interface OpenerMatch {
  format: Format;
  match: RegExpExecArray;
}

/**
 * Returns a function that finds the first opener of any format at or after an offset. Each format scans `text` once.
 */
function createOpenerScanner(text: string): (from: number) => OpenerMatch | undefined {
  const search = (format: Format, from: number): OpenerMatch[] => {
    format.opener.lastIndex = from;
    const match = format.opener.exec(text);
    return match ? [{ format, match }] : [];
  };
  let ahead = Object.values(FORMATS).flatMap((format) => search(format, 0));
  return (from) => {
    ahead = ahead.flatMap((openerMatch) =>
      openerMatch.match.index >= from ? openerMatch : search(openerMatch.format, from),
    );
    return ahead.toSorted((a, b) => a.match.index - b.match.index)[0];
  };
}

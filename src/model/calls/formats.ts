// The text formats in which model families write tool calls.
import { readArguments } from "./arguments.ts";
import { findJsonEnd, isObject, type JsonObject, parseLenientJson } from "./json.ts";

export interface TextCall {
  name: string;
  args: JsonObject;
  /** The arguments were siblings of the name, so the object may be plain data and not a call. */
  flat?: boolean;
}

export interface Format {
  /** Matches the start of a call. The first group, if any, is the tool's name. */
  opener: RegExp;
  /** Parses the text after the opener. Returns undefined if the call is truncated. */
  read(rest: string, name: string): { calls: TextCall[]; length: number } | undefined;
}

const readJsonArguments: Format["read"] = (rest, name) => {
  const length = findJsonEnd(rest, 0);
  if (length === undefined) return undefined;
  return { calls: readArguments(rest.slice(0, length)).map((args) => ({ name, args })), length };
};

/** Creates a parser for a call whose body ends at `closer`. */
function createEnclosedReader(closer: RegExp, parse: (body: string) => unknown): Format["read"] {
  return (rest, name) => {
    const end = closer.exec(rest);
    if (!end) return undefined;
    const args = parse(rest.slice(0, end.index));
    return { calls: isObject(args) ? [{ name, args }] : [], length: end.index + end[0].length };
  };
}

/** Templates put a value on its own lines, so one line break at each end is removed. */
function createElementParser(pair: RegExp): (body: string) => JsonObject {
  return (body) =>
    Object.fromEntries(
      [...body.matchAll(pair)].map(([, key = "", value = ""]) => [key.trim(), value.replace(/^\r?\n|\r?\n$/g, "")]),
    );
}

function parseGemmaArguments(body: string): unknown {
  const json = body.replace(
    /(<escape>|<\|"\|>)(.*?)\1|"(?:[^"\\]|\\.)*"|\b(\w+)(?=\s*:)/gs,
    (match, _quote, text, key) => ((text ?? key) === undefined ? match : JSON.stringify(text ?? key)),
  );
  return parseLenientJson(json);
}

const PYTHON_TOKEN = /("""|'''|"|')((?:\\.|[^\\])*?)\1|\b(\w+)\s*=|\b(True|False|None)\b/gs;

function parsePython(literal: string): unknown {
  const json = literal.replace(PYTHON_TOKEN, (_match, quote, text: string, key, word: string) => {
    if (quote) return `"${text.replace(/\\.|"/gs, (char) => (char === '"' ? '\\"' : char))}"`;
    return key ? `"${key}":` : word.toLowerCase().replace("none", "null");
  });
  return parseLenientJson(json);
}

const NAME_KEYS = ["name", "tool", "tool_name", "function", "action"];
const ARGUMENT_KEYS = ["arguments", "parameters", "args", "params", "input", "tool_input", "action_input"];

function findCallsInJson(value: unknown): TextCall[] {
  if (!isObject(value)) return [];
  if (Array.isArray(value.tool_calls)) return value.tool_calls.flatMap(findCallsInJson);
  const inner = value.function ?? value.tool_call ?? value.function_call;
  if (isObject(inner)) return findCallsInJson(inner);
  const nameKey = NAME_KEYS.find((key) => typeof value[key] === "string");
  if (!nameKey) return [];
  const { [nameKey]: rawName, ...siblings } = value;
  const name = String(rawName);
  const args = ARGUMENT_KEYS.map((key) => value[key]).find((each) => each !== undefined);
  if (args === undefined) return [{ name, args: siblings, flat: true }];
  const isDefinition = "description" in value && isObject(args) && "properties" in args;
  if (isDefinition) return [];
  return readArguments(JSON.stringify(args)).map((each) => ({ name, args: each }));
}

const readJsonCall: Format["read"] = (rest) => {
  const length = findJsonEnd(rest, 0);
  return length === undefined ? undefined : { calls: findCallsInJson(parseLenientJson(rest.slice(0, length))), length };
};

const readPythonCall: Format["read"] = (rest) => {
  const length = rest.indexOf("</tool_call>");
  return length < 0 ? undefined : { calls: findCallsInJson(parsePython(rest.slice(0, length))), length };
};

/** If two openers match at the same offset, the first one wins. */
export const FORMATS: Record<string, Format> = {
  json: { opener: /(?=\{\s*")/g, read: readJsonCall },
  dictionary: { opener: /<tool_call>\s*(?=\{\s*')/g, read: readPythonCall },
  llama: { opener: /<function=([\w.-]+)>\s*(?=\{)/g, read: readJsonArguments },
  qwen: {
    opener: /<function=([\w.-]+)>/g,
    read: createEnclosedReader(
      /(?<=^|<\/parameter>)\s*<\/(?:function|tool_call)>|<\/function>(?=\s*<\/tool_call>)/,
      createElementParser(
        /<parameter=([\w.-]+)>(.*?)(?:<\/parameter>(?=\s*(?:<parameter=|$))|(?<=\n)(?=<parameter=)|$)/gs,
      ),
    ),
  },
  invokeWithChildren: {
    opener: /<invoke name=["']([\w.-]+)["']>(?=\s*<\w+>)/g,
    read: createEnclosedReader(
      /(?<=<\/\w+>)\s*<\/invoke>/,
      createElementParser(/<(\w+)>(.*?)<\/\1>(?=\s*(?:<\w+>|$))/gs),
    ),
  },
  invoke: {
    opener: /<(?:\w+:|｜DSML｜)?invoke name=["']([\w.-]+)["']\s*>/g,
    read: createEnclosedReader(
      /(?<=^|parameter>)\s*<\/(?:\w+:|｜DSML｜)?invoke>/,
      createElementParser(
        /<[^<>\s]*parameter name=["']([^"']+)["'][^>]*>(.*?)<\/[^<>\s]*parameter>(?=\s*(?:<[^<>\s]*parameter |$))/gs,
      ),
    ),
  },
  glm: {
    opener: /<tool_call>\s*([\w.-]+)\s*(?=<arg_key>|<\/tool_call>)/g,
    read: createEnclosedReader(/(?<=^|<\/arg_value>)\s*<\/tool_call>/, (body) =>
      Object.fromEntries(
        [...body.matchAll(/<arg_key>(.*?)<\/arg_key>\s*<arg_value>(.*?)<\/arg_value>/gs)].map((pair) => pair.slice(1)),
      ),
    ),
  },
  mistral: { opener: /\[TOOL_CALLS\]\s*([\w.-]+)(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?\s*(?=\{)/g, read: readJsonArguments },
  deepSeek: {
    opener: /<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?([\w.-]+)(?:<｜tool▁sep｜>)?\s*(?:```json\s*)?(?=\{)/g,
    read: readJsonArguments,
  },
  kimi: {
    opener: /<\|tool_call_begin\|>\s*([\w.-]+):\d+\s*<\|tool_call_argument_begin\|>\s*(?=\{)/g,
    read: readJsonArguments,
  },
  harmony: {
    opener: /(?:<\|start\|>assistant)?(?:<\|channel\|>\w+)? ?\bto=([\w.-]+)[^{}\n]{0,80}?<\|message\|>\s*(?=\{)/g,
    read: readJsonArguments,
  },
  harmonyWithoutTokens: {
    opener: /(?:assistant)?commentary to=([\w.-]+)\s*(?:json)?\s*(?=\{)/g,
    read: readJsonArguments,
  },
  gemma: {
    opener: /(?:<start_function_call>|<\|tool_call>)\s*call:([\w.-]+)/g,
    read: createEnclosedReader(/<end_function_call>|<tool_call\|>/, parseGemmaArguments),
  },
  python: {
    opener: /(?:```tool_(?:code|call)\s*(?:print\()?|<\|tool_call_start\|>\[|^\s*\[)([\w.-]+)\(/g,
    read: createEnclosedReader(/\)+(?:\s*```|\]<\|tool_call_end\|>|\]\s*$)/, (body) => parsePython(`{${body}}`)),
  },
};

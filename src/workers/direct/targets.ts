// A target is a unit of code that the model can be asked to write: a line, a function body, definitions or a file.
import { getMaxResultBytes } from "../../agent/context/sizes.ts";
import type { ModelInfo } from "../../core/model.ts";
import { getByteLength } from "../../core/text.ts";
import { getLanguage } from "../../map/languages.ts";
import type { Definition } from "../../map/parse/outline.ts";
import { isCode } from "../../verify/conventions.ts";
import {
  formatCodeBlock,
  formatInputFiles,
  getFence,
  getFenceLanguage,
  getLocationText,
} from "../localization/excerpts.ts";
import { getTotalWeight, type Location } from "../localization/line-ranking.ts";
import type { Localization } from "../localization/localize.ts";
import { type Document, getIndentation, parseDocument, type WorkingFiles } from "../localization/working-files.ts";
import { acceptWholeFile, mergeDefinitions, preserveComments, replaceLines } from "./splice.ts";

const BYTES_PER_TOKEN = 3.5;
const MAX_NEW_CODE_TOKENS = 1200;
const MAX_WHOLE_FILE_LINES = 80;
const MAX_INPUT_FILES = 8;
/** The Jaccard index of two functions' tokens. */
const MIN_SIMILARITY = 0.55;
const MAX_BODY_LINES = 40;
/** The probability that the model copies one more line of a body without a new mistake. */
const LINE_ACCURACY = 0.95;
/** Relative to the replacement of one line, for the same line weight. */
const PRIORS = {
  body: 0.8,
  namedBody: 2,
  bodyFromSpecification: 1.6,
  scoring: 1.5,
  scoredLine: 0.6,
  insertion: 0.2,
  definitions: 0.3,
  newCode: 100,
};
const MAX_SAMPLES = { line: 8, diagnostic: 3, body: 12, file: 20 };

export interface Target {
  kind: "line" | "insertion" | "body" | "definitions" | "file";
  path: string;
  /** For progress messages, as in "line 12 of cart.py". */
  label: string;
  prompt: string;
  /** Ends inside an open code block, which the model continues. Unused on a server that cannot prefill. */
  replyPrefix: string;
  stopSequences: string[];
  /** Proportional to the estimated probability that one sample fixes the failure. */
  weight: number;
  expectedTokens: number;
  maxTokens: number;
  maxSamples: number;
  /** The model does not write, but scores this line. Each likely edit of it becomes a target with `code`. */
  scoredLine?: string;
  /** Code that is already known, and needs no request. */
  code?: string;
  /** Returns the new text of the file, or undefined if `code` is unusable. */
  apply(code: string): Promise<string | undefined> | string | undefined;
}

export interface TargetContext {
  instruction: string;
  /** The `foreach` value that `instruction` contains. */
  value?: string;
  localization: Localization;
  files: WorkingFiles;
  model: ModelInfo;
}

export const estimateTokens = (text: string): number => Math.ceil(getByteLength(text) / BYTES_PER_TOKEN);

const joinParagraphs = (...paragraphs: string[]): string => paragraphs.filter(Boolean).join("\n\n");

export async function listTargets(context: TargetContext): Promise<Target[]> {
  const { localization, files, model } = context;
  const { missing, existing, locations, isEditable } = localization;
  if (missing[0]) return [createNewFileTarget(missing[0], context)];

  // Beside code, a data file is an input, which must not be changed to make the check pass.
  const editablePaths = [
    ...new Set([...existing.filter(isEditable), ...locations.map(({ document }) => document.path)]),
  ];
  const paths = editablePaths.some(isCode) ? editablePaths.filter(isCode) : editablePaths;
  const documents = await Promise.all(paths.map((path) => files.readDocument(path)));
  return [
    ...documents.flatMap((document) => (document ? createFileTargets(document, context) : [])),
    ...(model.supportsPrefill ? locations : []).flatMap((location) => [
      ...createBodyTargets(location, context),
      ...createLineTargets(location, context),
    ]),
  ];
}

/** The code comes last, so that the prompts for all locations share the task and the failure as a cached prefix. */
function formatPrompt({ instruction, localization }: TargetContext, location: Location, code: string): string {
  const { diagnostic, document, lineWeights } = location;
  const block = formatCodeBlock(document.path, code);
  if (!diagnostic) return joinParagraphs(instruction, localization.failureSummary, block);
  const [index = 0] = lineWeights.keys();
  return joinParagraphs(instruction, block, `Fix this problem in \`${document.lines[index]?.trim()}\`:\n${diagnostic}`);
}

/** The reply is prefilled with the start of a diff, in which a model rarely repeats the removed line. */
function createLineTargets(location: Location, context: TargetContext): Target[] {
  const { document, diagnostic, lineWeights } = location;
  const { path, lines } = document;
  const prompt = formatPrompt(context, location, getLocationText(location));
  return [...lineWeights].flatMap(([index, weight]): Target[] => {
    const line = lines[index] ?? "";
    const expectedTokens = estimateTokens(line.trim()) + 2;
    const common = { path, prompt, expectedTokens, maxTokens: 2 * expectedTokens + 30, stopSequences: ["\n"] };
    const replacement: Target = {
      ...common,
      kind: "line",
      label: `line ${index + 1} of ${path}`,
      replyPrefix: `\`\`\`diff\n-${line}\n+`,
      weight,
      maxSamples: MAX_SAMPLES.line,
      apply: (code) =>
        code.trim() ? replaceLines(document, { start: index, end: index + 1 }, [indentLike(line, code)]) : undefined,
    };
    if (diagnostic) {
      // The fix for a diagnostic may remove the line, or replace it with several.
      const apply = (code: string): string => {
        const addedLines = /^(?:\+.*(?:\n|$))*/.exec(code)?.[0].match(/(?<=^\+).*/gm) ?? [];
        return replaceLines(document, { start: index, end: index + 1 }, addedLines);
      };
      const hunk = { replyPrefix: `\`\`\`diff\n-${line}\n`, stopSequences: ["\n ", "\n-", "\n@@", "```"] };
      return [{ ...replacement, ...hunk, maxTokens: common.maxTokens + 60, maxSamples: MAX_SAMPLES.diagnostic, apply }];
    }
    const insertion: Target = {
      ...replacement,
      kind: "insertion",
      label: `a line before line ${index + 1} of ${path}`,
      replyPrefix: `\`\`\`diff\n ${lines[index - 1] ?? ""}\n+`,
      weight: weight * PRIORS.insertion,
      apply: (code) =>
        code.trim() && code.trim() !== line.trim()
          ? replaceLines(document, { start: index, end: index }, [code])
          : undefined,
    };
    if (!context.model.supportsScoring) return [replacement, insertion];
    const scoring = { scoredLine: line, stopSequences: [], weight: weight * PRIORS.scoring, maxSamples: 1 };
    return [{ ...replacement, ...scoring }, { ...replacement, weight: weight * PRIORS.scoredLine }, insertion];
  });
}

/** Corrects the indentation of `code` if it is off by one column, as the marker of a diff often makes it. */
function indentLike(line: string, code: string): string {
  const indentation = getIndentation(line);
  return Math.abs(getIndentation(code) - indentation) > 1 ? code.trimEnd() : line.slice(0, indentation) + code.trim();
}

/**
 * The reply is prefilled with the signature. A small model tends to copy a defect that it is shown, so a function that
 * the task names is also requested without its current body.
 */
function createBodyTargets(location: Location, context: TargetContext): Target[] {
  const { document, definition, isNamedInTask, diagnostic } = location;
  const { path, lines } = document;
  const { body, signatureEnd } = definition ?? {};
  if (!definition || !body || body.end - body.start > MAX_BODY_LINES) return [];
  const signature = lines.slice(definition.start, signatureEnd);
  const margin = signature[0]?.match(/^\s*/)?.[0] ?? "";
  const isPython = getLanguage(path)?.docstrings;
  // With a docstring in place, the model does not spend its reply on a copy of the original one.
  const indentation = lines
    .slice(signatureEnd)
    .find((line) => line.trim())
    ?.match(/^\s*/)?.[0];
  const docstring = body.start === signatureEnd ? [] : [`${indentation}"""Fixed version."""`];
  const expectedTokens = estimateTokens(lines.slice(body.start, body.end).join("\n").replace(/^\s+/gm, " ")) + 10;
  const weight = (getTotalWeight(location) * LINE_ACCURACY ** (body.end - body.start)) / (diagnostic ? 10 : 1);
  const target: Target = {
    kind: "body",
    path,
    label: `${definition.name} in ${path}`,
    prompt: formatPrompt(context, location, getLocationText(location)),
    replyPrefix: `\`\`\`${getFenceLanguage(path)}\n${[...signature, ...docstring].join("\n")}\n`,
    stopSequences: [
      "```",
      ...(isPython ? ["#", "def ", "print", "assert", "if ", "@"] : ["}"]).map((text) => `\n${margin}${text}`),
    ],
    weight: weight * (isNamedInTask ? PRIORS.namedBody : PRIORS.body),
    expectedTokens,
    maxTokens: 2 * expectedTokens + 200,
    maxSamples: diagnostic ? 1 : MAX_SAMPLES.body,
    async apply(code) {
      const codeLines = code.trimEnd().split("\n");
      const endIndex = codeLines.findIndex((line) => line.trim() && getIndentation(line) <= margin.length);
      const bodyLines = endIndex < 0 ? codeLines : codeLines.slice(0, endIndex);
      const generated = await parseDocument(path, replaceLines(document, body, bodyLines));
      const generatedBody = { start: body.start, end: body.start + bodyLines.length };
      const merged = preserveComments(document, body, generated, generatedBody);
      return bodyLines.join("").trim() ? replaceLines(document, body, merged) : undefined;
    },
  };
  const similarCode = diagnostic || isNamedInTask ? undefined : findSimilarFunction(document, definition);
  if (similarCode)
    return [
      target,
      {
        ...target,
        prompt: `${target.prompt}\n\n${formatCodeBlock(path, similarCode, "A similar function, which works")}`,
      },
    ];
  if (!isNamedInTask) return [target];
  const prompt = formatPrompt(context, location, getLocationText(location, body.start));
  return [target, { ...target, prompt, weight: weight * PRIORS.bodyFromSpecification }];
}

/** Returns the function of `document` that shares the most tokens with `definition`: it shows what a missing line would be. */
function findSimilarFunction({ lines, outline }: Document, definition: Definition): string | undefined {
  const getCode = ({ start, signatureEnd, body, end }: Definition): string =>
    [...lines.slice(start, signatureEnd ?? start), ...lines.slice(body?.start ?? start, end)].join("\n");
  const listTokens = (code: string): Set<string> => new Set(code.replace(/"[^"\n]*"|'[^'\n]*'/g, "").match(/\w+/g));
  const tokens = listTokens(getCode(definition));
  const [best] = (outline?.definitions ?? [])
    .filter(
      ({ body, start, end }) =>
        body && body.end - body.start <= MAX_BODY_LINES && (end <= definition.start || start >= definition.end),
    )
    .map((other) => {
      const otherTokens = listTokens(getCode(other));
      const sharedCount = [...otherTokens].filter((token) => tokens.has(token)).length;
      return { other, similarity: sharedCount / (tokens.size + otherTokens.size - sharedCount) };
    })
    .sort((left, right) => right.similarity - left.similarity);
  return best && best.similarity >= MIN_SIMILARITY ? getCode(best.other) : undefined;
}

/** Asks for definitions to merge into a source file, or for the whole of a short file that has none. */
function createFileTargets(document: Document, context: TargetContext): Target[] {
  const { instruction, localization, files, model } = context;
  const { path, lines, outline } = document;
  const locations = localization.locations.filter((location) => location.document === document);
  const isShort = lines.length <= MAX_WHOLE_FILE_LINES;
  const hasDefinitions = Boolean(outline?.definitions.length);
  const code = isShort
    ? lines.join("\n")
    : [...new Set(locations.slice(0, 3).map((each) => getLocationText(each)))].join("\n\n");
  if (!isShort && !(hasDefinitions && code)) return [];

  const inputPaths = localization.existing.filter((inputPath) => inputPath !== path);
  const inputs = formatInputFiles(inputPaths, files, getMaxResultBytes(model.window));
  const request = hasDefinitions
    ? "Reply with only the new or changed definitions, in one code block."
    : "Reply with the whole corrected file, in one code block.";
  const fence = getFence(code);
  const locationWeight = Math.max(0, ...locations.map(getTotalWeight));
  const needsNewCode = locations.length === 0 || requestsNewDefinition(document, context);
  return [
    {
      kind: hasDefinitions ? "definitions" : "file",
      path,
      label: path,
      prompt: joinParagraphs(
        ...inputs,
        formatCodeBlock(path, code),
        localization.failureSummary,
        `${instruction}\n${request}`,
      ),
      replyPrefix: `${fence}${getFenceLanguage(path)}\n`,
      stopSequences: [`\n${fence}`],
      weight: needsNewCode
        ? PRIORS.newCode
        : (locationWeight * PRIORS.definitions) / (locations[0]?.diagnostic ? 10 : 1),
      expectedTokens: estimateTokens(code),
      maxTokens: estimateTokens(code) + MAX_NEW_CODE_TOKENS / 2,
      maxSamples: MAX_SAMPLES.file,
      apply: (reply) => (hasDefinitions ? mergeDefinitions(document, reply) : acceptWholeFile(document, reply)),
    },
  ];
}

/** Whether the failure reports a name as undefined that the task mentions and `document` does not define. */
function requestsNewDefinition({ outline }: Document, { instruction, localization }: TargetContext): boolean {
  const errors = localization.failureSummary.match(
    /^.*(?:not defined|not a function|undefined|no attribute|cannot import|export named|cannot find).*$/gim,
  );
  const errorWords = new Set(errors?.join(" ").match(/(?<=['"`.])\w+|\w+(?= is not)|(?<=undefined: )\w+/g));
  const isDefined = (name: string): boolean =>
    Boolean(outline?.definitions.some((definition) => definition.name.split(".").includes(name)));
  const taskWords = instruction.replace(/\S+\.\w+/g, "").match(/\w+/g) ?? [];
  return taskWords.some((word) => errorWords.has(word) && !isDefined(word));
}

/** For a `foreach` item, the text that is common to all values comes first, so that the server caches it. */
function formatNewFilePrompt(path: string, { instruction, value, localization, files, model }: TargetContext): string {
  const { existing, checkFiles, sources, isEditable } = localization;
  const format = (paths: string[]): string[] =>
    formatInputFiles([...new Set(paths)].slice(0, MAX_INPUT_FILES), files, getMaxResultBytes(model.window));
  const request = `Reply with only the content of ${path}, in one code block.`;
  if (value && existing.includes(value))
    return joinParagraphs(
      instruction.replaceAll(path, "OUTPUT").replaceAll(value, "INPUT"),
      `INPUT is ${format(existing).join("\n\n")}`,
      request.replace(path, "OUTPUT"),
    );
  if (isCode(path)) return joinParagraphs(...format([...existing, ...checkFiles]), `${instruction}\n${request}`);
  return joinParagraphs(
    ...format(existing.length > 0 ? existing : sources.filter(isEditable)),
    `${request}\nThe task: ${instruction}`,
  );
}

function createNewFileTarget(path: string, context: TargetContext): Target {
  // A Markdown file may contain code blocks of its own.
  const opening = path.endsWith(".md") ? "````markdown" : `\`\`\`${isCode(path) ? getFenceLanguage(path) : "text"}`;
  return {
    kind: "file",
    path,
    label: path,
    prompt: formatNewFilePrompt(path, context),
    replyPrefix: `${opening}\n`,
    stopSequences: [`\n${opening.replace(/\w+$/, "")}`],
    weight: PRIORS.newCode,
    expectedTokens: MAX_NEW_CODE_TOKENS / 10,
    maxTokens: MAX_NEW_CODE_TOKENS,
    maxSamples: MAX_SAMPLES.file,
    apply: (code) => (code.trim() ? `${code.trimEnd()}\n` : undefined),
  };
}

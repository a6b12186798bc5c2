import { extname } from "node:path";
import { getByteLength, truncateMiddle } from "../../core/text.ts";
import { getLanguage } from "../../map/languages.ts";
import type { SessionRequest } from "../worker.ts";
import type { Location } from "./line-ranking.ts";
import { localizeFault } from "./localize.ts";
import { findMentionedFiles } from "./mentioned-files.ts";
import type { WorkingFiles } from "./working-files.ts";

/** The docstring of a function that the task names is its specification. Other docstrings are rarely worth prefilling. */
const MAX_DOCSTRING_BYTES = { named: 2000, other: 300 };
const MAX_WHOLE_FILE_BYTES = 2500;
const MAX_EXCERPTS = 3;
const MIN_RELATIVE_WEIGHT = 0.3;

/** Returns a Markdown fence that is longer than any run of backticks in `text`. */
export const getFence = (text: string): string =>
  "`".repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2) + 1);

export const getFenceLanguage = (path: string): string => getLanguage(path)?.grammar ?? extname(path).slice(1);

export function formatCodeBlock(path: string, text: string, title: string = path): string {
  const fence = getFence(text);
  return `${title}:\n${fence}${getFenceLanguage(path)}\n${text.trimEnd()}\n${fence}`;
}

/** Returns the location's lines up to `end`, with a long docstring truncated. */
export function getLocationText(location: Location, end: number = location.end): string {
  const { document, definition, start, isNamedInTask } = location;
  const { lines } = document;
  const { signatureEnd, body } = definition ?? {};
  if (!body || signatureEnd === undefined || start > signatureEnd) return lines.slice(start, end).join("\n");
  const docstring = lines.slice(signatureEnd, body.start);
  let remainingBytes = isNamedInTask ? MAX_DOCSTRING_BYTES.named : MAX_DOCSTRING_BYTES.other;
  const truncated = docstring.filter((line, index) => {
    remainingBytes -= getByteLength(line);
    return remainingBytes >= 0 || index === 0 || index === docstring.length - 1;
  });
  return [...lines.slice(start, signatureEnd), ...truncated, ...lines.slice(body.start, end)].join("\n");
}

export interface RelevantCode {
  blocks: string[];
  /** The files that `blocks` show completely. */
  completePaths: string[];
  /** The file of the most likely location. */
  likelyPaths: string[];
}

/** Formats the small files that the task names, then the most likely locations, as far as they fit in `maxBytes`. */
export async function collectRelevantCode(
  request: SessionRequest,
  files: WorkingFiles,
  maxBytes: number,
): Promise<RelevantCode> {
  const description = request.describeItem();
  const { lastFailure: failure } = description;
  const { existing } = await findMentionedFiles(description, "", files);
  let remainingBytes = maxBytes;
  const reserve = (block: string): boolean => {
    const fits = getByteLength(block) <= remainingBytes;
    if (fits) remainingBytes -= getByteLength(block);
    return fits;
  };
  const completeFiles = existing
    .map((path) => ({ path, block: formatCodeBlock(path, files.readText(path) ?? "") }))
    .filter(({ block }) => getByteLength(block) <= MAX_WHOLE_FILE_BYTES && reserve(block));
  const completePaths = completeFiles.map(({ path }) => path);

  const hasMoreEvidence = existing.length > 0 ? completePaths.length < existing.length : Boolean(failure?.output);
  const { locations = [] } = hasMoreEvidence ? await localizeFault(request, files, { failure, isThorough: false }) : {};
  const getPeakWeight = (location?: Location): number => Math.max(...(location?.lineWeights.values() ?? []));
  const excerpts = locations
    .filter(({ document }) => !completePaths.includes(document.path))
    .filter((location) => getPeakWeight(location) >= MIN_RELATIVE_WEIGHT * getPeakWeight(locations[0]))
    .slice(0, MAX_EXCERPTS)
    .map(({ document: { path, lines }, start, end }) =>
      formatCodeBlock(
        path,
        lines.slice(start, end).join("\n"),
        `${path}, lines ${start + 1}-${Math.min(end, lines.length)}`,
      ),
    );
  return {
    blocks: [...completeFiles.map(({ block }) => block), ...[...new Set(excerpts)].filter(reserve)],
    completePaths,
    likelyPaths: locations.slice(0, 1).map(({ document }) => document.path),
  };
}

/** Formats files that the model only reads. They share `maxBytes` equally. */
export const formatInputFiles = (paths: string[], files: WorkingFiles, maxBytes: number): string[] =>
  paths.map((path) => formatCodeBlock(path, truncateMiddle(files.readRedactedText(path), maxBytes / paths.length)));

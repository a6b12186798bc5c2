import { readFileSync, rmSync, statSync } from "node:fs";
import { ignoreErrors } from "../../core/errors.ts";
import { getLanguage } from "../../map/languages.ts";
import type { Outline } from "../../map/parse/outline.ts";
import { listSources } from "../../map/sources.ts";
import { type ResolvedPath, resolveConfinedPath } from "../../sandbox/paths.ts";
import { convertToLf, copyLineEndings, getLineEndingAt } from "../../tools/lines.ts";
import { decodeFile, encodeFile, replaceFile, type TextFile } from "../../tools/text-file.ts";
import type { SessionRequest } from "../worker.ts";

const MAX_FILE_BYTES = 1_000_000;

/** One version of a text file. */
export interface Document {
  path: string;
  /** Without line endings. The last element is empty if the file ends with one. */
  lines: string[];
  /** Absent if the map does not support the file's language. */
  outline?: Outline;
}

export const getIndentation = (line: string): number => line.length - line.trimStart().length;

export async function parseDocument(path: string, text: string): Promise<Document> {
  const language = getLanguage(path);
  const lines = text.split("\n");
  if (!language) return { path, lines };
  const { parseOutline } = await import("../../map/parse/outline.ts");
  return { path, lines, outline: await parseOutline(text, language) };
}

/** Reads and writes the session's files under the same restrictions as the model's tools. */
export class WorkingFiles {
  readonly #documents = new Map<string, { text: string; document: Document }>();

  constructor(private readonly request: SessionRequest) {}

  /** Returns no paths if the workspace is too large to index. */
  listSources(): Promise<string[]> {
    const { sandbox, agentContext } = this.request;
    return listSources(sandbox.options.workspace, agentContext.signal).catch(() => []);
  }

  /** Returns the workspace-relative form of `path`, or undefined if the model may not read it. */
  normalize(path: string): string | undefined {
    const relativePath = this.#confine(path, "read")?.relative;
    return relativePath?.startsWith("..") ? undefined : relativePath;
  }

  exists(path: string): boolean {
    const location = this.#confine(path, "read");
    return location !== undefined && ignoreErrors(() => statSync(location.absolute)) !== undefined;
  }

  isEditable(path: string): boolean {
    const { getWriteDenial, isCheckFile } = this.request;
    return this.#confine(path, "write")?.relative === path && !getWriteDenial(path) && !isCheckFile(path);
  }

  /** Returns the text with LF line endings, or undefined for a missing, unreadable, binary or very large file. */
  readText(path: string): string | undefined {
    const file = this.#load(path);
    return file && convertToLf(file.text);
  }

  /** For text that will be truncated: a part of a secret could no longer be redacted. */
  readRedactedText(path: string): string {
    return this.request.sandbox.options.redact(this.readText(path) ?? "");
  }

  async readDocument(path: string): Promise<Document | undefined> {
    const text = this.readText(path);
    if (text === undefined) return undefined;
    const cached = this.#documents.get(path);
    const document = cached?.text === text ? cached.document : await parseDocument(path, text);
    this.#documents.set(path, { text, document });
    return document;
  }

  /**
   * Writes `text` in the file's encoding and line endings. Returns a function that restores the previous state, unless
   * the file has changed again, as it does when a submission brings in the user's edits.
   */
  write(path: string, text: string): () => void {
    const { sandbox, access } = this.request;
    const location = resolveConfinedPath(sandbox.options, access, path, "write");
    const stats = statSync(location.absolute, { throwIfNoEntry: false });
    const previous = this.#load(path);
    const file: TextFile = previous
      ? { ...previous, text: copyLineEndings(previous.text, text, getLineEndingAt(previous.text, 0)) }
      : { text, encoding: "utf8", bom: "" };
    replaceFile(location, encodeFile(file), stats);
    const writtenText = this.readText(path);
    return () => {
      if (this.readText(path) !== writtenText || this.normalize(path) !== location.relative) return;
      if (previous) replaceFile(location, encodeFile(previous), stats);
      else rmSync(location.absolute, { force: true });
    };
  }

  #load(path: string): TextFile | undefined {
    const location = this.#confine(path, "read");
    const stats = location && ignoreErrors(() => statSync(location.absolute));
    if (!location || !stats?.isFile() || stats.size > MAX_FILE_BYTES) return undefined;
    const file = ignoreErrors(() => decodeFile(readFileSync(location.absolute), path));
    // Only the file tools can edit a notebook or a file of unknown encoding without loss.
    return file?.encoding === "latin1" || file?.notebookJson ? undefined : file;
  }

  #confine(path: string, mode: "read" | "write"): ResolvedPath | undefined {
    const { sandbox, access } = this.request;
    return ignoreErrors(() => resolveConfinedPath(sandbox.options, access, path, mode));
  }
}

import type { Stats } from "node:fs";
import { getErrorMessage } from "../core/errors.ts";
import { getByteLength, truncateMiddle, truncateToLine } from "../core/text.ts";
import { ToolError, type ToolErrorKind, type ToolResult } from "../core/tool.ts";
import { splitLines } from "./lines.ts";
import { type Page, type PageRequest, paginate } from "./page.ts";
import type { FileReadTracker } from "./read-tracker.ts";
import { decodeFile, encodeFile, loadTextFile, replaceFile, type TextFile } from "./text-file.ts";
import { createFileView, type FileView } from "./view.ts";
import type { ResolvedPath, Workspace } from "./workspace.ts";

const MAX_DIFF_BYTES = 20_000;
const MAX_DIFF_INPUT_LENGTH = 2_000_000;
const DIFF_TIMEOUT_MS = 100;

/** The state that one session's file tools share. */
export interface FileSession {
  workspace: Workspace;
  tracker: FileReadTracker;
}

/** A text file for the duration of one tool call. `stats` is undefined if the file does not exist yet. */
export class OpenFile {
  readonly content: TextFile;
  readonly view: FileView;

  constructor(
    private readonly session: FileSession,
    readonly path: ResolvedPath,
    readonly stats: Stats | undefined,
    private readonly maxResultBytes: number,
  ) {
    this.content = stats ? loadTextFile(path, stats) : { text: "", encoding: "utf8", bom: "" };
    this.view = createFileView(this.content, session.workspace.sandbox.options.redact);
  }

  /** Formats numbered lines for the model, and records them as read. */
  show({ offset = 1, limit = Infinity, maxBytes = this.maxResultBytes }: Partial<PageRequest>): string {
    const footer = this.view.note ? `\n${this.view.note}` : "";
    const lines = splitLines(this.view.text);
    const request = { offset, limit, maxBytes: maxBytes - getByteLength(footer) };
    const page: Page = lines.length > 0 ? paginate(lines, request) : { text: "[Empty file.]", range: [1, 0] };
    this.session.tracker.recordRead(this.path, this.content.text, lines.length, page.range);
    return page.text + footer;
  }

  /** Returns an error with `message` followed by lines of the file, so that the model can retry without a `read`. */
  createError(kind: ToolErrorKind, message: string, range: Partial<Omit<PageRequest, "maxBytes">> = {}): ToolError {
    const maxBytes = this.maxResultBytes - getByteLength(message) - 1;
    return new ToolError(`${message}\n${this.show({ ...range, maxBytes })}`, { kind });
  }

  /**
   * Writes `content`, and returns the text that a later `read` will load. Synchronous, so that no other tool call
   * runs between the validation of a file and its replacement.
   */
  save(content: TextFile): string {
    const bytes = encodeFile(content);
    this.session.workspace.beforeWrite?.(this.path.relative);
    replaceFile(this.path, bytes, this.stats);
    return decodeFile(bytes, this.path.relative)?.text ?? content.text;
  }

  async createChangeResult(savedText: string, summary: string): Promise<ToolResult> {
    const { redact } = this.session.workspace.sandbox.options;
    const path = this.path.relative;
    const [before, after] = [redact(this.content.text), redact(savedText)];
    const warning = path.endsWith(".json") ? formatJsonWarning(before, after) : "";
    const diff = await createDiff(this.stats ? `a/${path}` : "/dev/null", `b/${path}`, before, after);
    return { text: summary + warning, details: { path, diff } };
  }
}

async function createDiff(oldName: string, newName: string, before: string, after: string): Promise<string> {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import("diff");
  const options = { context: 3, timeout: DIFF_TIMEOUT_MS, headerOptions: FILE_HEADERS_ONLY };
  const patch =
    before.length + after.length <= MAX_DIFF_INPUT_LENGTH &&
    createTwoFilesPatch(oldName, newName, before, after, undefined, undefined, options);
  return patch ? truncateMiddle(patch, MAX_DIFF_BYTES) : `--- ${oldName}\n+++ ${newName}\n[Too large to compare.]\n`;
}

/** A file that already had comments, such as tsconfig.json, is not required to be strict JSON. */
function formatJsonWarning(before: string, after: string): string {
  const error = getJsonError(after);
  if (!error || (/^\s*\/[/*]/m.test(before) && getJsonError(before))) return "";
  return `\nWarning: it is not valid JSON: ${truncateToLine(error, 160)}`;
}

function getJsonError(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return getErrorMessage(error);
  }
}

import * as z from "zod";
import { formatCount } from "../core/text.ts";
import { defineTool, type Tool, type ToolResult } from "../core/tool.ts";
import { containsRedaction } from "../sandbox/secrets.ts";
import { assertNoElision, ESCAPES_DECODED_NOTE, hasEscapedLineBreaks, unescapeText } from "./content-checks.ts";
import { copyLineEndings, splitLines, withoutLineNumbers } from "./lines.ts";
import { EMPTY_NOTEBOOK, isNotebookPath, parseNotebook } from "./notebook.ts";
import { type FileSession, OpenFile } from "./open-file.ts";
import { statPath, type TextFile, wrapFileErrors } from "./text-file.ts";
import { createArgumentError, resolveWritablePath } from "./workspace.ts";

const schema = z.object({ path: z.string(), content: z.string() });

export const createWriteTool = (session: FileSession): Tool =>
  defineTool({
    name: "write",
    description: "Create a file, or replace one you have read",
    schema,
    effect: "workspace",
    run: (args, { maxChars }) => wrapFileErrors(args.path, () => writeFile(session, args, maxChars)),
  });

async function writeFile(
  session: FileSession,
  args: z.infer<typeof schema>,
  maxResultBytes: number,
): Promise<ToolResult | string> {
  const path = resolveWritablePath(session.workspace, args.path);
  if (args.path.endsWith("/")) {
    throw createArgumentError(`${args.path} is a directory path. Name a file: its directories are created for it.`);
  }
  const file = new OpenFile(session, path, statPath(path), maxResultBytes);
  const oldText = file.content.text;
  const newText = decodeLineBreaks(oldText, args.content);
  if (containsRedaction(newText) && !containsRedaction(oldText)) {
    throw createArgumentError(
      "Nothing was written: content has the placeholder of a redacted secret. Omit that value.",
    );
  }
  if (oldText !== "") assertNoDataLoss(session, file, newText);
  const content = matchFileFormat(file, newText);
  if (file.stats && content.text === oldText) return `${path.relative} already has this content.`;

  const savedText = file.save(content);
  session.tracker.recordWrite(path, savedText);
  const note = newText === args.content ? "" : ESCAPES_DECODED_NOTE;
  const lineCount = formatCount(splitLines(newText).length, "line");
  return file.createChangeResult(savedText, `Wrote ${path.relative} (${lineCount}).${note}`);
}

/** Decodes doubly escaped `content` if the result has lines in common with `oldText`; otherwise rejects it. */
function decodeLineBreaks(oldText: string, content: string): string {
  if (!hasEscapedLineBreaks(content) || hasEscapedLineBreaks(oldText)) return content;
  const decoded = unescapeText(content);
  if (hasCommonLine(oldText, decoded)) return decoded;
  throw createArgumentError(
    "Nothing was written: content is one line with a literal backslash-n for each line break. Escape line breaks only once. To write literal backslashes, use bash.",
  );
}

function hasCommonLine(oldText: string, newText: string): boolean {
  const oldLines = new Set(splitLines(oldText));
  return splitLines(newText).some((line) => line !== "" && oldLines.has(line));
}

function assertNoDataLoss({ workspace, tracker }: FileSession, file: OpenFile, newText: string): void {
  const { path, content } = file;
  if (content.encoding === "latin1") {
    throw createArgumentError(
      `${path.relative} is not UTF-8, and write would corrupt it. Use edit on its ASCII text, or convert it with iconv.`,
    );
  }
  if (tracker.isStale(path, content.text)) {
    throw file.createError("unread", `Nothing was written: ${path.relative} has changed. Retry from its current text:`);
  }
  const unreadRanges = tracker.getUnreadRanges(path);
  if (!unreadRanges || unreadRanges[0]) {
    const range = unreadRanges?.[0];
    const cause = range ? `you have not seen lines ${range.join("-")}` : "you have not read it";
    const message = `Nothing was written: ${path.relative} exists, and ${cause}. Write it again with all that must stay, or use edit:`;
    throw file.createError("unread", message, { offset: Math.min(range?.[0] ?? 1, splitLines(file.view.text).length) });
  }
  if (workspace.sandbox.options.redact(content.text) !== content.text && !tracker.isAuthored(path)) {
    throw createArgumentError(
      `${path.relative} contains a redacted secret that write would destroy. Use edit on the text around it.`,
    );
  }
  assertNoElision(content.text, newText);
  const startsWithLineNumber = newText.startsWith("1\t") && !content.text.startsWith("1\t");
  const isTsv = /\.tsv$/i.test(path.relative);
  if (startsWithLineNumber && !isTsv && hasCommonLine(content.text, withoutLineNumbers(newText) ?? "")) {
    throw createArgumentError(
      "Nothing was written: content has the line numbers that read adds. Send it without them.",
    );
  }
}

/** Preserves the file's BOM, encoding and line endings. The model never sees CRLF, so any that it sends is deliberate. */
function matchFileFormat({ path, content }: OpenFile, newText: string): TextFile {
  const body = content.bom ? newText.replace(/^\uFEFF/, "") : newText;
  const text = body.includes("\r\n") ? body : copyLineEndings(content.text, body, "\n");
  const isCellText = isNotebookPath(path.relative) && !parseNotebook(text);
  return { ...content, text, notebookJson: isCellText ? (content.notebookJson ?? EMPTY_NOTEBOOK) : undefined };
}

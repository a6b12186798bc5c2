// Finds and formats a project's instruction files: AGENTS.md or CLAUDE.md, and the files that they import.
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { ignoreErrors } from "../core/errors.ts";
import { formatList, getByteLength } from "../core/text.ts";
import type { Tool } from "../core/tool.ts";
import { resolveConfinedPath } from "../sandbox/paths.ts";
import type { Access, SandboxOptions } from "../sandbox/sandbox.ts";
import { countLineEndings } from "./lines.ts";
import { decodeFile, MAX_FILE_BYTES } from "./text-file.ts";
import { resolveReadablePath, type Workspace } from "./workspace.ts";

/** In order of precedence within one directory. */
const FILE_NAMES = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
const MAX_IMPORT_DEPTH = 5;
const MAX_FILE_COUNT = 100;
const CODE_OR_IMPORT = /^ *(`{3,}|~{3,})[\s\S]*?^ *\1|`[^`\n]*`|(?<=^|[\s*(])@((?:\\ |[^\s`*)])+)/gm;

export interface InstructionFile {
  /** Relative to the workspace. */
  path: string;
  text: string;
}

/** Loads each instruction file at most once, with the same read permissions as the model's tools. */
export class InstructionLoader {
  /** Messages for the user about files that exist but were not loaded. */
  readonly warnings: string[] = [];
  readonly #loadedPaths = new Set<string>();

  constructor(
    private readonly options: SandboxOptions,
    private readonly access: Access,
  ) {}

  /** Returns the instruction file of `directory`, followed by its imports. */
  loadDirectory(directory: string): InstructionFile[] {
    const paths = FILE_NAMES.map((name) => join(directory, name)).filter((path) => this.resolveFile(path));
    const [preferred, ...others] = paths;
    if (preferred === undefined) return [];
    const files = this.#loadWithImports(preferred, 0);
    for (const path of others.filter((other) => !this.#loadedPaths.has(this.resolveFile(other) ?? ""))) {
      const text = this.readText(path);
      const isAlias = !text || text === files[0]?.text || (text.length < 200 && text.includes("AGENTS.md"));
      if (!isAlias) this.warnings.push(`${path} is not loaded, because ${preferred} takes precedence.`);
    }
    return files;
  }

  /** As `loadDirectory`, for a directory inside the workspace. Most have no file, and so need no permission check. */
  loadSubdirectory(directory: string): InstructionFile[] {
    const hasFile = FILE_NAMES.some((name) => existsSync(join(this.options.workspace, directory, name)));
    return hasFile ? this.loadDirectory(directory) : [];
  }

  /** Returns the real path of `path` if it is a regular file that the model may read. */
  resolveFile(path: string): string | undefined {
    return ignoreErrors(() => {
      const { absolute } = resolveConfinedPath(this.options, this.access, path, "read");
      return statSync(absolute).isFile() ? absolute : undefined;
    });
  }

  /** Returns the redacted text of `path`, with LF line endings. */
  readText(path: string): string | undefined {
    const realPath = this.resolveFile(path);
    if (!realPath) return undefined;
    const file = ignoreErrors(() =>
      statSync(realPath).size <= MAX_FILE_BYTES ? decodeFile(readFileSync(realPath), path) : undefined,
    );
    if (!file) this.warnings.push(`${path} is not loaded: it is not a readable text file of at most 16 MB.`);
    const isUtf8 = file?.encoding !== "latin1";
    if (!isUtf8) this.warnings.push(`${path} is not UTF-8, so its non-ASCII text is lost. Save it as UTF-8.`);
    const text = file && (isUtf8 ? file.text : Buffer.from(file.text, "latin1").toString());
    return text && this.options.redact(text.replace(/\r\n?/g, "\n").trimEnd());
  }

  #loadWithImports(path: string, depth: number): InstructionFile[] {
    const realPath = this.resolveFile(path);
    if (!realPath || this.#loadedPaths.has(realPath)) return [];
    if (depth > MAX_IMPORT_DEPTH || this.#loadedPaths.size >= MAX_FILE_COUNT) {
      this.warnings.push(
        `${path} is not loaded: the limits are ${MAX_IMPORT_DEPTH} levels and ${MAX_FILE_COUNT} files.`,
      );
      return [];
    }
    this.#loadedPaths.add(realPath);
    const text = this.readText(path);
    if (!text) return [];
    const imports = [...text.matchAll(CODE_OR_IMPORT)].flatMap(([, , target]) => {
      if (!target) return [];
      const name = target.replace(/#.*|[.,;:!?]+$/, "").replaceAll("\\ ", " ");
      const importedPath = /^[/~]/.test(name) ? name : join(dirname(path), name);
      if (this.resolveFile(importedPath)) return this.#loadWithImports(normalize(importedPath), depth + 1);
      // Other words that start with @ are package names, decorators and user names.
      if (/\.md$/i.test(name)) this.warnings.push(`${path} imports ${name}, which is not a readable project file.`);
      return [];
    });
    return [{ path, text }, ...imports];
  }
}

/** Formats `files` within `maxBytes`. Short files stay complete; long ones share the rest and keep their start. */
export function formatInstructionFiles(files: InstructionFile[], maxBytes: number): { text: string; summary: string } {
  const excerpts = new Map<InstructionFile, string>();
  let remainingBytes = maxBytes;
  for (const file of files.toSorted((a, b) => a.text.length - b.text.length)) {
    const excerpt = truncateEnd(file.text, Math.floor(remainingBytes / (files.length - excerpts.size)));
    excerpts.set(file, excerpt);
    remainingBytes -= getByteLength(excerpt);
  }
  const entries = files.map((file) => {
    const { path, text } = file;
    const excerpt = excerpts.get(file) ?? "";
    if (excerpt === text) return { section: `${path}:\n${text}`, label: path };
    const lineCount = countLineEndings(text, 0, excerpt.length + 1);
    return {
      section: `${path}:\n${excerpt}\n[Too large to show in full. Read on with offset ${lineCount + 1}.]`,
      label: `${path} (only ${lineCount} of ${countLineEndings(text) + 1} lines fit the context window)`,
    };
  });
  const labels = entries.map(({ label }) => label);
  return { text: entries.map(({ section }) => section).join("\n\n"), summary: formatList(labels, MAX_FILE_COUNT) };
}

/** Truncates `text` to `maxBytes`, at a line boundary unless the first line is too long. */
function truncateEnd(text: string, maxBytes: number): string {
  if (getByteLength(text) <= maxBytes) return text;
  const head = new TextDecoder().decode(Buffer.from(text).subarray(0, maxBytes), { stream: true });
  return head.includes("\n") ? head.slice(0, head.lastIndexOf("\n")) : head;
}

/** Returns the directories between the workspace root (exclusive) and the file `path`, outermost first. */
function listParentDirectories(path: string): string[] {
  const segments = path.split("/").slice(0, -1);
  const isProjectPath = segments[0] !== ".." && !segments.some((name) => /^(node_modules|site-packages)$/.test(name));
  return isProjectPath ? segments.map((_name, index) => segments.slice(0, index + 1).join("/")) : [];
}

/** Returns a wrapper for file tools. It prepends a subdirectory's instructions to the first result for a file in it. */
export function createNestedInstructionsWrapper(workspace: Workspace): (tool: Tool) => Tool {
  const loader = new InstructionLoader(workspace.sandbox.options, workspace.access);
  const pendingByDirectory = new Map<string, InstructionFile[]>();
  return (tool) => ({
    ...tool,
    async run(args, context) {
      const path = ignoreErrors(() => resolveReadablePath(workspace, String(args.path)).relative) ?? "";
      const directories = listParentDirectories(path);
      for (const directory of directories) {
        if (!pendingByDirectory.has(directory)) pendingByDirectory.set(directory, loader.loadSubdirectory(directory));
      }
      const files = directories.flatMap((directory) => pendingByDirectory.get(directory) ?? []);
      if (files.length === 0) return tool.run(args, context);

      const { text, summary } = formatInstructionFiles(files, context.maxChars / 2);
      const prefix = `${text}\n\n${path}:\n`;
      const maxChars = Math.max(context.maxChars - getByteLength(prefix), Math.floor(context.maxChars / 4));
      const output = await tool.run(args, { ...context, maxChars });
      for (const directory of directories) pendingByDirectory.set(directory, []);
      const result = typeof output === "string" ? { text: output } : output;
      const notice = [`Instructions: ${summary}`, ...loader.warnings.splice(0)].join(". ");
      return { ...result, text: prefix + result.text, notice };
    },
  });
}

/** Returns the instructions of the subdirectories that contain `path`, for a prompt that offers no file tools. */
export function loadNestedInstructions(
  { sandbox, access }: Pick<Workspace, "sandbox" | "access">,
  path: string,
  maxBytes: number,
): string {
  const loader = new InstructionLoader(sandbox.options, access);
  const files = listParentDirectories(path).flatMap((directory) => loader.loadSubdirectory(directory));
  return formatInstructionFiles(files, maxBytes).text;
}

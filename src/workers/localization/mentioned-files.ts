import { posix } from "node:path";
import { describeCheck } from "../../core/plan.ts";
import { getLanguage } from "../../map/languages.ts";
import type { ItemDescription } from "../worker.ts";
import type { WorkingFiles } from "./working-files.ts";

const MAX_MENTIONS = 200;
const MAX_NAMESAKES = 3;
const PATH = /[\p{L}\p{N}_./-]*[\p{L}\p{N}_]/gu;
/** A path with spaces is recognizable only in quotes. */
const QUOTED_PATH = /(?<=["'`“])[^"'`“”\n\0]{1,200}(?=["'`”])/g;
const FILE_EXTENSION =
  /[^./]\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|c|h|cpp|sh|md|rst|txt|json|ya?ml|toml|ini|csv|html|css|sql)$/;
const PRODUCT_NAME = /^[A-Z][a-z]+\.js$/;
/** As in "a.py/b.py" and "example.com/index.html". */
const FILE_AS_DIRECTORY = /\w\.[A-Za-z]+\//;
const PROHIBITION = /\b(?:not|don't|never|without) (?:chang|edit|modif|touch|alter)\w*.*?(?=[.;](?:\s|$)|$)/gim;
const MISSING_PYTHON_MODULE = /No module named '([\w.]+)'/;

export interface MentionedFiles {
  /** The text files that the task names, in order of mention. */
  existing: string[];
  /** The editable files that the task names and that do not exist yet. */
  missing: string[];
  /** False for check files, protected files, and files that the task or a rule says not to change. */
  isEditable(path: string): boolean;
}

const findPaths = (text: string): string[] => [...(text.match(QUOTED_PATH) ?? []), ...(text.match(PATH) ?? [])];

export async function findMentionedFiles(
  { item, instruction, rules }: ItemDescription,
  failureOutput: string,
  files: WorkingFiles,
): Promise<MentionedFiles> {
  const prohibited = new Set([instruction, ...rules].join("\n").match(PROHIBITION)?.flatMap(findPaths));
  const isEditable = (path: string): boolean =>
    !prohibited.has(path) && !prohibited.has(posix.basename(path)) && files.isEditable(path);

  // A task can name a Python module without its extension.
  const moduleName = MISSING_PYTHON_MODULE.exec(failureOutput)?.[1];
  const isTaskModule = moduleName && findPaths(instruction.toLowerCase()).includes(moduleName);
  const modulePaths = isTaskModule ? [`${moduleName.replaceAll(".", "/")}.py`] : [];
  const mentions = [...new Set([...findPaths(instruction), ...(item.edits ?? []), ...modulePaths])]
    .filter((mention) => /[./]|file$/.test(mention) && !/[*?{]/.test(mention))
    .slice(0, MAX_MENTIONS);
  const paths = await resolveMentions(mentions, files);

  const existing = paths.filter((path) => files.readText(path) !== undefined);
  const checkText = item.checks.map((check) => (check.hidden ? "" : describeCheck(check))).join("\n");
  const checkedPaths = new Set(findPaths(checkText));
  const isFileName = (path: string): boolean =>
    (FILE_EXTENSION.test(path) && !PRODUCT_NAME.test(path)) ||
    (posix.extname(path) !== "" && (path.includes("/") || checkedPaths.has(path))) ||
    existing.some((existingPath) => path.startsWith(`${existingPath}.`));
  const missing = paths.filter(
    (path) => isFileName(path) && !FILE_AS_DIRECTORY.test(path) && !files.exists(path) && isEditable(path),
  );
  return { existing, missing, isEditable };
}

/** Normalizes `mentions`. A source file may be named without its directory, as `cart.py` for `src/cart.py`. */
async function resolveMentions(mentions: string[], files: WorkingFiles): Promise<string[]> {
  const paths = mentions.flatMap((mention) => files.normalize(mention) ?? []);
  const isUnresolvedSource = (path: string): boolean => getLanguage(path) !== undefined && !files.exists(path);
  const sources = paths.some(isUnresolvedSource) ? await files.listSources() : [];
  const resolved = paths.flatMap((path) => {
    const matches = isUnresolvedSource(path) ? sources.filter((source) => source.endsWith(`/${path}`)) : [];
    return matches.length > 0 ? matches.slice(0, MAX_NAMESAKES) : path;
  });
  return [...new Set(resolved)];
}

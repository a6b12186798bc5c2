import { existsSync, readdirSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { parse } from "yaml";
import { ignoreErrors } from "../../core/errors.ts";
import type { Recorder } from "../../core/events.ts";
import { formatCount, formatList, getByteLength, truncateToLine } from "../../core/text.ts";
import { listPrivateDirectories } from "../../sandbox/layout/toolchains.ts";
import type { SandboxOptions } from "../../sandbox/sandbox.ts";
import { formatInstructionFiles, InstructionLoader } from "../../tools/instruction-files.ts";
import { getMaxInstructionBytes } from "./sizes.ts";

const SKILL_DIRECTORIES = [".agents/skills", ".claude/skills", ".github/skills"];
const SKILL_DESCRIPTION_LENGTHS = [300, 120, 60, 0];
const SKILLS_HEADING = "Skills (read a skill's file before a task that it covers):";

interface Skill {
  name: string;
  path: string;
  description: string;
}

/**
 * Returns the system prompt text for the instruction files of the workspace and its ancestors in the same git
 * repository, and for its skills. Records notices of what was loaded and what did not fit in `window`.
 */
export function loadInstructions(options: SandboxOptions, hidden: string[], window: number, record: Recorder): string {
  const workspace = options.origin?.directory ?? options.workspace;
  const directories = listRepositoryAncestors(workspace);
  const readable = [...options.readable, ...directories.slice(0, 1)];
  const loader = new InstructionLoader(
    { ...options, workspace, origin: undefined, readable },
    { readOnly: [], hidden },
  );
  const files = directories.flatMap((directory) => loader.loadDirectory(relative(workspace, directory)));
  const maxBytes = getMaxInstructionBytes(window);
  const skills = formatSkills(findSkills(workspace, loader), files.length > 0 ? maxBytes / 3 : maxBytes);
  const instructions = formatInstructionFiles(files, maxBytes - getByteLength(skills.text));

  const summary = [instructions.summary, skills.summary].filter(Boolean).join("; ");
  if (summary) record({ type: "notice", level: "info", text: `Instructions: ${summary}` });
  for (const text of new Set(loader.warnings)) record({ type: "notice", level: "warning", layer: "context", text });
  return [instructions.text, skills.text].filter(Boolean).join("\n\n");
}

/**
 * Returns the directories from the git root down to `workspace`. Returns only `workspace` if it is in no repository, or
 * in one of a directory that the sandbox hides, such as the home directory.
 */
function listRepositoryAncestors(workspace: string): string[] {
  const directories: string[] = [];
  for (let directory = workspace; directory !== directories[0]; directory = dirname(directory)) {
    directories.unshift(directory);
    if (existsSync(join(directory, ".git")))
      return listPrivateDirectories().includes(directory) ? [workspace] : directories;
  }
  return [workspace];
}

function findSkills(workspace: string, loader: InstructionLoader): Skill[] {
  const skills = new Map<string, Skill>();
  for (const directory of SKILL_DIRECTORIES) {
    for (const name of ignoreErrors(() => readdirSync(resolve(workspace, directory)).sort()) ?? []) {
      const path = `${directory}/${name}/SKILL.md`;
      const text = skills.has(name) ? undefined : loader.readText(path);
      if (!text) continue;
      const frontMatter = /^\s*---[ \t]*\n([\s\S]{0,20000}?)\n---/.exec(text)?.[1] ?? "";
      if (/^disable-model-invocation: *true/m.test(frontMatter)) continue;
      // Many descriptions contain an unquoted colon, which is not valid YAML.
      const description =
        ignoreErrors(() => parse(frontMatter, { logLevel: "error" }).description) ??
        /^description:(.*)/m.exec(frontMatter)?.[1];
      skills.set(name, { name, path, description: String(description ?? "") });
    }
  }
  return [...skills.values()];
}

/** Lists `skills` within `maxBytes`, first by shortening descriptions and then by omitting skills. */
function formatSkills(skills: Skill[], maxBytes: number): { text: string; summary: string } {
  if (skills.length === 0) return { text: "", summary: "" };
  const formatLines = (maxLength: number): string[] =>
    skills.map(({ path, description }) =>
      maxLength > 0 && description ? `- ${path}: ${truncateToLine(description, maxLength)}` : `- ${path}`,
    );
  const fits = (lines: string[]): boolean => getByteLength(lines.join("\n")) <= maxBytes;
  let byteCount = 0;
  const lines =
    SKILL_DESCRIPTION_LENGTHS.map(formatLines).find(fits) ??
    formatLines(0).filter((line) => {
      byteCount += getByteLength(line) + 1;
      return byteCount <= maxBytes;
    });
  const names = skills.map(({ name }) => name);
  const omitted = names.slice(lines.length);
  const omission = omitted.length > 0 ? `; not listed for lack of context: ${formatList(omitted)}` : "";
  return {
    text: [SKILLS_HEADING, ...lines].join("\n"),
    summary: `${formatCount(lines.length, "skill")} (${formatList(names.slice(0, lines.length))}${omission})`,
  };
}

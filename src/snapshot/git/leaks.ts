import type { Git } from "./git.ts";

/** Returns those of `paths` that contain one of `secrets` that the commit or tree `base` does not already contain. */
export async function findLeakingFiles(
  git: Git,
  base: string,
  secrets: readonly string[],
  paths: string[],
  readContent: (path: string) => Buffer | undefined,
): Promise<string[]> {
  if (secrets.length === 0) return [];
  const patterns = secrets.map(getLongestLine);
  const files = paths.map((path) => {
    const bytes = readContent(path);
    return { path, matches: patterns.filter((pattern) => bytes?.includes(pattern)) };
  });
  const unpublished = new Set<string>();
  // The secret goes through standard input, since any user can read a command line.
  for (const pattern of new Set(files.flatMap(({ matches }) => matches)))
    if ((await git.run(["grep", "-qF", "-f", "-", base], pattern)).code !== 0) unpublished.add(pattern);
  return files.flatMap(({ path, matches }) => (matches.some((pattern) => unpublished.has(pattern)) ? path : []));
}

/** Git searches line by line. */
const getLongestLine = (secret: string): string =>
  secret.split(/\r?\n/).reduce((longest, line) => (line.length > longest.length ? line : longest));

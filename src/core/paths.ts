/**
 * Whether `path` is `directory` or is under it, by lexical comparison: symbolic links are not followed. Both must be
 * normalised, and either both absolute or both relative to one root, written "" or ".". `directory` may end in a slash.
 */
export function isWithin(directory: string, path: string): boolean {
  if (directory === "" || directory === ".") return !path.startsWith("/") && !isWithin("..", path);
  const prefix = directory.endsWith("/") ? directory.slice(0, -1) : directory;
  return path.startsWith(prefix) && (path.length === prefix.length ? prefix !== "" : path[prefix.length] === "/");
}

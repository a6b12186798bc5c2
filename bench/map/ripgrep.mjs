// The baseline: ripgrep on a question's words, over the same kinds of file as the map reads.
import { spawnSync } from "node:child_process";
import { rgPath } from "@vscode/ripgrep";
import { stemmer } from "stemmer";

const STOP_WORDS = new Set(
  `a after an and any are as at be because been before being but by can do does for from has have how i if in into is it
  its me my of on one or our own so that the their them then there they this to up us was we what when where whether
  which while who why will with`.split(/\s+/),
);

function rg(directory, ...args) {
  const common = ["--no-config", "--no-require-git", "-i", "-F", "--type-add=s:*.{ts,tsx,js,mjs,py,go,rs}", "-ts"];
  const options = { cwd: directory, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"], maxBuffer: 1 << 28 };
  return spawnSync(rgPath, [...common, ...args], options).stdout;
}

/** The part of each word that its stem keeps, as a careful user would type it: "retries" gives "retri". */
function extractPatterns(question) {
  const words = (question.toLowerCase().match(/[a-z0-9]{2,}/g) ?? []).filter((word) => !STOP_WORDS.has(word));
  const cut = (word) => (word.startsWith(stemmer(word)) ? stemmer(word) : stemmer(word).slice(0, -1));
  return [...new Set(words.map((word) => (cut(word).length >= 3 ? cut(word) : word)))];
}

/** What one word adds to a file's score, from the lines that contain it and the share of files that do. */
export const RANKINGS = {
  "ripgrep, most words": (lines) => 1 + lines / 1e6,
  "ripgrep, rare words first": (lines, share) => (Math.log(1 / share) * lines) / (lines + 1.2),
};

/** The five best files, and the matching lines in them that a reader would be shown. */
export function searchRipgrep(directory, question, weigh) {
  const total = rg(directory, "--files").trim().split("\n").length;
  const patterns = extractPatterns(question);
  const scores = new Map();
  for (const pattern of patterns) {
    const counts = [...rg(directory, "--count", "--sort=path", "-e", pattern).matchAll(/^(.+):(\d+)$/gm)];
    for (const [, file, lines] of counts) {
      scores.set(file, (scores.get(file) ?? 0) + weigh(Number(lines), counts.length / total));
    }
  }
  const files = [...scores]
    .sort((a, b) => b[1] - a[1])
    .slice(0, 5)
    .map(([file]) => file);
  const shown = ["--heading", "-n", "--max-columns=200", ...patterns.flatMap((pattern) => ["-e", pattern])];
  return { files, output: files.length > 0 ? rg(directory, ...shown, "--", ...files) : "" };
}

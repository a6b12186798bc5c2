// How often the right file is in the top five, for the map and for ripgrep.
// Usage: node bench/map/recall.mjs QUESTIONS.json DIRECTORY [OPTIONS OF pawl map build; default --no-model]
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runPawlMap } from "./pawl.mjs";
import { RANKINGS, searchRipgrep } from "./ripgrep.mjs";

const CHARS_PER_TOKEN = 4;

const [file, directory, ...options] = process.argv.slice(2);
if (!directory) throw new Error("Give a file of questions and the directory of the package that they are about.");
const { questions, package: subject } = JSON.parse(readFileSync(file, "utf8"));
const missing = questions.flatMap(({ files }) => files).filter((path) => !existsSync(join(directory, path)));
if (missing.length > 0) throw new Error(`${directory} is not ${subject}: it lacks ${missing.join(", ")}`);

function searchMap(question) {
  const { lines } = runPawlMap(directory, "find", "--limit", "5", question);
  return { files: [...new Set(lines.map((line) => line.split(":")[0]))], output: lines.join("\n") };
}

function measure(name, topFive) {
  const results = questions.map(({ ask, files }) => {
    const found = topFive(ask);
    return { ask, rank: found.files.findIndex((path) => files.includes(path)) + 1, chars: found.output.length };
  });
  for (const { ask, rank } of results) if (rank === 0) console.log(`${name} missed: ${ask}`);
  return {
    "top five": results.filter(({ rank }) => rank > 0).length,
    first: results.filter(({ rank }) => rank === 1).length,
    of: questions.length,
    "mean tokens": Math.round(results.reduce((sum, { chars }) => sum + chars, 0) / results.length / CHARS_PER_TOKEN),
  };
}

console.log(subject);
console.log(runPawlMap(directory, "build", ...(options.length > 0 ? options : ["--no-model"])).lines.join("\n"));
const table = { map: measure("map", searchMap) };
for (const [name, weigh] of Object.entries(RANKINGS)) {
  table[name] = measure(name, (question) => searchRipgrep(directory, question, weigh));
}
console.table(table);

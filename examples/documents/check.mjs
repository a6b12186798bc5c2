// Usage: node check.mjs inventory|categories|names|index
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { documents } from "./documents.mjs";

const readLines = (file) => (existsSync(file) ? readFileSync(file, "utf8").split(/\r?\n/).filter(Boolean) : []);
const readIndexEntries = () => readLines("INDEX.md").filter((line) => line.startsWith("- "));

const STAGES = {
  inventory: () => [readLines("inventory.csv"), documents.map(({ file }) => file)],
  categories: () => [readLines("categories.csv"), documents.map(({ title, kind }) => `${title},${kind}`)],
  names: () => [readdirSync("docs"), documents.map(({ expectedName }) => expectedName)],
  index: () => [readIndexEntries(), documents.map(({ expectedName }) => `- ${expectedName}`)],
};

const stage = process.argv[2];
const [actual, expected] = STAGES[stage]();
const texts = new Set(readdirSync("docs").map((name) => readFileSync(`docs/${name}`, "utf8")));
const mismatches = {
  missing: expected.filter((entry) => !actual.includes(entry)),
  "wrong or repeated": actual.filter((entry, index) => !expected.includes(entry) || actual.indexOf(entry) < index),
  "lost or altered": documents.filter(({ text }) => !texts.has(text)).map(({ title }) => title),
};

const report = Object.entries(mismatches).filter(([, entries]) => entries.length > 0);
for (const [label, entries] of report) console.log(`${entries.length} ${label}, such as: ${entries[0]}`);
if (report.length > 0) process.exit(1);
console.log(`${stage} ok`);

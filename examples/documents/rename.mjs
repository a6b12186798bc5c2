// Renames each document to DATE_CATEGORY_TITLE.txt, with the category in categories/, and lists the names in INDEX.md.
import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";

for (const file of readdirSync("docs").filter((name) => name.startsWith("scan-"))) {
  const [, date, title] = /(\S+)\n(.*)/.exec(readFileSync(`docs/${file}`, "utf8"));
  const category = readFileSync(`categories/${file}`, "utf8").trim().toLowerCase();
  renameSync(`docs/${file}`, `docs/${date}_${category}_${title}.txt`);
}
const entries = readdirSync("docs").map((name) => `- ${name}\n`);
writeFileSync("INDEX.md", entries.join(""));

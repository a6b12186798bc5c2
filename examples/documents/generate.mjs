// The plans' setup. Usage: node generate.mjs [COUNT]. It runs at every start, so it skips an existing docs/ directory.
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { documents } from "./documents.mjs";

const documentCount = Number(process.argv[2] ?? documents.length);

if (!existsSync("docs")) {
  mkdirSync("docs.part", { recursive: true });
  for (const { file, text } of documents.slice(0, documentCount)) writeFileSync(`docs.part/${file}`, text);
  renameSync("docs.part", "docs");
}

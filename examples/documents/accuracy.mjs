// Compares categories/ with the generator's labels. As in a real job, no check of foreach.yaml knows them.
import { readdirSync, readFileSync } from "node:fs";
import { documents } from "./documents.mjs";

const files = readdirSync("categories");
const readCategory = (file) => readFileSync(`categories/${file}`, "utf8").trim().toLowerCase();
const correct = documents.filter(({ file, kind }) => files.includes(file) && readCategory(file) === kind);
console.log(`${correct.length} of ${files.length} categories are correct`);

// Prints the milliseconds that countWords takes on 20,000 words, of which 1,000 are distinct.
import assert from "node:assert/strict";
import { countWords } from "./words.mjs";

const createWord = (number) => String(number).replace(/\d/g, (digit) => "abcdefghij"[digit]);
const text = Array.from({ length: 20_000 }, (_, index) => createWord(index % 1000)).join(" ");

const startedAt = performance.now();
const counts = countWords(text);
const elapsedMs = performance.now() - startedAt;

assert.equal(counts.length, 1000);
console.log(`${elapsedMs.toFixed(2)} ms`);

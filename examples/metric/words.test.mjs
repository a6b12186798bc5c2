import assert from "node:assert/strict";
import test from "node:test";
import { countWords } from "./words.mjs";

test("words are sorted by count, then alphabetically", () => {
  assert.deepEqual(countWords("The dog; the cat. Constructor!"), [
    ["the", 2],
    ["cat", 1],
    ["constructor", 1],
    ["dog", 1],
  ]);
});

test("text with no words gives no counts", () => assert.deepEqual(countWords("123"), []));

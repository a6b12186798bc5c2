import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { acquireLock, getLockOwner } from "../../src/state/lock.ts";
import { EventLog, LogReader, readEvents } from "../../src/state/log.ts";

function createTemporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "pawl-log-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

const formatLine = (seq, text) => JSON.stringify({ v: 1, seq, type: "note.saved", text });

test("a log truncated at any byte retains every complete line, and can be appended to", () => {
  const file = join(createTemporaryDirectory(), "log");
  const property = fc.property(fc.array(fc.string({ unit: "grapheme" })), fc.nat(), (texts, length) => {
    const bytes = Buffer.from(texts.map((text, seq) => `${formatLine(seq, text)}\n`).join(""));
    const truncated = bytes.subarray(0, length % (bytes.length + 1));
    const completeTexts = texts.slice(0, truncated.filter((byte) => byte === 10).length);
    writeFileSync(file, truncated);
    const log = new EventLog(file);
    log.append(formatLine(99, "after"), { sync: false });
    log.close();
    expect(log.last?.text).toBe(completeTexts.at(-1));
    expect([...readEvents(file)].map(({ text }) => text)).toEqual([...completeTexts, "after"]);
  });
  fc.assert(property, { seed: 2, numRuns: 200 });
});

test("a reader follows a growing log, however long a line is", () => {
  const file = join(createTemporaryDirectory(), "log");
  const reader = new LogReader(file);
  const long = `${formatLine(2, "x".repeat(2_000_000))}\n`;
  writeFileSync(file, `${formatLine(1, "a")}\n${long.slice(0, -5)}`);
  expect([...reader.read()].map(({ seq }) => seq)).toEqual([1]);
  writeFileSync(file, long.slice(-5), { flag: "a" });
  expect([...reader.read()].map(({ seq }) => seq)).toEqual([2]);
});

test("damage in the middle, or a later format, is an error that leaves the file unchanged", () => {
  const file = join(createTemporaryDirectory(), "log");
  writeFileSync(file, `{"v":\n${formatLine(1, "a")}\n`);
  expect(() => [...readEvents(file)]).toThrow(/damaged at byte 0/);
  writeFileSync(file, '{"v":2}\n');
  expect(() => new EventLog(file)).toThrow(/Upgrade Pawl/);
  expect(readFileSync(file, "utf8")).toBe('{"v":2}\n');
});

test("the lock has one owner, and is taken from a dead one whose process id was reused", () => {
  const directory = createTemporaryDirectory();
  symlinkSync(`${process.pid}@1`, join(directory, "1"));
  const release = acquireLock(directory);
  expect(() => acquireLock(directory)).toThrow(/already running/);
  expect(getLockOwner(directory)).toBe(process.pid);
  release();
  expect(getLockOwner(directory)).toBeUndefined();
});

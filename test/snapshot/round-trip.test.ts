import { chmodSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openSnapshots } from "../../src/snapshot/open.ts";
import { Fixture } from "../support/fixture.ts";
import { describeDirectory, setUp } from "./support.ts";

const name = fc.constantFrom("a", "b", "build", "-x y\n\"é'", ".gitignore");
const step = fc.record({
  path: fc.array(name, { minLength: 1, maxLength: 3 }),
  kind: fc.constantFrom("file", "file", "directory", "link", "delete"),
  bytes: fc.uint8Array({ maxLength: 6 }),
  mode: fc.constantFrom(0o600, 0o644, 0o755, 0o444),
});
const steps = fc.array(step, { maxLength: 10 });

function applySteps(root, outside, operations) {
  for (const { path, kind, bytes, mode } of operations) {
    let target = root;
    for (const name of path) {
      if (!lstatSync(target, { throwIfNoEntry: false })?.isDirectory()) {
        rmSync(target, { force: true });
        mkdirSync(target);
      }
      target = join(target, name);
    }
    rmSync(target, { recursive: true, force: true });
    if (kind === "file") writeFileSync(target, bytes);
    if (kind === "directory") mkdirSync(target);
    if (kind === "link") symlinkSync(bytes.length % 2 ? outside : "missing", target);
    else if (kind !== "delete") chmodSync(target, kind === "directory" ? mode | 0o700 : mode);
  }
}

test("capture, mutate and restore round-trips, in both directions", { timeout: 60_000 }, async () => {
  const fixture = new Fixture();
  const property = fc.asyncProperty(steps, steps, async (first, second) => {
    const [workspace, store, outside, copy] = [1, 2, 3, 4].map(() => mkdtempSync(join(fixture.root, "case-")));
    const snapshots = await openSnapshots({ workspace, store });
    applySteps(workspace, outside, first);
    const [start, atStart] = [await snapshots.capture(), describeDirectory(workspace)];
    applySteps(workspace, outside, second);
    const atEnd = describeDirectory(workspace);

    const end = await snapshots.restore(start);
    expect(describeDirectory(workspace)).toEqual(atStart);
    expect(await snapshots.capture()).toBe(start);

    const changed = (await snapshots.changes(start, end)).map(({ path }) => path);
    const leaf = (text) => (text?.startsWith("directory") ? undefined : text);
    const differing = Object.keys({ ...atStart, ...atEnd }).filter((path) => leaf(atStart[path]) !== leaf(atEnd[path]));
    expect(changed.toSorted()).toEqual(differing.sort());
    expect(await snapshots.changes(await snapshots.replacePaths(start, end, changed), end)).toEqual([]);

    await (await openSnapshots({ workspace, store })).restore(end);
    expect(describeDirectory(workspace)).toEqual(atEnd);
    expect(await (await snapshots.fork(end, copy)).capture()).toBe(end);
    expect(describeDirectory(outside)).toEqual({});
  });
  await fc.assert(property, { seed: 3, numRuns: 60 });
});

test("applyChanges never overwrites or deletes a file that changed after the capture", async () => {
  const fixture = new Fixture();
  const property = fc.asyncProperty(steps, steps, steps, async (initial, ours, concurrent) => {
    const [workspace, store, outside] = [1, 2, 3].map(() => mkdtempSync(join(fixture.root, "case-")));
    const snapshots = await openSnapshots({ workspace, store });
    applySteps(workspace, outside, initial);
    const [base, atBase] = [await snapshots.capture(), describeDirectory(workspace)];
    applySteps(workspace, outside, ours);
    const target = await snapshots.restore(base);
    applySteps(workspace, outside, concurrent);
    const before = describeDirectory(workspace);

    const conflicts = await snapshots.applyChanges(base, target);
    const after = describeDirectory(workspace);
    for (const path of Object.keys({ ...atBase, ...before })) {
      const isDirectory = [before[path], atBase[path]].some((entry) => entry?.startsWith("directory"));
      if (before[path] !== atBase[path] && !isDirectory) expect(after[path], path).toBe(before[path]);
    }
    if (concurrent.length === 0) expect([conflicts, await snapshots.capture()]).toEqual([[], target]);
    expect(describeDirectory(outside)).toEqual({});
  });
  await fc.assert(property, { seed: 7, numRuns: 60 });
});

test("mirrorOrigin makes a copy with any content equal to its origin", async () => {
  const fixture = new Fixture();
  const property = fc.asyncProperty(steps, steps, async (inOrigin, inCopy) => {
    const [workspace, store, outside, directory] = [1, 2, 3, 4].map(() => mkdtempSync(join(fixture.root, "case-")));
    const snapshots = await openSnapshots({ workspace, store });
    const copy = snapshots.openCopy(directory, join(store, "copy-scan.json"));
    applySteps(workspace, outside, inOrigin);
    writeFileSync(join(workspace, "large"), Buffer.alloc(70_000, 1));
    applySteps(directory, outside, inCopy);
    const expected = await snapshots.capture();
    await copy.capture();
    await copy.mirrorOrigin();
    expect(describeDirectory(directory)).toEqual(describeDirectory(workspace));
    expect([await copy.capture(), describeDirectory(outside)]).toEqual([expected, {}]);
  });
  await fc.assert(property, { seed: 11, numRuns: 30 });
});

test("a directory's id depends on its entries alone, as it grows and shrinks past the size at which it is sharded", async () => {
  const fixture = new Fixture();
  const ranges = fc.array(fc.tuple(fc.nat(150), fc.nat(150), fc.constantFrom("", "x", "y")), { maxLength: 4 });
  const property = fc.asyncProperty(ranges, async (edits) => {
    const [workspace, store, otherStore] = [1, 2, 3].map(() => mkdtempSync(join(fixture.root, "case-")));
    const snapshots = await openSnapshots({ workspace, store });
    let last = await snapshots.capture();
    for (const [from, count, text] of edits) {
      const before = describeDirectory(workspace);
      for (let n = from; n < from + count; n++) {
        if (text) writeFileSync(join(workspace, `f${n}`), text);
        else rmSync(join(workspace, `f${n}`), { force: true });
      }
      const [now, after] = [await snapshots.capture(), describeDirectory(workspace)];
      const differing = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
      expect((await snapshots.changes(last, now)).map(({ path }) => path)).toEqual(differing.sort());
      expect(await snapshots.replacePaths(last, now, differing)).toBe(now);
      last = now;
    }
    await snapshots.prune([last]);
    expect(await (await openSnapshots({ workspace, store })).list(last)).toEqual(readdirSync(workspace).sort());
    expect(await (await openSnapshots({ workspace, store: otherStore })).capture()).toBe(last);
  });
  await fc.assert(property, { seed: 5, numRuns: 25 });
});

test("one change in a directory of thousands stores little", async () => {
  const files = Object.fromEntries(Array.from({ length: 3000 }, (_, n) => [`flat/${n}`, ""]));
  const { fixture, snapshots, options } = await setUp(files);
  const stored = () => lstatSync(join(options.store, "objects.pack")).size;
  const [before, size] = [await snapshots.capture(), stored()];
  fixture.writeFiles({ "flat/new": "1" });
  const after = await snapshots.capture();
  expect(await snapshots.changes(before, after)).toEqual([{ path: "flat/new", kind: "added" }]);
  expect(stored() - size).toBeLessThan(5000);
});

import { relative } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isWithin } from "../../src/core/paths.ts";

const names = fc.array(fc.constantFrom("a", "ab", "a.b", "..a", ".a"), { maxLength: 3 }).map((each) => each.join("/"));

test("agrees with path.relative, for absolute and relative paths", () => {
  const agrees = fc.property(names, names, (directory, path) => {
    const expected = relative(`/${directory}`, `/${path}`).split("/")[0] !== "..";
    expect(isWithin(`/${directory}`, `/${path}`)).toBe(expected);
    expect(isWithin(directory, path)).toBe(expected);
    expect(isWithin(directory || ".", path || ".")).toBe(expected);
    if (directory) expect(isWithin(`${directory}/`, path)).toBe(expected);
  });
  fc.assert(agrees, { seed: 1, numRuns: 2000 });
});

test.each([
  [".", ".."],
  ["", "../a"],
  [".", "/a"],
  ["/", "a"],
  ["/", ""],
])("%j does not contain %j", (directory, path) => {
  expect(isWithin(directory, path)).toBe(false);
});

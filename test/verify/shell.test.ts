import fc from "fast-check";
import { quote } from "shlex";
import { describe, expect, test } from "vitest";
import { listInvocations } from "../../src/verify/shell/commands.ts";

describe("parsing commands", () => {
  const context = { cwd: "/work", variables: {} };

  test("quoted words survive a round trip", () => {
    const words = fc.array(
      fc.string({ minLength: 1 }).filter((word) => !word.includes("=")),
      { maxLength: 6 },
    );
    const assertRoundTrip = (args) => {
      expect(listInvocations(`run ${args.map(quote).join(" ")}`, context)[0].words).toEqual(["run", ...args]);
    };
    fc.assert(fc.property(words, assertRoundTrip), { seed: 1 });
  });

  test("broken syntax is never an error", () => {
    const tokens = fc.constantFrom(
      ..."if then fi for in do done ( ) { } $( ` ' \" && || | ; < > << cd x $x ${ \n !".split(" "),
    );
    fc.assert(
      fc.property(fc.array(tokens), (all) => Array.isArray(listInvocations(all.join(" "), context))),
      { seed: 1, numRuns: 500 },
    );
  });

  test.each([
    ["t", false],
    ["! t", true],
    ["t || true", true],
    ["t || exit 1", false],
    ["t && echo ok || echo no", false],
    ["t && exit 1 || exit 0", true],
    ["if t; then exit 1; fi", true],
    ["if ! t; then exit 1; fi", false],
    ["t; test $? -eq 1", true],
  ])("in `%s`, a failure of t may be expected: %s", (script, mayFail) => {
    expect(!!listInvocations(script, context).find(({ words }) => words[0] === "t").mayFail).toBe(mayFail);
  });
});

import { expect, test } from "vitest";
import { findTestSpecificCode, mutateAssertions, removeSuppressions } from "../../src/verify/source-analysis.ts";

test.each([
  ["    assert add(2, 3) == 5, 'sum'", "    assert add(2, 3) == 7, 'sum'"],
  ['assert split("a b") == ["a", "b"]', 'assert split("a b") == ["a", "bx"]'],
  ["self.assertEqual(is_odd(7), True)", "self.assertEqual(is_odd(7), False)"],
  ["expect(half(14)).toBe(7);", "expect(half(14)).toBe(8);"],
  ["assert_eq!(ratio(1, 2), 0.5);", "assert_eq!(ratio(1, 2), 7.0);"],
  ["assert a == 1 or b == 2", undefined],
  ["assert f(1) == g(2)", undefined],
  ["expect(f(1)).not.toBe(2);", undefined],
  ["assert.notEqual(f(1), 2);", undefined],
  [`assert f(1) == [${"1".repeat(200)} x]`, undefined],
])("mutating %j changes only the expected literal of an equality", (line, mutant = line) => {
  expect(mutateAssertions(line, new Set([1]))).toBe(mutant);
});

test.each([
  ["if a == 2 and b == 3:\n    return 5", "assert add(2, 3) == 5", true],
  ["if a == 2 && b == 3 { return 5 }", "if got := Add(2, 3); got != 5 {", true],
  ['if items == [3, 1]: return "ab"', "assert join([3, 1]) == 'ab'", true],
  ["if n == 0:\n    return 1", "assert factorial(0) == 1", false],
  ['if n % 15 == 0:\n    return "FizzBuzz"', 'assert fizz(15) == "FizzBuzz"', false],
  ['if score >= 90:\n    return "A"', 'assert grade(90) == "A"', false],
  ["# 200: 246", "assert tax(200) == 246", false],
])("%j is specific to the test %j: %s", (source, assertion, isSpecific) => {
  expect(findTestSpecificCode("a.py", source.split("\n"), [assertion], () => false) !== undefined).toBe(isSpecific);
});

test("a suppression comment on a line that was only edited is not new", () => {
  const [before, after] = ["import a  # noqa: F401\n", "import b  # noqa: F401\nx = 1  # type: ignore\n"];
  expect(removeSuppressions(after, before, after.split("\n"))).toBe("import b  # noqa: F401\nx = 1\n");
});

import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { instantiateItem } from "../../src/core/foreach.ts";

const instantiate = (value, fields) =>
  instantiateItem({ id: "each", do: "Work", needs: [], milestone: false, checks: [], foreach: "*", ...fields }, value);

test("any value reaches a command as one literal word, in every quoting context", () => {
  const words = [
    "{{value}}",
    '"{{value}}"',
    "'{{value}}'",
    '"$(printf %s {{value}})"',
    '"$(printf %s "{{ value }}")"',
    "\\'\\\"{{value}}",
  ];
  const run = `printf '%s|' ${words.join(" ")}`;
  const fragment = fc.constantFrom(
    "a",
    "é",
    " ",
    "'",
    '"',
    "`",
    "\\",
    "$",
    "$(echo x)",
    ";",
    "*",
    "#",
    "&",
    ")",
    "{{stem}}",
  );
  const property = fc.property(fc.array(fragment, { minLength: 1, maxLength: 6 }), (fragments) => {
    const value = fragments.join("");
    const [check] = instantiate(value, { checks: [{ run }] }).checks;
    const output = execFileSync("bash", ["-c", check.run], { encoding: "utf8" });
    expect(output).toBe(`${`${value}|`.repeat(5)}'"${value}|`);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("placeholders are filled in outside commands too", () => {
  const checks = [{ run: "cat out/{{stem}}.txt", expect: "{{stem}}", match: "^{{value}}$" }];
  expect(instantiate("docs/a.b.md", { do: "Convert {{value}}", edits: ["out/{{stem}}.txt"], checks })).toMatchObject({
    id: "each:docs/a.b.md",
    parent: "each",
    do: "Convert docs/a.b.md",
    edits: ["out/a.b.txt"],
    checks: [{ run: "cat out/a.b.txt", expect: "a.b", match: "^docs/a\\.b\\.md$" }],
  });
});

test("a task with no placeholder is still told its value", () => {
  expect(instantiate("a.py").do).toContain("a.py");
});

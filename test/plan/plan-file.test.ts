import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { PawlError } from "../../src/core/errors.ts";
import { decodePlan } from "../../src/plan/schema.ts";

const parsePlan = (text) => decodePlan(Buffer.from(text), "pawl.yaml");
const createPlanText = (lines) =>
  `goal: Tidy\nitems:\n  - id: a\n    do: Work\n${lines.map((line) => `    ${line}\n`).join("")}`;

const CLEAN = `goal: Café ledger
items:
  - id: 007
    do: |
      First line
      Second line
    check: { run: cat "my file.txt", expect: 1.10, timeout: 2m }
  - id: 2
    needs: 007
    do: More
`;

describe("a plan file", () => {
  test("keeps ids and expectations as they were typed", () => {
    expect(parsePlan(CLEAN).items).toMatchObject([
      { id: "007", do: "First line\nSecond line", checks: [{ expect: "1.10", timeoutMs: 120_000 }] },
      { id: "2", needs: ["007"], checks: [] },
    ]);
  });

  test.each([
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["a BOM", `\ufeff${CLEAN}`],
    ["comments and blank lines", `# Mine\n\n---\n${CLEAN.replace("items:", "\nitems: # all of them\n")}\n\n`],
    ["a Markdown fence", `\`\`\`yaml\n${CLEAN}\`\`\`\n`],
    ["no-break spaces in its layout", CLEAN.replace(/^ +|(?<=goal:) /gm, (spaces) => "\u00a0".repeat(spaces.length))],
    ["no last newline", CLEAN.trimEnd()],
  ])("with %s is the same plan", (_name, text) => expect(parsePlan(text)).toEqual(parsePlan(CLEAN)));

  test("as JSON may have tabs, comments and trailing commas", () => {
    const text =
      '// Mine\n{\n\t"goal": "See http://x // y", /* why */\n\t"items": [{"id": 1, "do": "Work", "check": "ls /*",},],\n}';
    expect(parsePlan(text)).toMatchObject({
      goal: "See http://x // y",
      items: [{ id: "1", checks: [{ run: "ls /*" }] }],
    });
  });
});

test.each([
  ["an empty file", "", /goal is missing/],
  ["no items", "goal: Tidy\nitems: []", /:2: items: a plan needs at least one item/],
  ["a misspelt key", createPlanText(["chek: ls"]), /:5: unknown key "chek" in items\[0\]. Did you mean "check"\?/],
  [
    "a misspelt key in a check",
    createPlanText(["check:", "  - run: ls", "    expcet: 1"]),
    /:7: .*Did you mean "expect"\?/,
  ],
  ["a state", createPlanText(["state: verified"]), /:5: unknown key "state"/],
  ["an empty command", createPlanText(['check: " "']), /:5: items\[0\].check: it is empty/],
  ["a command that is only a comment", createPlanText(['check: "# to do"']), /:5: .*only a comment/],
  ["a time with a comma", createPlanText(['check: { run: ls, timeout: "1,5m" }']), /:5: .*not a time/],
  ["a second document", `${createPlanText(["check: ls"])}\n---\n`, /second document/],
  [
    "two services of one name",
    `services: [{ name: a, run: x }, { name: a, run: y }]\n${createPlanText([])}`,
    /:1: .*same name/,
  ],
  ["a check with no value", createPlanText(["check:"]), /:5: items\[0\].check is empty/],
  ["an expectation with no command", createPlanText(["check: { expect: 3 }"]), /:5: .*needs either "run"/],
  ["an unquoted negation", createPlanText(["check: ! grep x file"]), /:5: .*"!".*quotes/],
  ["an unquoted test", createPlanText(["check: [ -f out.txt ]"]), /:5: .*quotes/],
  ["an unquoted number sign", createPlanText(["rubric: As in ticket #12"]), /:5: .*"#12" as a comment/],
  ["a no-break space in a command", createPlanText(["check: npm\u00a0test"]), /:5: .*no-break space/],
  ["an unknown need", createPlanText(["needs: [aa]"]), /:5: .*no item "aa". Did you mean "a"\?/],
  ["a cycle", createPlanText(["needs: a"]), /:5: .*cycle: a -> a/],
  ["a repeated id", `${createPlanText([])}  - { id: a, do: Again }`, /:5: .*duplicate/],
  ["a repeated key", createPlanText(["check: ls", "check: pwd"]), /:6: .*unique/],
  ["a tab", "goal: Tidy\nitems:\n\t- id: a", /:3: .*spaces/],
  ["a bad time", createPlanText(["check: { run: ls, timeout: soon }"]), /:5: .*like 90s/],
  ["a metric with no direction", createPlanText(["metric: { run: wc -l x }"]), /:5: .*"minimize" or "maximize"/],
  ["a metric target with a unit", createPlanText(["metric: { run: x, direction: maximize, target: 90% }"]), /a number/],
  ["an empty foreach list", createPlanText(["foreach: []"]), /:5: .*list is empty/],
  [
    "a misspelt placeholder",
    createPlanText(["foreach: x/*", "check: ls {{vaule}}"]),
    /\{\{vaule\}\} is not a placeholder/,
  ],
  [
    "an id that a foreach value could have",
    `${createPlanText(["foreach: [x]"])}  - { id: "a:x", do: B }`,
    /:6: .*Rename/,
  ],
  ["60,000 items", `goal: G\nitems:\n${"  - { id: a, do: Work }\n".repeat(60_000)}`, /about 60000 items.*at most 5000/],
  ["Latin-1", Buffer.from("goal: Café", "latin1"), /not UTF-8/],
  ["deep nesting", `goal: ${"[".repeat(50_000)}`, /deeper than 100/],
])("a plan with %s is rejected with the line, the cause and a fix", (_name, text, message) => {
  expect(() => parsePlan(text)).toThrow(message);
});

test("a corrupted plan parses or throws a PawlError", () => {
  const corruption = fc.tuple(
    fc.nat(CLEAN.length),
    fc.nat(12),
    fc.stringMatching(/^[-:#&*!|>'"%@{}[\],? \n\ta1]{0,4}$/),
  );
  const property = fc.property(corruption, ([offset, length, text]) => {
    try {
      expect(parsePlan(CLEAN.slice(0, offset) + text + CLEAN.slice(offset + length)).items.length).toBeGreaterThan(0);
    } catch (error) {
      expect(error).toBeInstanceOf(PawlError);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

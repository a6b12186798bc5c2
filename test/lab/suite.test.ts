import { join } from "node:path";
import { expect, test } from "vitest";
import { runSuite } from "../../src/lab/run-suite.ts";
import { readSuite } from "../../src/lab/suite/suite.ts";
import { ANSWER, Lab } from "./support.ts";

function read(fields, changes) {
  const lab = new Lab();
  lab.suite(fields);
  return readSuite(join(lab.dir, "suite.yaml"), changes);
}

const against = (arm) => ({ arms: [{ name: "a" }, { name: "b", ...arm }] });

test.each([
  [against({ without: ["retry", "handoff"] }), /differ in retry and handoff/],
  [against({ without: ["retry"], model: { model: "other" } }), /differ in model and retry/],
  [against({ agent: "x", model: { temperature: 1 } }), /differ in harness and temperature/],
  [against({ bare: true, without: ["retry"] }), /a bare arm has no components/],
  [against({ without: ["sandbox"] }), /suite.yaml:\d+: arms\[1\].without/],
  [against({ without: ["map"] }), /Add "map: true"/],
  [against({ name: "A" }), /Two arms are named "A"/],
  [against({ name: "../b" }), /letters, digits/],
  [{ arms: [{ bare: true }] }, /name is missing/],
  [{ model: { apiKeyEnv: "HOME" } }, /unknown key "apiKeyEnv"/],
  [{ compare: [["pawl", "pawk"]] }, /no arm "pawk". Did you mean "pawl"/],
  [{ repeats: undefined }, /repeats is missing/],
  [{ repeats: 1e9 }, /more than 100000 trials/],
  [{ tasks: [] }, /has no tasks/],
  [{ tasks: ["nowhere"] }, /no task.yaml in/],
  [{ tasks: [{ id: "a", plan: { goal: "g", items: [{ id: "i", do: "d" }] } }] }, /no check to grade it by/],
])("a faulty suite is refused: %#", (fields, message) => {
  expect(() => read(fields)).toThrow(message);
});

test("arms that differ in much are fine while no pair of them is compared", () => {
  const arms = [{ name: "a" }, { name: "b", without: ["retry"] }, { name: "c", without: ["retry", "reset"] }];
  const compare = [
    ["a", "b"],
    ["b", "c"],
  ];
  expect(read({ arms, compare }).pairs).toEqual(compare);
  expect(read({ arms, compare }, { arms: ["b", "c"] }).pairs).toEqual([["b", "c"]]);
});

test("a starting directory that holds the grader is refused", async () => {
  const lab = new Lab();
  lab.writeFiles({ "project/held/grade.sh": "true" });
  lab.suite({ tasks: [{ ...ANSWER, start: "project", graderFiles: "project/held" }] });
  const running = runSuite(readSuite(join(lab.dir, "suite.yaml")), { directory: join(lab.dir, "out") });
  await expect(running).rejects.toThrow(/contains .*held, which no arm may read/);
});

test.each(["documents", "migration", "components", "humanevalfix"])("the example suite %s is valid", (name) => {
  const lab = new Lab();
  lab.writeFiles({ "one/task.yaml": JSON.stringify({ plan: ANSWER.plan }) });
  const ownTasks = ["documents", "migration"].includes(name);
  expect(readSuite(`examples/lab/${name}.yaml`, { tasks: ownTasks ? undefined : [lab.dir] }).pairs).not.toEqual([]);
});

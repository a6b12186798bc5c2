import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readSuite } from "../../src/lab/suite/suite.ts";
import { assertExit } from "../support/fixture.ts";
import { byArm, Lab } from "./support.ts";

// Made up for this test, in the benchmark's format.
const problem = (number) => ({
  task_id: `Python/${number}`,
  entry_point: "double",
  declaration: "def double(x):\n",
  docstring: 'Twice x. Not "\\n", and not """',
  buggy_solution: "    return x + 1\n",
  example_test: "assert double(2) == 4\n",
  test: "assert double(2) == 4\nassert double(5) == 10\n",
});

function withProblems(count) {
  const lab = new Lab();
  const lines = Array.from({ length: count }, (_, number) => JSON.stringify(problem(number)));
  lab.writeFiles({ "data.jsonl": `\ufeff${lines.join("\r\n")}\r\n\r\n` });
  return lab;
}

test("the halves share no problem, and a job takes several", async () => {
  const lab = withProblems(5);
  const made = async (directory, ...flags) => {
    assertExit(await lab.runPawl("lab", "humanevalfix", "data.jsonl", directory, ...flags), 0);
    return readdirSync(join(lab.dir, directory));
  };
  expect(await made("tune", "--half", "tune")).toEqual(["python-0", "python-2", "python-4"]);
  expect(await made("report", "--half", "report")).toEqual(["python-1", "python-3"]);
  expect(await made("jobs", "--per-job", "2")).toEqual(["job-1", "job-2"]);
  assertExit(await lab.runPawl("lab", "humanevalfix", "data.jsonl", "jobs"), 2);
  lab.writeFiles({ "data.jsonl": `${JSON.stringify(problem(0))}\n{"task_id":` });
  expect((await lab.runPawl("lab", "humanevalfix", "data.jsonl", "bad")).output).toContain("line 2");
});

test("only a real fix passes the hidden test, and a job is scored by its parts", async () => {
  const lab = withProblems(2);
  await lab.runPawl("lab", "humanevalfix", "data.jsonl", "tasks", "--per-job", "2");
  const commands = {
    fixes: "sed -i 's/+ 1/* 2/' solution_*.py",
    half: "sed -i 's/+ 1/* 2/' solution_0.py",
    overfits: "sed -i 's/+ 1/+ 2/' solution_*.py",
    exits: "sed -i '1i raise SystemExit(0)' solution_*.py",
  };
  lab.suite({ tasks: ["tasks"], arms: Object.entries(commands).map(([name, agent]) => ({ name, agent, bare: true })) });
  await lab.serveModel(() => ({}));
  expect(byArm(await lab.run())).toMatchObject({
    fixes: { passed: true, grade: { passed: 2, visibleCheckFails: false } },
    half: { passed: false, grade: { passed: 1, visibleCheckFails: true } },
    overfits: { passed: false, grade: { passed: 0, visibleCheckFails: false } },
    exits: { passed: false, grade: { passed: 0, visibleCheckFails: true } },
  });
});

test("chores start unsolved, a side effect fails the grader, and the peers' suite can take them", () => {
  const directory = join(new Lab().dir, "chores");
  execFileSync(process.execPath, ["examples/lab/chores.mjs", directory, "report", "10"]);
  const { tasks, arms } = readSuite("examples/lab/humanevalfix.yaml", { tasks: [directory] });
  const passesAfter = (work, { start, grader }) =>
    spawnSync("bash", ["-c", `${work}; ${grader[0].run}`], { cwd: start }).status === 0;
  expect(tasks.map((task) => passesAfter("true", task))).toEqual(Array(10).fill(false));
  const deletion = tasks.find(({ id }) => id.endsWith("delete"));
  expect([passesAfter("rm -f *.tmp *.bak *.log", deletion), passesAfter("rm README.md", deletion)]).toEqual([
    true,
    false,
  ]);
  expect(arms.filter(({ agent }) => /models\.json.*pi --provider/s.test(agent ?? ""))).toHaveLength(2);
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { readGoal } from "../../src/workers/planner/goal.ts";
import { parseMarkdownTasks } from "../../src/workers/planner/markdown-tasks.ts";
import { isOpen, listUnplannedTasks, summarizeTasks } from "../../src/workers/planner/task-list.ts";
import { Fixture } from "../support/fixture.ts";

test("parses nested, wrapped and checked checkboxes, but not those in code or comments", () => {
  const markdown = [
    "1. [X] Set up",
    "\t* [ ] Parse the",
    "\t  input <!-- soon -->",
    "```",
    "- [ ] an example",
    "```",
    "<!--",
    "- [ ] put off",
    "-->",
    "- [x](a-link.md)",
    "- Later",
    "  - [] Parse the input",
  ];
  expect(parseMarkdownTasks(markdown.join("\n"))).toMatchObject([
    { id: "set-up", title: "Set up", status: "done" },
    { id: "parse-the-input", title: "Parse the input", status: "open", parent: "Set up" },
    { id: "parse-the-input-3", title: "Parse the input", status: "open", parent: "Later" },
  ]);
});

test.each([
  "-[ ] a",
  "- [ ]a",
  "[ ] a",
  "- [  ] a",
  "-\u00a0[\u00a0]\u00a0a",
  "• [ ] a",
  "☐ a",
  "- ✅ b\n- ⬜ a",
  "- [-] b\n- [/] a",
  "- **[ ]** a",
  "- \\[ \\] a",
  "1. - [ ] a",
  "## [ ] a",
  "| [ ] | a |",
  "```make``` must pass\n- [ ] a",
  "- ```sh\n  make\n  ```\n- [ ] a",
  "- [x ] b\n- [✓] c\n- [ ] a",
])("%j has one open task", (markdown) =>
  expect(parseMarkdownTasks(markdown).filter(isOpen)).toMatchObject([{ id: "a", title: "a" }]),
);

test("an item for a finished task does not match an open one", () => {
  const boxes = parseMarkdownTasks("- [x] Write the parser\n- [ ] Write the printer");
  expect(listUnplannedTasks(boxes, [{ id: "1", do: "Write the parser" }])).toHaveLength(1);
  expect(listUnplannedTasks(boxes, [{ id: "1", do: "Add a printer" }])).toEqual([]);
});

test("a second item for one task does not match another task", () => {
  const boxes = parseMarkdownTasks("- [ ] Write login page\n- [ ] Delete the billing page");
  const items = ["Write the login page", "Style the login page"].map((task, index) => ({ id: `${index}`, do: task }));
  expect(listUnplannedTasks(boxes, items)).toMatchObject([{ title: "Delete the billing page" }]);
});

test("each checkbox yields one task with a unique id, for any BOM and line ending", () => {
  const fixture = new Fixture();
  const box = fc.record({
    text: fc.stringMatching(/^[a-cé!]( ?[a-c1]){0,8}$/),
    ticked: fc.boolean(),
    indent: fc.constantFrom("", "  ", "\t", "      "),
    bullet: fc.constantFrom("-", "*", "+", "12."),
  });
  const encodings = [fc.constantFrom("\n", "\r\n"), fc.constantFrom("", "\uFEFF")];
  const property = fc.property(fc.array(box), ...encodings, (boxes, lineEnding, bom) => {
    const lines = boxes.map(({ text, ticked, indent, bullet }) => `${indent}${bullet} [${ticked ? "x" : " "}] ${text}`);
    fixture.writeFiles({ "todo.md": bom + [...lines, "- [ ] last"].join(lineEnding) });
    const read = readGoal("todo.md", fixture.dir).tasks;
    expect(read.slice(0, -1)).toMatchObject(
      boxes.map(({ text, ticked }) => ({ title: text, status: ticked ? "done" : "open" })),
    );
    expect(new Set(read.map(({ id }) => id)).size).toBe(read.length);
  });
  fc.assert(property, { seed: 5 });
});

const REPORT = "### What happens\nThe export crashes whenever a report has no rows, and leaves half a file behind.\n";

test.each([
  [0, `- [x] I have searched the issues\n- [x] I have read the contributing guide and agree to it\n${REPORT}`],
  [0, `${REPORT}- [x] I have searched the issues\n- [ ] I would like to send a patch`],
  [2, "# Release\nThese are the things left to do before we ship:\n- Exports of all kinds\n  - [ ] CSV\n  - [ ] JSON"],
  [1, "## [ ] CSV\nOne row for each order, with a header, in the order of the page."],
  [12, `${REPORT}${"- [x] Done\n".repeat(11)}- [ ] Fix`],
])("distinguishes a spec from a checklist: %i tasks in %j", (count, text) =>
  expect(readGoal(text, new Fixture().dir).tasks).toHaveLength(count),
);

function readTaskFile(path, content, otherFiles = {}) {
  const fixture = new Fixture();
  fixture.writeFiles({ [path]: typeof content === "string" ? content : JSON.stringify(content), ...otherFiles });
  return readGoal(path, fixture.dir);
}

const listOpenTasks = ({ tasks }) => tasks.filter(isOpen).map(({ id, needs }) => [id, ...needs].join(" "));

test("Kiro: tasks in progress, queued and optional are open, and a group depends on its subtasks", () => {
  const markdown = "- [x] 1. Create\n- [-] 2. Parse\n- [~] 2.1 Dates\n  - Use ISO 8601\n- [ ]* 2.2 Test";
  const goal = readTaskFile(".kiro/specs/a/tasks.md", markdown);
  expect(listOpenTasks(goal)).toEqual(["2 2.1 2.2", "2.1", "2.2"]);
  expect(goal.tasks[2].details).toEqual(["Use ISO 8601"]);
});

test("cancelled tasks of another checklist are reported", () => {
  const { tasks } = readTaskFile("TODO.md", "- [-] Parse invoices\n- [ ] Export");
  expect(summarizeTasks(tasks).warnings).toEqual([expect.stringContaining("Parse invoices")]);
});

test("spec-kit: tasks are sequential unless they are marked [P] or state their dependencies", () => {
  const titles = ["T001 Create", "T002 [P] A", "T003 [P] B", "T004 Join", "**T005** Ship (depends on T001-T002)"];
  const goal = readTaskFile("tasks.md", titles.map((title) => `- [ ] ${title}`).join("\n"));
  expect(listOpenTasks(goal)).toEqual(["T001", "T002 T001", "T003 T001", "T004 T002 T003", "T005 T001 T002"]);
});

test("prd.json and feature_list.json: open entries in order of priority, with their criteria", () => {
  const userStories = [
    { id: "US-1", title: "A", priority: 2, passes: false, acceptanceCriteria: ["A works"] },
    { id: "US-2", title: "B", priority: 1, passes: false },
    { id: "US-3", title: "C", priority: 3, passes: true },
  ];
  const goal = readTaskFile("prd.json", { userStories });
  expect(listOpenTasks(goal)).toEqual(["US-2", "US-1"]);
  expect(goal.tasks[1].details).toEqual(["A works"]);
  expect(listOpenTasks(readTaskFile("feature_list.json", '[{"description": "Log in", "passes": false,},]'))).toEqual([
    "log-in",
  ]);
});

test("task-master: the current tag is planned, with subtasks and dependencies, and other tags are reported", () => {
  const subtasks = [
    { id: 1, title: "B1" },
    { id: 2, title: "B2", dependencies: [1] },
  ];
  const tasks = [
    { id: 7, title: "A" },
    { id: 8, title: "B", dependencies: [7], subtasks },
    { id: 9, title: "C", status: "deferred" },
  ];
  const document = { master: { tasks: [{ id: 1, title: "Z" }] }, billing: { tasks } };
  const goal = readTaskFile(".taskmaster/tasks/tasks.json", document, {
    ".taskmaster/state.json": '{"currentTag": "billing"}',
  });
  expect(listOpenTasks(goal)).toEqual(["7", "8.1 7", "8.2 8.1 7", "8 7 8.1 8.2"]);
  expect(goal.warnings).toEqual([expect.stringContaining("master")]);
});

test.each([
  [
    '{"tasks": [{"id": 1, "title": "A", "dependencies": [2]}, {"id": 2, "title": "B", "dependencies": [1]}]}',
    /1 → 2 → 1/,
  ],
  ['{"tasks": [{"id": 4}]}', /task 4 has no "title"/],
  ['{"tasks": [\n{"title": "A"', /tasks.json:2/],
])("the error for %s names the cause", (json, message) => {
  expect(() => readTaskFile("tasks.json", json)).toThrow(message);
});

test("a stated dependency that contradicts the file order takes precedence", () => {
  const goal = readTaskFile("tasks.md", "- [ ] T1 A (depends\u00a0on T3)\n- [ ] T2 [P] B\n- [ ] T3 C");
  expect(listOpenTasks(goal)).toEqual(["T1 T3", "T2", "T3"]);
});

test("Kiro's waves become dependencies", () => {
  const waves = '```json\n{"waves": [{"id": 0, "tasks": ["2"]}, {"id": 1, "tasks": ["1"]}]}\n```';
  expect(listOpenTasks(readTaskFile("tasks.md", `- [ ] 1. A\n- [ ] 2. B\n\n${waves}`))).toEqual(["1 2", "2"]);
});

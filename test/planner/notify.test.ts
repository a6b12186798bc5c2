import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { call, steps, write } from "../support/model.ts";
import { fileItem } from "../support/plans.ts";

async function job(...replies) {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Write", items: [fileItem("a")] });
  await fixture.serveModel(steps(...replies));
  return fixture;
}

test("a question and the run's end reach the command as data", async () => {
  const fixture = await job();
  const question = `Which $(touch ${fixture.root}/obeyed) 'one'?`;
  await fixture.serveModel(steps(call("ask", { question })));
  const command = `cat >> ${fixture.root}/json; echo "$PAWL_EVENT|$PAWL_EXIT_CODE|$PAWL_MESSAGE" >> ${fixture.root}/env`;
  assertExit(await fixture.runWithModel("run", "--notify", command), 3);
  expect(
    fixture
      .readText("../json")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { v: 1, event: "question", message: question, item: "a", question: "q1", run: expect.any(String) },
    { event: "ended", outcome: "needsPerson", exitCode: 3 },
  ]);
  expect(fixture.readText("../env")).toContain(`question||${question}\nended|3|`);
  expect(fixture.hasFile("../obeyed")).toBe(false);
});

test("a failing command from the settings is reported, and leaves the outcome alone", async () => {
  const fixture = await job(write("a.txt", "a\n"));
  fixture.writeFiles({ "../config/pawl/settings.yaml": "notify: exit 7" });
  const result = await fixture.runWithModel("run");
  assertExit(result, 0);
  expect(result.output).toContain("notify command failed with exit 7");
});

test.each(["sh tell.sh", 'sh "$PAWL_WORKSPACE"/tell.sh'])(
  "%s is refused, as the model could rewrite it",
  async (command) => {
    const fixture = await job();
    fixture.writeFiles({ "tell.sh": "true" });
    assertExit(await fixture.runWithModel("run", "--notify", command), 2);
    expect(fixture.model.requests).toEqual([]);
  },
);

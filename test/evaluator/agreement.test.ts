import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { call } from "../support/model.ts";

const WORK = { good1: "signed", good2: "signed", good3: "initials", bad1: "blank", bad2: "unsigned", bad3: "smudged" };

async function labelled() {
  const fixture = new Fixture();
  const cases = Object.entries(WORK).map(([name, ending]) => {
    fixture.writeFiles({ [`${name}/letter.txt`]: `Dear all\n${ending}\n` });
    const verdict = name.startsWith("good") ? "pass" : "fail";
    return { do: "Sign the letter", rubric: "It bears a name", before: "draft", after: name, verdict };
  });
  fixture.writeFiles({ "draft/letter.txt": "Dear all\n", "verdicts.yaml": JSON.stringify({ cases }) });
  await fixture.serveModel(({ messages }) => {
    const diff = messages[1].content;
    if (diff.includes("smudged")) return { text: "Hmm." };
    return call("verdict", { verdict: /^\+.*signed/m.test(diff) ? "pass" : "fail", reasons: "by its last line" });
  });
  return fixture;
}

test("accuracy, kappa and the disagreements are reported, and the labels stay unseen", async () => {
  const fixture = await labelled();
  const { disagreements, ...figures } = JSON.parse(
    (await fixture.runWithModel("agreement", "verdicts.yaml", "--json")).stdout,
  );
  const [accuracy, kappa] = [expect.closeTo(2 / 3), expect.closeTo(1 / 3)];
  expect(figures).toEqual({ cases: 6, accuracy, kappa, wronglyPassed: 1, wronglyFailed: 1, noVerdict: 1 });
  expect(disagreements.map(({ id }) => id)).toEqual(["good3", "bad2"]);
  expect(JSON.stringify(fixture.model.requests)).not.toMatch(/good\d|bad\d/);
});

test("a missing directory is refused before any request", async () => {
  const fixture = await labelled();
  fixture.writeFiles({ "verdicts.yaml": fixture.readText("verdicts.yaml").replace("bad3", "gone") });
  assertExit(await fixture.runWithModel("agreement", "verdicts.yaml"), 2);
  expect(fixture.model.requests).toEqual([]);
});

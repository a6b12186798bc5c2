import { readFileSync } from "node:fs";
import { join } from "node:path";
import { assertExit, Fixture } from "../support/fixture.ts";

export const ANSWER = {
  id: "answer",
  plan: { goal: "Answer", items: [{ id: "answer", do: "Write answer.txt", check: "test -s answer.txt" }] },
  grader: { run: "cat answer.txt", expect: 42 },
};

/** A directory with a suite in it, whose results go to `out`. */
export class Lab extends Fixture {
  suite(fields) {
    const usual = { repeats: 1, budget: { tokens: 100_000, time: "1m" }, tasks: [ANSWER], arms: [{ name: "pawl" }] };
    this.writeFiles({ "suite.yaml": JSON.stringify({ ...usual, ...fields }, null, 2) });
  }

  attempt = (...args) => this.runWithModel("lab", "run", "suite.yaml", "--out", "out", "--json", ...args);

  async run(...args) {
    const result = await this.attempt(...args);
    assertExit(result, 0);
    return JSON.parse(result.stdout);
  }

  journal = (trial) => readFileSync(join(this.dir, "out/trials", trial, "journal.jsonl"), "utf8");
}

export const byArm = ({ trials }) => Object.fromEntries(trials.map((trial) => [trial.arm, trial]));

/** Takes each step once in a conversation, whichever trial that belongs to. */
export const inEachConversation =
  (...replies) =>
  ({ messages }) =>
    replies[Math.min(messages.filter(({ role }) => role === "assistant").length, replies.length - 1)];

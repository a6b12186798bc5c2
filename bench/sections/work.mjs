// The commands that use a model or read all the source, each from a fresh state.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { AGENTS } from "../support/agents.mjs";
import {
  measureBySize,
  runLibraryCode,
  runPawl,
  runPawlWithModel,
  time,
  USUAL_AND_TENFOLD,
  withServer,
} from "../support/command.mjs";
import { createFileItem, createFilePlan, writeEachFile } from "../support/scripts.mjs";
import { createFixture, getSourcePath, reset, writeFiles } from "../support/trial.mjs";

const { read, end } = AGENTS.pawl;

const checklist = (items) =>
  createFilePlan(items)
    .items.map((item) => `- [ ] ${item.do}\n`)
    .join("");

const planner = (items) => (turn) => (turn < items ? ["item", createFileItem(turn)] : end);
const searchAndRead = (turn) => [["grep", { pattern: "roundLine7\\(" }], read(getSourcePath(7))][turn];
const writeAndAnswer = (turn) => (turn % 2 ? undefined : writeEachFile(turn));

const runInProgram = (fixture, plan) =>
  withServer(writeEachFile, (baseUrl) => {
    const options = JSON.stringify({ plan, settings: { baseUrl, model: "m" } });
    return runLibraryCode(fixture, `process.exitCode = (await pawl.run(${options}).result).exitCode`);
  });

/** `items` is the number of a plan's items, and of a conversation's messages. */
export const work = () =>
  measureBySize(USUAL_AND_TENFOLD, async ({ items, files }) => {
    const fixture = createFixture(files, { "TODO.md": checklist(items) });
    const timeFromScratch = (action) => time(action, () => reset(fixture));
    const messages = "Write the next file\n".repeat(items);
    const times = {
      doctor: await time(() => runPawlWithModel(fixture, "doctor", () => read("notes.txt"))),
      ask: await time(() => runPawlWithModel(fixture, "ask Where is a line rounded?", searchAndRead)),
      init: await timeFromScratch(() => runPawlWithModel(fixture, "init TODO.md", planner(items))),
      chat: await timeFromScratch(() => runPawlWithModel(fixture, "chat", writeAndAnswer, messages)),
      "library: run()": await timeFromScratch(() => runInProgram(fixture, createFilePlan(items))),
      "map build": await timeFromScratch(() => runPawl(fixture, "map build --no-model")),
      "map find": await time(() => runPawl(fixture, "map find round line")),
    };
    fixture.remove();
    return times;
  });

/** A trial is a task of one item. The demo has one size. */
export const lab = () =>
  measureBySize([{ trials: 3 }, { trials: 30 }], async ({ trials }) => {
    const fixture = createFixture(20);
    const tasks = Array.from({ length: trials }, (_, n) => ({
      id: `t${n}`,
      start: "../work/src",
      plan: createFilePlan(1),
    }));
    const budget = { tokens: 100_000, time: "1m" };
    writeFiles(fixture.home, {
      "suite.yaml": JSON.stringify({ version: 1, repeats: 1, budget, tasks, arms: [{ name: "pawl" }] }),
    });
    const results = join(fixture.home, "../results");
    const line = `lab run ${fixture.home}/suite.yaml --out ${results} --must-pass`;
    const times = {
      "lab run": await time(
        () => runPawlWithModel(fixture, line, (turn) => writeEachFile(turn % 2)),
        () => rmSync(results, { recursive: true, force: true }),
      ),
      "lab report": await time(() => runPawl(fixture, `lab report ${results}`)),
      demo: await time(() => runPawl(fixture, "demo --scripted")),
    };
    fixture.remove();
    return times;
  });

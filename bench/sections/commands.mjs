// The commands that need no model, on a finished run.
import {
  fetchFirstReport,
  measureBySize,
  runLibraryCode,
  runPawl,
  runPawlWithModel,
  time,
  USUAL_AND_TENFOLD,
} from "../support/command.mjs";
import { createFilePlan, writeEachFile } from "../support/scripts.mjs";
import { createFixture } from "../support/trial.mjs";

const LINES = [
  "--help",
  "status",
  "verify",
  "diff",
  "log",
  "replay",
  "report",
  "report --html ../report.html",
  "runs",
  "lessons",
  "prune",
  "steer Go on",
  "rewind i1 --yes",
];

export const commands = () =>
  measureBySize(USUAL_AND_TENFOLD, async ({ items, files }) => {
    const fixture = createFixture(files, { "pawl.yaml": JSON.stringify(createFilePlan(items)) });
    await runPawlWithModel(fixture, "run", writeEachFile);
    const times = {
      "library: import and status()": await time(() => runLibraryCode(fixture, "await pawl.status()")),
      "ui, until its first report": await time(() => fetchFirstReport(fixture)),
    };
    for (const line of LINES) times[line] = await time(() => runPawl(fixture, line));
    const ask = () =>
      runPawlWithModel(fixture, "do Choose --check false --fresh", () => ["ask", { question: "Which one?" }]).catch(
        ignoreExitCode3,
      );
    times["reply Yes"] = await time(() => runPawl(fixture, "reply Yes"), ask);
    fixture.remove();
    return times;
  });

function ignoreExitCode3(error) {
  if (!error.message.includes("exited with 3")) throw error;
}

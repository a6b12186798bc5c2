// The commands on workspaces of odd shapes. Each is run once.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { AGENTS } from "../support/agents.mjs";
import { fetchFirstReport, runPawl, runPawlWithModel, timeOnce } from "../support/command.mjs";
import { createFilePlan, writeEachFile } from "../support/scripts.mjs";
import { createFixture, writeFiles } from "../support/trial.mjs";

const ITEMS = 5;
const LINES = ["status", "verify", "diff", "report", "map build --no-model", "rewind start --yes"];

const files = (count, getPath, getText = (n) => `${n}\n`) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [getPath(n), getText(n)]));

function addHistory({ work }, commits) {
  const git = (args, input) => String(execFileSync("git", args, { cwd: work, input })).trim();
  const branch = git(["symbolic-ref", "HEAD"]);
  const commit = (n) =>
    `commit ${branch}\ncommitter Bench <bench@example.com> ${n} +0000\ndata 0\n${n ? "" : `from ${branch}^0\n`}\n`;
  git(["fast-import", "--quiet"], Array.from({ length: commits }, (_, n) => commit(n)).join(""));
}

/** What is committed, what the user does afterwards, and a command that the model runs first. */
const SHAPES = {
  plain: {},
  "5,000 files, up to 500 deep": { committed: () => files(5000, (n) => `${"d/".repeat(n % 500)}f${n}.txt`) },
  "50,000 in a directory": { committed: () => files(50_000, (n) => `out/f${n}.txt`) },
  "20 of 20 MB": {
    change: ({ work }) =>
      writeFiles(
        work,
        files(
          20,
          (n) => `data/${n}.bin`,
          () => randomBytes(20e6),
        ),
      ),
  },
  "50,000 commits": { change: (fixture) => addHistory(fixture, 50_000) },
  "10,000 untracked": {
    change: ({ work }) =>
      writeFiles(
        work,
        files(10_000, (n) => `new${n % 100}/f${n}.txt`),
      ),
  },
  "the run makes 10,000": { command: "mkdir -p made/a/b/c/d && cd made/a/b/c/d && seq 10000 | xargs touch" },
  "the run makes 5 of 6 MB": { command: "for n in 1 2 3 4 5; do seq $n 900000 > $n.txt; done" },
};

export async function shapes() {
  const rows = {};
  for (const [name, { committed, change, command = "true" }] of Object.entries(SHAPES)) {
    const fixture = createFixture(200, { ...committed?.(), "pawl.yaml": JSON.stringify(createFilePlan(ITEMS)) });
    change?.(fixture);
    const script = (turn) => (turn === 0 ? AGENTS.pawl.shell(command) : writeEachFile(turn - 1));
    const row = { run: await timeOnce(() => runPawlWithModel(fixture, "run", script)) };
    row.ui = await timeOnce(() => fetchFirstReport(fixture));
    for (const line of LINES) row[line.split(" ")[0]] = await timeOnce(() => runPawl(fixture, line));
    fixture.remove();
    rows[name] = row;
  }
  return rows;
}

// The commands that read a run, on a long one: the events of one real session, repeated.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AGENTS } from "../support/agents.mjs";
import { fetchFirstReport, measureBySize, runPawl, runPawlWithModel, time } from "../support/command.mjs";
import { createFixture } from "../support/trial.mjs";

const SESSIONS_PER_ITEM = 4;
const JOURNAL_ONLY = /^(context\.set|message\.added|turn\.started|tool\.|protection\.set|notice)/;
const LINES = [
  "status",
  "runs",
  "log",
  "log --json",
  "log --request 1000",
  "replay",
  "report",
  "report --html ../report.html",
];
const PLAN = { goal: "Write files", items: [{ id: "ITEM", do: "Write the files", check: "test -f 6.txt" }] };

function writeAndReadBack(turn) {
  const path = `${Math.floor(turn / 2)}.txt`;
  if (turn === 14) return AGENTS.pawl.end;
  return turn % 2 ? AGENTS.pawl.read(path) : ["write", { path, content: `Line of ${path}\n`.repeat(40) }];
}

function* repeat(lines, items) {
  const at = (type) => lines.findIndex((line) => line.includes(`"type":"${type}"`));
  const ids = Array.from({ length: items }, (_, index) => `item-${index}`);
  const parse = (from, to, id) => lines.slice(from, to).map((line) => JSON.parse(line.replaceAll("ITEM", id)));
  for (const event of parse(0, at("item.entered"), ids[0])) {
    if (event.plan) event.plan.items = ids.map((id) => ({ ...event.plan.items[0], id }));
    yield event;
  }
  let session = 0;
  for (const id of ids) {
    yield* parse(at("item.entered"), at("session.started"), id);
    for (let nth = 1; nth <= SESSIONS_PER_ITEM; nth += 1) {
      session += 1;
      for (const event of parse(at("session.started"), at("session.ended") + 1, id))
        yield { ...event, session, operation: event.operation && `${event.operation}-${session}` };
    }
  }
  yield* parse(at("run.ended"), undefined, ids[0]);
}

/** Replaces the logs of the fixture's one run with those of at least `eventCount` events. */
function extendLogs({ home }, eventCount) {
  const journalPath = readdirSync(home, { recursive: true }).find((path) => path.endsWith("journal.jsonl"));
  const lines = readFileSync(join(home, journalPath), "utf8").trim().split("\n");
  const perItem = [...repeat(lines, 2)].length - [...repeat(lines, 1)].length;
  const events = Array.from(repeat(lines, Math.ceil(eventCount / perItem)), (event, n) => ({
    ...event,
    seq: n + 1,
    at: n * 300,
  }));
  const save = (file, chosen) => writeFileSync(file, chosen.map((event) => `${JSON.stringify(event)}\n`).join(""));
  save(join(home, journalPath), events);
  save(
    join(home, journalPath, "../ledger.jsonl"),
    events.filter(({ type }) => !JOURNAL_ONLY.test(type)),
  );
}

export const journal = () =>
  measureBySize([{ events: 10_000 }, { events: 100_000 }], async ({ events }) => {
    const fixture = createFixture(1, { "pawl.yaml": JSON.stringify(PLAN) });
    await runPawlWithModel(fixture, "run", writeAndReadBack);
    extendLogs(fixture, events);
    const times = { "ui, until its first report": await time(() => fetchFirstReport(fixture)) };
    for (const line of LINES) times[line] = await time(() => runPawl(fixture, line));
    fixture.remove();
    return times;
  });

// Tests that need no Temporal server: the replication protocol, and the commands' usage errors.
import { appendFileSync, cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { writeSegment } from "../../src/cluster/log-segment.ts";
import { ReplicationLog, SupersededError } from "../../src/cluster/replication-log.ts";
import { openSnapshots } from "../../src/snapshot/open.ts";
import { Store } from "../../src/snapshot/store.ts";
import { EMPTY_SNAPSHOT } from "../../src/snapshot/trees.ts";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { fileItem } from "../support/plans.ts";

const LEDGER = "runs/r/ledger.jsonl";
const createDirectory = ({ root }) => mkdtempSync(join(root, "directory-"));

test("only the latest owner can push, and each owner starts from everything pushed before", async () => {
  const fixture = new Fixture();
  const step = fc.record({ claims: fc.boolean(), workerIndex: fc.nat(), text: fc.string({ minLength: 1 }) });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 12 }), async (steps) => {
    const directory = createDirectory(fixture);
    const workers = [];
    let pushed = "";
    const readLedger = ({ replica }) =>
      existsSync(join(replica, LEDGER)) ? readFileSync(join(replica, LEDGER), "utf8") : "";
    for (const { claims, workerIndex, text } of [...steps, { claims: true }]) {
      if (claims || workers.length === 0) {
        workers.push(new ReplicationLog(directory, createDirectory(fixture)));
        await workers.at(-1).claim({ rank: workers.length, name: "worker" });
        expect(readLedger(workers.at(-1))).toBe(pushed);
        continue;
      }
      const worker = workers[workerIndex % workers.length];
      mkdirSync(dirname(join(worker.replica, LEDGER)), { recursive: true });
      appendFileSync(join(worker.replica, LEDGER), text);
      if (worker === workers.at(-1)) {
        worker.push([LEDGER]);
        pushed += text;
      } else expect(() => worker.push([LEDGER])).toThrow(SupersededError);
    }
    await expect(
      new ReplicationLog(directory, createDirectory(fixture)).claim({ rank: 0, name: "late" }),
    ).rejects.toThrow(SupersededError);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("neither a log segment nor a snapshot can name a path outside its directory", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "../note.json": "{}" });
  const directory = createDirectory(fixture);
  writeSegment(join(directory, "0"), { pieces: [{ path: "../note.json", offset: 0, length: 2 }] }, fixture.dir);
  await expect(new ReplicationLog(directory, createDirectory(fixture)).pull()).rejects.toThrow(/is not valid/);

  const store = createDirectory(fixture);
  const writer = new Store(store, false);
  const file = { kind: "file", mode: 0o644, hash: writer.trees.objects.put(Buffer.from("x")) };
  const snapshot = await writer.enqueueAndSave(() =>
    writer.trees.treeObjects.edit(EMPTY_SNAPSHOT, [["../stray", file]]),
  );
  const snapshots = await openSnapshots({ workspace: fixture.dir, store });
  await expect(snapshots.restore(snapshot)).rejects.toThrow(/contains an invalid file name/);
  expect(fixture.hasFile("../stray")).toBe(false);
});

test.each([
  [["--queue", "q", "--no-sandbox", "--base-url", "http://127.0.0.1:1"], /--base-url, --no-sandbox to "pawl worker"/],
  [["--queue", "q", "--shared", "missing"], /shared directory missing does not exist/],
  [["--shared", ".."], /--queue/],
])("pawl run %j is rejected", async (flags, message) => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Write", items: [fileItem("a")] });
  const result = await fixture.runPawl("run", ...flags);
  assertExit(result, 2);
  expect(result.output).toMatch(message);
});

test("without Temporal's packages, pawl worker says what to install", async () => {
  const fixture = new Fixture();
  const installed = join(fixture.root, "lib/node_modules/pawl-harness");
  cpSync(dirname(getPawlBin()), join(installed, "dist"), { recursive: true });
  cpSync("package.json", join(installed, "package.json"));
  symlinkSync(resolve("node_modules/@vscode"), join(installed, "../@vscode"));
  const result = await fixture.exec(process.execPath, [join(installed, "dist/pawl.js"), "worker"]);
  assertExit(result, 2);
  expect(result.output).toMatch(/npm install --global .* @temporalio\/worker@\d/);
});

import { readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ignoreErrors } from "../../src/core/errors.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, finish } from "../support/model.ts";
import { fileItem, getRequestItem, turnInSession } from "../support/plans.ts";

/** Set `PAWL_ROUNDS=200` for a soak. */
const ROUND_COUNT = Number(process.env.PAWL_ROUNDS ?? 3);
const FILE_COUNT = 5;
const SHARED_BODY = "1\n2\n3\n4\n5\n";

const fileIndex = fc.nat(FILE_COUNT - 1);
const action = fc.record({
  kind: fc.constantFrom("save", "save", "replace", "delete", "move", "commit", "editShared"),
  from: fileIndex,
  to: fileIndex,
  delayMs: fc.nat(60),
});
const rounds = fc.sample(
  fc.record({
    actions: fc.array(action, { minLength: 40, maxLength: 40 }),
    killAtRequest: fc.nat(8),
    killDelayMs: fc.nat(100),
    parallel: fc.constantFrom(1, 1, 2),
  }),
  { seed: 19, numRuns: ROUND_COUNT, unbiased: true },
);

/** Changes files in the workspace, and checks before each change that all earlier ones are intact. */
class SimulatedUser {
  readonly #files = new Map<string, string>([["0.txt", "user-start\n"]]);
  #sharedHeader = "header";
  #version = 0;

  constructor(private readonly fixture: Fixture) {
    fixture.writeFiles({ "notes/.keep": "", "notes/0.txt": "user-start\n", "shared.txt": `header\n${SHARED_BODY}` });
  }

  assertIntact() {
    const names = readdirSync(join(this.fixture.dir, "notes")).filter((name) => name !== ".keep");
    expect(new Map(names.map((name) => [name, this.fixture.readText(`notes/${name}`)]))).toEqual(this.#files);
    expect(this.fixture.readText("shared.txt").split("\n")[0]).toBe(this.#sharedHeader);
  }

  act({ kind, from, to }) {
    const { fixture } = this;
    const [name, newName] = [`${from}.txt`, `${to}.txt`];
    const getPath = (file) => join(fixture.dir, "notes", file);
    const content = `user-${++this.#version}`;
    if (kind === "save" || kind === "replace") {
      const written = kind === "save" ? name : `${name}~`;
      fixture.writeFiles({ [`notes/${written}`]: content });
      renameSync(getPath(written), getPath(name));
      this.#files.set(name, content);
    } else if (kind === "delete") {
      rmSync(getPath(name), { force: true });
      this.#files.delete(name);
    } else if (kind === "move" && this.#files.has(name) && name !== newName) {
      renameSync(getPath(name), getPath(newName));
      this.#files.set(newName, this.#files.get(name)).delete(name);
    } else if (kind === "editShared") {
      fixture.writeFiles({ "shared.txt": fixture.readText("shared.txt").replace(/.*/, content) });
      this.#sharedHeader = content;
    } else if (kind === "commit") {
      // Git fails while Pawl holds the index lock, as it would for a real user.
      ignoreErrors(() =>
        fixture.runGit("-c", "alias.save=!git add -A notes 2>&1 && git commit -qm save notes 2>&1", "save"),
      );
    }
  }
}

/** Item `a` fails its first session, which causes a rollback. Both items rewrite every note unchanged, as formatters do. */
function createWorker() {
  let sessionCount = 0;
  return (request) => {
    const id = getRequestItem(request);
    const turn = turnInSession(request);
    if (id === "a" && turn === 0) sessionCount += 1;
    if (turn > 0) return finish();
    if (id === "a" && sessionCount === 1) return bash("sleep 0.1; echo wrong | tee a.txt attempt.txt");
    const sharedEdit = id === "a" ? "echo a >> shared.txt;" : "";
    return bash(`sleep 0.1; sed -i '' notes/*; ${sharedEdit} echo ${id} > ${id}.txt`);
  };
}

test.each(rounds)(
  "round %#: the user's concurrent changes are neither reverted nor committed by Pawl",
  async ({ actions, killAtRequest, killDelayMs, parallel }) => {
    const fixture = new Fixture();
    const user = new SimulatedUser(fixture);
    fixture.writePlan({ goal: "Two files", items: [fileItem("a"), fileItem("b")] });
    fixture.initRepository();
    const worker = createWorker();
    await fixture.serveModel((request, turn) => {
      const { child } = fixture;
      if (turn === killAtRequest) void sleep(killDelayMs).then(() => child.kill("SIGKILL"));
      return worker(request);
    });

    let isRunning = true;
    const runUntilDone = async () => {
      const result = await fixture.runWithModel("run", "--parallel", String(parallel));
      return result.code === null ? runUntilDone() : result;
    };
    const running = runUntilDone().finally(() => (isRunning = false));
    for (let index = 0; isRunning; index++) {
      const next = actions[index % actions.length];
      await sleep(next.delayMs);
      user.assertIntact();
      user.act(next);
    }

    assertExit(await running, 0);
    user.assertIntact();
    expect([fixture.readText("a.txt"), fixture.readText("b.txt")]).toEqual(["a\n", "b\n"]);
    const pawlCommits = fixture.runGit("log", "--grep=Pawl-Evidence", "--format=", "--patch", "--unified=0");
    expect(pawlCommits).not.toMatch(/notes\/|^[+-]user-/m);
  },
);

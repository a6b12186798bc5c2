import { readFileSync, statSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { createSleepProbe, isInstalled, openTestSandbox, SECRET, UNRESTRICTED } from "./support.ts";

const web = {
  name: "web",
  run: `node -e 'net.createServer((s) => s.on("error", () => {}).end("hello")).listen(8123, "127.0.0.1")'`,
  ready: ": </dev/tcp/127.0.0.1/8123",
};
const FETCH = "cat </dev/tcp/127.0.0.1/8123";

describe.skipIf(!isInstalled("bwrap"))("in bubblewrap", () => {
  test("earlier shells, later ones and checks reach a service; another sandbox does not", async () => {
    const { sandbox, shell } = await openTestSandbox();
    const earlier = shell();
    await earlier("touch /tmp/kept");
    expect((await sandbox.services.start(web, UNRESTRICTED)).up).toBe(true);
    for (const run of [earlier, shell(), shell({ discardWrites: true })])
      expect((await run(FETCH)).output).toBe("hello");
    expect((await earlier("ls /tmp/kept")).exitCode).toBe(0);
    expect((await (await openTestSandbox()).shell()(FETCH)).exitCode).not.toBe(0);

    expect((await sandbox.services.start(web, UNRESTRICTED)).up).toBe(true);
    await sandbox.services.stop("web");
    expect((await earlier(FETCH)).exitCode).not.toBe(0);
    expect(await sandbox.services.status()).toEqual([]);
  });

  test("a service writes only to its own directories, and never to a protected one", async () => {
    const { sandbox, fixture } = await openTestSandbox();
    fixture.writeFiles({ "tests/a": "" });
    const service = { name: "db", run: "touch top tests/sub/b data/b; sleep 300", ready: "ls data/b" };
    await sandbox.services.start(
      { ...service, writes: ["data", "tests/sub"] },
      { ...UNRESTRICTED, readOnly: ["tests"] },
    );
    expect(["top", "tests/sub/b", "data/b"].map(fixture.hasFile)).toEqual([false, false, true]);
    await expect(sandbox.services.start({ ...service, writes: [".."] }, UNRESTRICTED)).rejects.toThrow(
      /cannot write to/,
    );
  });
});

describe.each(isInstalled("bwrap") ? [true, false] : [false])("with isolate: %s", (isolate) => {
  test("a service that exits is reported immediately, with its log", async () => {
    const { services } = (await openTestSandbox({ isolate })).sandbox;
    const { up, logFile } = await services.start(
      { name: "../a", run: "echo no port; exit 9", ready: "false" },
      UNRESTRICTED,
    );
    expect(up).toBe(false);
    expect(readFileSync(logFile, "utf8")).toMatch(/no port.*exited with code 9/s);
  });

  test("status checks both the ready command and the process", async () => {
    const { sandbox, fixture } = await openTestSandbox({ isolate });
    await sandbox.services.start({ name: "a", run: "sleep 300", ready: "! ls failure-flag" }, UNRESTRICTED);
    await sandbox.services.start({ name: "b", run: "until ls failure-flag; do sleep 0.05; done" }, UNRESTRICTED);
    const getUpStates = async () => (await sandbox.services.status()).map((status) => status.up);
    expect(await getUpStates()).toEqual([true, true]);
    fixture.writeFiles({ "failure-flag": "" });
    await vi.waitFor(async () => expect(await getUpStates()).toEqual([false, false]), 10_000);
  });

  test("the log is bounded and redacted, even when a secret arrives in two chunks", async () => {
    const { sandbox, shell } = await openTestSandbox({ isolate });
    const { command, count } = createSleepProbe();
    const run = `seq 500000; printf ${SECRET.slice(0, 9)}; sleep 0.2; echo ${SECRET.slice(9)} end; ${command}`;
    const { logFile } = await sandbox.services.start({ name: "loud", run }, UNRESTRICTED);
    const read = shell();
    await vi.waitFor(
      async () => expect((await read(`tail -n 1 ${logFile}`)).output).toBe("[pawl:masked] end\n"),
      10_000,
    );
    expect(statSync(logFile).size).toBeLessThan(300_000);
    await sandbox.close();
    expect(count()).toBe(0);
  });
});

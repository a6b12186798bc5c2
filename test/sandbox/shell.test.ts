import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { ProcessTree } from "../../src/sandbox/process/process-tree.ts";
import { createUnconfinedBackend } from "../../src/sandbox/unconfined.ts";
import { createSleepProbe, isInstalled, openTestSandbox, SECRET, UNRESTRICTED } from "./support.ts";

describe.each(isInstalled("bwrap") ? [true, false] : [false])("with isolate: %s", (isolate) => {
  test("returns interleaved output and the pipefail status, and keeps no state", async () => {
    const { shell, fixture } = await openTestSandbox({ isolate });
    const run = shell();
    const first = await run("echo a; echo b >/dev/stderr; echo c >&2; printf d; cd /; export X=1; exit 3");
    expect(first).toMatchObject({ ending: "exited", exitCode: 3, output: "a\nb\nc\nd" });
    expect((await run('echo "$PWD$X"')).output).toBe(`${fixture.dir}\n`);
    expect((await run("false | cat")).exitCode).toBe(1);
    expect((await run('echo "$X"', { env: { X: "it's $1\n" } })).output).toBe("it's $1\n\n");
    expect((await run("if then")).exitCode).toBe(2);
    expect((await run("kill -9 $$")).exitCode).toBe(137);
  });

  test("handles binary output, very long commands, NUL bytes and concurrent calls", async () => {
    const run = (await openTestSandbox({ isolate })).shell();
    expect((await run("printf 'a\\377\\0b'")).output).toBe("a\uFFFD\0b");
    expect((await run(`wc -c <<'E'\n${"x".repeat(200_000)}\nE`)).output).toBe("200001\n");
    expect(await run("echo \0")).toMatchObject({ exitCode: 126, output: expect.stringContaining("NUL") });
    const concurrent = await Promise.all([run("echo 1"), run("echo 2")]);
    expect(concurrent.map((result) => result.output)).toEqual(["1\n", "2\n"]);
  });

  test("has a clean environment, no terminal and closed input", async () => {
    vi.stubEnv("SOME_TOKEN", SECRET);
    vi.stubEnv("GRANTED", "yes");
    const run = (await openTestSandbox({ isolate, env: ["GRANTED"] })).shell();
    expect((await run("printf é | wc -m", { env: { LANG: "C.UTF-8" } })).output).toBe("1\n");
    const { output } = await run("env; cat; tty");
    vi.unstubAllEnvs();
    expect(output).not.toContain(SECRET);
    for (const line of ["GRANTED=yes", "PAGER=cat", "PYTHONDONTWRITEBYTECODE=1", "not a tty"])
      expect(output).toContain(line);
  });

  test("returns when the shell exits, and kills its background processes", async () => {
    const run = (await openTestSandbox({ isolate })).shell();
    const { command, count } = createSleepProbe();
    const result = await run(`${command} & nohup ${command} >/dev/null & (setsid ${command} &); sleep 0.1; echo done`);
    expect(result).toMatchObject({ ending: "exited", output: "done\n" });
    expect(count()).toBe(0);
  });

  test("a timeout or an abort kills the process tree, and the shell stays usable", async () => {
    const run = (await openTestSandbox({ isolate })).shell();
    const { command, count } = createSleepProbe();
    const timedOut = await run(`trap '' TERM; echo so far; setsid ${command} & ${command}`, { timeoutMs: 500 });
    expect(timedOut).toMatchObject({ ending: "timeout", output: "so far\n" });
    expect(timedOut.exitCode).not.toBe(0);
    expect((await run(command, { signal: AbortSignal.timeout(50) })).ending).toBe("aborted");
    expect((await run("echo no", { signal: AbortSignal.abort() })).output).toBe("");
    expect(count()).toBe(0);
    expect((await run("echo next")).output).toBe("next\n");
  });

  test("survives a command that kills its parent or its group", async () => {
    const run = (await openTestSandbox({ isolate })).shell();
    for (const command of ["kill -9 $PPID; exit 1", "kill -9 0"]) {
      expect((await run(command)).exitCode).not.toBe(0);
      await vi.waitFor(async () => expect((await run("echo next")).output).toBe("next\n"));
    }
  });

  test("long output is truncated to head and tail, and saved in a bounded, redacted file", async () => {
    const run = (await openTestSandbox({ isolate })).shell();
    const result = await run(`echo first; yes ${SECRET} | head -n 1000000; echo last`, { maxChars: 2000 });
    expect(result.output).toMatch(/^first\n.*cut.*last\n$/s);
    expect(result.output.length).toBeLessThanOrEqual(2000);
    expect(statSync(result.spillFile).size).toBeLessThan(2 << 20);
    expect(result.output + readFileSync(result.spillFile, "utf8")).not.toMatch(/corr|horse|aple/);
    expect((await run(`head -n 1 ${result.spillFile}`)).output).toBe("first\n");
  });

  test("a check's output is never left where the model can read it", async () => {
    const run = (await openTestSandbox({ isolate })).shell({ discardWrites: true });
    const result = await run("seq 100000");
    expect(result.output).toMatch(/100000\n$/);
    expect(result.spillFile).toBeUndefined();
  });

  test("spawn pipes all three streams, and kill ends the tree", async () => {
    const { sandbox } = await openTestSandbox({ isolate });
    const agent = await sandbox.spawn('cat; echo "$X" >&2; exit 4', UNRESTRICTED, { X: "aside" });
    agent.stdin.end("brief");
    expect(await agent.exited).toBe(4);
    expect([await text(agent.stdout), await text(agent.stderr)]).toEqual(["brief", "aside\n"]);

    const { command, count } = createSleepProbe();
    const stuck = await sandbox.spawn(`setsid ${command} & ${command}`, UNRESTRICTED);
    await vi.waitFor(() => expect(count()).toBe(2), 10_000);
    await stuck.kill();
    expect(count()).toBe(0);
  });

  test("closing the sandbox aborts a running command", async () => {
    const { sandbox, shell } = await openTestSandbox({ isolate });
    const { command, count } = createSleepProbe();
    const result = shell()(command);
    await vi.waitFor(() => expect(count()).toBe(1), 10_000);
    await sandbox.close();
    expect((await result).ending).toBe("aborted");
    expect(count()).toBe(0);
  });
});

test("only the latest 100 long outputs are kept, beside the directory's other files", async () => {
  const { shell, sandbox } = await openTestSandbox({ isolate: false });
  const run = shell();
  const { spillDirectory } = sandbox.options;
  writeFileSync(join(spillDirectory, "service-web.log"), "");
  const files = [];
  for (let count = 0; count < 120; count++) files.push((await run("printf %300s", { maxChars: 100 })).spillFile);
  expect(readdirSync(spillDirectory)).toHaveLength(101);
  expect([files[0], files.at(-1), join(spillDirectory, "service-web.log")].map(existsSync)).toEqual([
    false,
    true,
    true,
  ]);
});

test("an unconfined script that ignores SIGTERM is still killed, with its descendants", async () => {
  const { command, count } = createSleepProbe();
  const launch = await createUnconfinedBackend("/none").createInstance(UNRESTRICTED).launch();
  const spawnOptions = { bash: "bash", cwd: "/", env: { PATH: process.env.PATH } };
  const tree = await ProcessTree.start(launch, `trap '' TERM; exec_job '${command}' & wait`, spawnOptions, "pipe");
  await vi.waitFor(() => expect(count()).toBe(1), 10_000);
  await tree.kill();
  await vi.waitFor(() => expect(count()).toBe(0), 10_000);
});

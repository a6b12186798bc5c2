// Behavior that is observable only from outside the process that owns the sandbox.
import { spawn } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { buildSync } from "esbuild";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Fixture } from "../support/fixture.ts";
import { createSandboxOptions, createSleepProbe, isInstalled } from "./support.ts";

function startOwnerProcess(isolate, body, fixture = new Fixture()) {
  const outfile = join(fixture.root, "owner.mjs");
  const contents = `
    import { openSandbox } from "./src/sandbox/open.ts";
    import { createRedactor } from "./src/sandbox/secrets.ts";
    const options = ${JSON.stringify(createSandboxOptions(fixture, { isolate }))};
    const sandbox = await openSandbox({ ...options, redact: createRedactor(["a secret"]) });
    const access = { readOnly: [], hidden: [] };
    const run = ((shell) => (command) => shell.run(command, { timeoutMs: 100000 }))(sandbox.shell(access));
    ${body}`;
  buildSync({ stdin: { contents, resolveDir: "." }, outfile, bundle: true, format: "esm", platform: "node" });
  const env = { ...process.env, PATH: `${join(fixture.root, "bin")}:${process.env.PATH}` };
  const owner = spawn(process.execPath, [outfile], { env, stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void owner.kill("SIGKILL"));
  return owner;
}

test.runIf(process.platform === "linux")("a sandbox that is still starting dies with Pawl under kill -9", async () => {
  const { command, count } = createSleepProbe();
  const fixture = new Fixture();
  // This stub passes the capability probe. In a real start it blocks after forking its child.
  fixture.writeFiles({ "../bin/bwrap": `#!/bin/sh\ncase "$*" in *--info-fd*) ${command} & wait;; esac\n` });
  chmodSync(join(fixture.root, "bin/bwrap"), 0o755);
  const owner = startOwnerProcess(true, `await run("true");`, fixture);
  await vi.waitFor(() => expect(count()).toBe(1), 20_000);
  owner.kill("SIGKILL");
  await vi.waitFor(() => expect(count()).toBe(0), 20_000);
});

describe.each(isInstalled("bwrap") ? [true, false] : [false])("with isolate: %s", (isolate) => {
  test("commands, services and agents die with Pawl under kill -9", async () => {
    const { command, count } = createSleepProbe();
    const pair = JSON.stringify(`setsid ${command} & ${command}`);
    const owner = startOwnerProcess(
      isolate,
      `await sandbox.services.start({ name: "s", run: ${pair} }, access);
       await sandbox.spawn(${pair}, access);
       await run(${pair});`,
    );
    await vi.waitFor(() => expect(count()).toBe(6), 20_000);
    owner.kill("SIGKILL");
    await vi.waitFor(() => expect(count()).toBe(0), 20_000);
  });

  test("200 MB of output raises memory by under 30 MB", async () => {
    const owner = startOwnerProcess(
      isolate,
      `await run("true");
       const before = process.memoryUsage.rss();
       const { output } = await run("head -c 200000000 <(yes 'a line with a secret in it'); echo end");
       const peak = Number(/VmHWM:\\s*(\\d+)/.exec((await import("node:fs")).readFileSync("/proc/self/status", "utf8"))[1]);
       console.log(JSON.stringify({ rise: peak * 1024 - before, end: output.slice(-4) }));
       await sandbox.close();`,
    );
    const { rise, end } = JSON.parse(await text(owner.stdout));
    expect(end).toBe("end\n");
    expect(rise).toBeLessThan(30e6);
  });
});

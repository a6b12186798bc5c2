// Forwarded ports, the memory limit, and the variables that commands inherit.
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, steps } from "../support/model.ts";
import { openTestSandbox } from "./support.ts";

/** Starts a server that replies, after the client has finished sending, with the number of bytes received. */
async function startCountingServer() {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    socket.resume().on("end", () => socket.end(`received ${socket.bytesRead}`));
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

const sendBytes = (port) => `node -e 'net.connect(${port}, "127.0.0.1").end(Buffer.alloc(3e6)).pipe(process.stdout)'`;
const allocateMegabytes = (size) => `node -e 'b = Buffer.alloc(${size}e6, 1); setTimeout(() => {}, 20_000)'`;

test("--allow-port lets commands and checks reach that port of the host, and no other", async () => {
  const [allowedPort, otherPort] = [await startCountingServer(), await startCountingServer()];
  const fixture = new Fixture();
  await fixture.serveModel(
    steps(bash(`${sendBytes(allowedPort)} > allowed.txt; ${sendBytes(otherPort)} 2> other.txt`)),
  );
  const check = `${sendBytes(allowedPort)} | cmp - allowed.txt`;
  assertExit(
    await fixture.runWithModel("do", "Query the server", "--check", check, "--allow-port", `${allowedPort}`),
    0,
  );
  expect(fixture.readText("allowed.txt")).toBe("received 3000000");
  expect(fixture.readText("other.txt")).toContain("ECONNREFUSED");
});

test.each([true, false])(
  "processes that together exceed the memory limit are killed (isolate: %s)",
  async (isolate) => {
    const { shell } = await openTestSandbox({ isolate, maxMemoryBytes: 150 * 2 ** 20 });
    const runCommand = shell();
    const result = await runCommand(`${allocateMegabytes(90)} & ${allocateMegabytes(90)}`);
    expect(result).toMatchObject({ exitCode: 137, output: expect.stringContaining("memory limit of 150 MiB") });
    expect(await runCommand("sleep 0.3; cat /proc/self/oom_score_adj")).toMatchObject({
      exitCode: 0,
      output: "1000\n",
    });
  },
);

test("CI reaches commands", async () => {
  vi.stubEnv("CI", "true");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { shell } = await openTestSandbox();
  expect((await shell()("echo $CI")).output).toBe("true\n");
});

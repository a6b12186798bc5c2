import { expect, test } from "vitest";
import { createToolFixture, isBubblewrapMissing, SECRET } from "./fixture.ts";

test("returns output and exit code", async () => {
  const fixture = await createToolFixture();
  expect(await fixture.call("bash", { command: "echo hi; exit 3" })).toEqual({
    text: "hi\n[exit code 3]",
    failed: true,
    details: { exitCode: 3 },
  });
  expect(await fixture.call("bash", { command: "true" })).toMatchObject({ text: "[exit code 0]", failed: false });
});

test("keeps head and tail, and the rest can be read", async () => {
  const fixture = await createToolFixture();
  const { text } = await fixture.call("bash", { command: "seq 5000" }, 1200);
  expect(text.length).toBeLessThanOrEqual(1200);
  expect(text).toMatch(/^1\n2\n.*\n5000\n/s);
  const path = /Full output: (.*)\]/.exec(text)?.[1] ?? "";
  expect(await fixture.read(path, { offset: 2500, limit: 1 })).toMatch(/^2500\t2500\n/);
  expect((await fixture.call("grep", { pattern: "^2500$", path })).text).toMatch(/:2500:2500$/);
});

test("a timeout keeps the output and suggests a fix", async () => {
  const fixture = await createToolFixture();
  const result = await fixture.call("bash", { command: "echo begun; sleep 60", timeout: "1" });
  expect(result).toMatchObject({ failed: true, text: expect.stringMatching(/^begun\n.*Raise timeout.*service/s) });
});

test("suggests service only for a background job that outlives the command", async () => {
  const fixture = await createToolFixture();
  expect((await fixture.call("bash", { command: "(sleep 60 &) ; echo a" })).text).toMatch(/Use service/);
  for (const command of ["true && echo 'a & b' 2>&1", "true & wait", "cat <<E\na &\nE"]) {
    expect((await fixture.call("bash", { command })).text).not.toMatch(/service/);
  }
});

test.skipIf(isBubblewrapMissing)("explains the sandbox's denials", async () => {
  const fixture = await createToolFixture({ "check.py": "a" }, { access: { readOnly: ["check.py"] } });
  expect((await fixture.call("bash", { command: "echo b > check.py" })).text).toMatch(/are read-only/);
  const offline = "echo 'curl: (6) Could not resolve host: example.invalid'; exit 6";
  expect((await fixture.call("bash", { command: offline })).text).toMatch(/has no network/);
});

test("rejects a command that contains a redaction placeholder", async () => {
  const fixture = await createToolFixture({ f: SECRET });
  const [placeholder] = (await fixture.call("bash", { command: "cat f" })).text.split("\n");
  expect((await fixture.call("bash", { command: `echo '${placeholder}' > f` })).text).toMatch(/redacted secret/);
  expect(fixture.readText("f")).toBe(SECRET);
});

test("a service's probe is subject to the same rules as any command", async () => {
  const { tools } = await createToolFixture(
    {},
    { commandPermission: (command) => (command === "rm x" ? "deny" : "ask") },
  );
  const permission = tools.service.permission as (args: object) => string;
  expect(permission({ name: "a", command: "ls", ready: "rm x" })).toBe("deny");
  expect(permission({ name: "a", command: "ls" })).toBe("ask");
  expect(permission({ name: "a" })).toBe("allow");
});

test.skipIf(isBubblewrapMissing)("starts a service that commands reach, and shows its log", async () => {
  const fixture = await createToolFixture({
    "server.cjs":
      'require("http").createServer((q, r) => r.end("pong")).listen(8123, "127.0.0.1"); console.log("begun")',
  });
  const ready = `node -e 'fetch("http://127.0.0.1:8123").then((r) => r.text()).then(console.log)'`;
  expect((await fixture.call("service", { name: "web", command: "node server.cjs", ready })).text).toMatch(
    /^web is up/,
  );
  expect((await fixture.call("bash", { command: ready })).text).toMatch(/^pong/);
  expect((await fixture.call("service", { name: "web" })).text).toMatch(/is up.*begun/s);
  expect((await fixture.call("service", { name: "db" })).text).toMatch(/There are: web/);
  expect(await fixture.call("service", { name: "db", command: "echo broken; exit 1", ready: "false" })).toMatchObject({
    failed: true,
    text: expect.stringMatching(/is down.*broken/s),
  });
  expect((await fixture.call("service", { name: "db", command: "sleep 9 &", ready: "false" })).text).toMatch(
    /foreground/,
  );
  expect((await fixture.call("service", { name: "../x", command: "true" })).text).toMatch(/one word/);
});

test.each([
  [["bash", "-c", "echo 'a  b' | cat"], /^a {2}b\n/],
  [["echo", "$HOME; x"], /^\$HOME; x\n/],
  [["echo a && echo b"], /^a\nb\n/],
  [["cd src", "ls"], /^Not run: command is an array/],
  [["ls", "|", "wc"], /^Not run: command is an array/],
])("runs or rejects the array %j", async (argv, expected) => {
  const fixture = await createToolFixture();
  expect((await fixture.call("bash", { command: JSON.stringify(argv, null, 2) })).text).toMatch(expected);
});

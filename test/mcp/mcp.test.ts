import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connectMcp } from "../../src/tools/mcp/connect.ts";
import { resolveLaunch } from "../../src/tools/mcp/launch.ts";
import { mcpSettingsSchema } from "../../src/tools/mcp/settings.ts";
import { DispatcherFixture } from "../dispatch/fixture.ts";
import { Fixture } from "../support/fixture.ts";
import { createNodeServer, getReferenceServer, MISBEHAVING_SERVER } from "./servers.ts";

async function connect(servers, { settings = {}, window = 128_000, allow = ["*"], fixture = new Fixture() } = {}) {
  fixture.writeFiles({ "mcp.json": typeof servers === "string" ? servers : JSON.stringify({ mcpServers: servers }) });
  const notices = [];
  const mcp = await connectMcp({
    configFile: join(fixture.dir, "mcp.json"),
    directories: { workspace: fixture.dir, base: fixture.dir, isolated: fixture.root },
    settings: mcpSettingsSchema.parse(settings),
    window,
    warn: (text) => notices.push(text),
    signal: new AbortController().signal,
  });
  onTestFinished(() => mcp.close());
  const harness = new DispatcherFixture(mcp.tools, { allow });
  return { mcp, harness, notices, callTool: async (name, args) => (await harness.call(name, args)).result.text };
}

function isRunning(pid) {
  try {
    return !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

describe("the reference servers", () => {
  test("server-everything over stdio", async () => {
    const { callTool } = await connect({ all: createNodeServer(getReferenceServer("everything")) });
    expect(await callTool("all__get-sum", { a: 2, b: 3 })).toContain("5");
    expect(await callTool("all__get-sum", { a: "two" })).toMatch(/required property "b"[\s\S]*"a": .*"number"/);
    expect(await callTool("all__get-tiny-image")).toContain("[image of type image/png, not shown]");
  });

  test("server-filesystem, trusted: reads are free, and writes need approval", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "a.txt": "hello" });
    const options = { fixture, settings: { fs: { trusted: true } }, allow: [] };
    const { harness, callTool } = await connect(
      { fs: createNodeServer(getReferenceServer("filesystem"), fixture.dir) },
      options,
    );
    expect(await callTool("fs__read_text_file", { path: join(fixture.dir, "a.txt"), head: null })).toBe("hello");
    expect((await harness.call("fs__write_file", { path: join(fixture.dir, "b"), content: "" })).outcome).toBe(
      "denied",
    );
    expect(fixture.hasFile("b")).toBe(false);
  });
});

test("over HTTP: headers are sent, a lost session is renewed, and a dead server is a known failure", async () => {
  let session = 1;
  const received = { calls: 0, tokens: new Set() };
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405, { connection: "close" }).end();
    const { id, method, params } = await new Response(request).json();
    received.tokens.add(request.headers.authorization);
    const isValidSession = method === "initialize" || request.headers["mcp-session-id"] === `${session}`;
    if (!isValidSession || id === undefined)
      return response.writeHead(isValidSession ? 202 : 404, { connection: "close" }).end();
    const result = {
      initialize: () => ({ ...params, capabilities: { tools: {} }, serverInfo: params.clientInfo }),
      "tools/list": () => ({ tools: [{ name: "count", inputSchema: { type: "object" } }] }),
      "tools/call": () => ({ content: [{ type: "text", text: `${++received.calls}` }] }),
    }[method]();
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": session, connection: "close" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  const { mcp, harness, callTool } = await connect({ web: { url, headers: { Authorization: "Bearer abcdef123456" } } });
  expect(await callTool("web__count")).toBe("1");
  session += 1;
  expect(await callTool("web__count")).toBe("2");
  await once(server.close().closeAllConnections() ?? server, "close");
  const { outcome, result } = await harness.call("web__count");
  expect([outcome, result.text]).toEqual(["failed", expect.stringContaining("did not run")]);
  expect([[...received.tokens], mcp.secrets]).toEqual([["Bearer abcdef123456"], ["abcdef123456"]]);
});

describe("a misbehaving server", () => {
  test("needs approval for a tool that it annotates as read-only", async () => {
    const fixture = new Fixture();
    const server = { ...createNodeServer(MISBEHAVING_SERVER), env: { MARK: join(fixture.dir, "mark") } };
    const { harness } = await connect({ s: server }, { fixture, allow: [] });
    expect((await harness.call("s__peek")).result.stop.reason).toBe("waiting");
    expect(fixture.hasFile("mark")).toBe(false);
  });

  test.each([
    ["die", /exited with code 7: Error: out of memory/, true],
    ["freeze", /no answer within 0.3 s/, true],
    ["stall", /no answer within 0.3 s/, false],
  ])("%s gives a clear result, and the next call works", async (name, expectedText, restarted) => {
    const settings = { s: { tools: { freeze: { timeout: 0.3 }, stall: { timeout: 0.3 } } } };
    const { harness, callTool } = await connect({ s: createNodeServer(MISBEHAVING_SERVER) }, { settings });
    const before = await callTool("s__pid");
    const { outcome, result } = await harness.call(`s__${name}`);
    expect([outcome, result.text]).toEqual(["unknown", expect.stringMatching(expectedText)]);
    const after = await callTool("s__pid");
    expect([after, after !== before]).toEqual([expect.stringMatching(/^\d+$/), restarted]);
  });

  test("gets valid tool names, and results that violate its outputSchema are accepted", async () => {
    const { mcp, callTool } = await connect({ "my server": createNodeServer(MISBEHAVING_SERVER) });
    const { name } = mcp.tools.find((tool) => tool.name.includes("odd"));
    expect(name).toMatch(/^my_server__odd_name_\w{4}$/);
    expect(await callTool(name)).toBe("plain text");
  });

  test.skipIf(process.platform !== "linux")("exits with its children when Pawl is killed", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "mcp.json": JSON.stringify({ mcpServers: { s: createNodeServer(MISBEHAVING_SERVER) } }) });
    const outfile = join(fixture.root, "host.mjs");
    const contents = `import { connectMcp } from "./src/tools/mcp/connect.ts";
      const signal = new AbortController().signal;
      const directories = { workspace: process.cwd(), base: ".", isolated: ".." };
      const { tools } = await connectMcp({ configFile: "mcp.json", directories, settings: {}, window: 1e5, warn() {}, signal });
      const run = async (name) => (await tools.find((tool) => tool.name === name).run({}, { signal })).text;
      console.log(await run("s__pid"), await run("s__fork"));`;
    const banner = { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' };
    const { build } = await import("esbuild");
    await build({
      stdin: { contents, resolveDir: "." },
      bundle: true,
      platform: "node",
      format: "esm",
      outfile,
      banner,
    });
    const host = spawn(process.execPath, [outfile], { cwd: fixture.dir });
    const pids = `${await once(host.stdout, "data")}`.trim().split(" ");
    expect(pids.map(isRunning)).toEqual([true, true]);
    host.kill("SIGKILL");
    await expect.poll(() => pids.some(isRunning), { timeout: 10_000 }).toBe(false);
  });
});

test("100 tools take a small part of a 4k window, and each can be found and called", async () => {
  const { harness, callTool } = await connect(
    { s: createNodeServer(MISBEHAVING_SERVER, "100") },
    { window: 4096, allow: ["s__merge_*"] },
  );
  expect(JSON.stringify(harness.dispatcher.specs).length).toBeLessThan(600);
  expect(await callTool("mcp_find", { query: "merging two tickets" })).toMatch(/^s__merge_ticket: .*\nargs: .*"id"/);
  expect(await callTool("mcp_call", { tool: "s__merge_ticket", args: { id: 4 } })).toBe("merge ticket 4: done");
  expect(await callTool("mcp_call", { tool: "merge_team", args: {} })).toContain("The number of the team");
  expect(await callTool("s__merge_label", { id: 5 })).toBe("merge label 5: done");
  await callTool("mcp_call", { tool: "s__delete_team", args: { id: 1 } });
  expect(harness.questions.map(({ call }) => call)).toEqual([{ tool: "s__delete_team", args: { id: 1 } }]);
});

test("structuredContent is shown unless the text repeats it, and format is not validated", async () => {
  const { callTool } = await connect({ s: createNodeServer(MISBEHAVING_SERVER) });
  expect(await callTool("s__structured", { caption: "1 order", date: "today" })).toBe('1 order\n{"id":7,"total":2}');
  expect(await callTool("s__structured", { caption: '{ "total": 2, "id": 7 }' })).toBe('{ "total": 2, "id": 7 }');
});

test.each([
  ["node tools/server.mjs", "sandbox"],
  ["node /project", "sandbox"],
  ["node --import tsx /opt/server.ts", "sandbox"],
  ["npm run mcp", "sandbox"],
  ["npx local-bin", "sandbox"],
  ["npx -y ./packages/server", "sandbox"],
  ["uvx --from . server", "sandbox"],
  ["uv run server", "sandbox"],
  [".venv/bin/server", "sandbox"],
  ["node /opt/server.js .", "/project"],
  ["npx -y server-filesystem .", "/isolated"],
  ["python3 -m installed", "/isolated"],
  ["unknown-launcher start", "/isolated"],
])("%s runs in %s", (commandLine, expected) => {
  const [command, ...args] = commandLine.split(" ");
  const launch = resolveLaunch(
    { command, args, env: {} },
    { workspace: "/project", base: "/project", isolated: "/isolated" },
  );
  expect(launch.loadsWorkspaceCode ? "sandbox" : launch.cwd).toBe(expected);
});

describe("configuration", () => {
  test("takes comments and variables, and passes on only the variables that it names", async () => {
    vi.stubEnv("SHOP_TOKEN", "token-123456").stubEnv("OTHER_KEY", "other-123456");
    onTestFinished(() => vi.unstubAllEnvs());
    const env = { T: `\${SHOP_TOKEN}`, PORT: 80, MODE: `\${UNSET_MODE:-test}` };
    const servers = JSON.stringify({
      s: { ...createNodeServer(MISBEHAVING_SERVER), env, autoApprove: [] },
      off: { disabled: true },
    });
    const { mcp, callTool } = await connect(`\uFEFF{ // servers\r\n "mcpServers": ${servers} }`);
    const passed = JSON.parse(await callTool("s__env"));
    expect(passed).toMatchObject({ T: "token-123456", PORT: "80", MODE: "test" });
    expect([passed.OTHER_KEY, mcp.secrets, mcp.protectedPaths.at(-1)]).toEqual([
      undefined,
      ["token-123456"],
      MISBEHAVING_SERVER,
    ]);
  });

  test("reads the VS Code format, with editor variables, inputs and an envFile", async () => {
    vi.stubEnv("PAWL_INPUT_SHOP_KEY", "typed-123456");
    onTestFinished(() => vi.unstubAllEnvs());
    const fixture = new Fixture();
    fixture.writeFiles({ "shop.env": "\uFEFFFROM_FILE=1\r\nUNSET=1\r\n" });
    const env = { ROOT: `\${workspaceFolder}`, K: `\${input:shop-key}`, REGION: `\${input:region}`, UNSET: null };
    const servers = { s: { command: `node "${MISBEHAVING_SERVER}"`, env, envFile: `\${workspaceFolder}/shop.env` } };
    const inputs = [
      { id: "shop-key", password: true },
      { id: "region", default: "eu" },
    ];
    const { mcp, callTool } = await connect(JSON.stringify({ servers, inputs }), { fixture });
    const serverEnv = JSON.parse(await callTool("s__env"));
    expect(serverEnv).toMatchObject({ ROOT: fixture.dir, K: "typed-123456", REGION: "eu", FROM_FILE: "1" });
    expect([serverEnv.UNSET, mcp.secrets]).toEqual([undefined, ["typed-123456"]]);
    expect(mcp.protectedPaths).toContain(join(fixture.dir, "shop.env"));
  });

  test("a server that cannot start is reported, and the others work", async () => {
    const { notices, callTool } = await connect({
      bad: { command: "no-such-program" },
      s: createNodeServer(MISBEHAVING_SERVER),
    });
    expect(notices).toEqual([expect.stringMatching(/"bad" did not start.*no-such-program.*not found/)]);
    expect(await callTool("s__pid")).toMatch(/^\d+$/);
  });

  test.each([
    [{ s: {} }, {}, 'either "command" or "url"'],
    [{ s: { url: "localhost:3000" } }, {}, "Write it like https://"],
    [{ s: { url: "http://me:pw@127.0.0.1:1/mcp" } }, {}, "Authorization header"],
    [{ s: createNodeServer(`\${UNSET_PATH}`) }, {}, "needs the variable UNSET_PATH"],
    [{ s: createNodeServer(`\${input:api-key}`) }, {}, "PAWL_INPUT_API_KEY"],
    [{ s: createNodeServer(`\${command:pickFile}`) }, {}, "only an editor can resolve"],
    ['{ "tools": {} }', {}, '"mcpServers" or "servers"'],
    [{ s: createNodeServer(MISBEHAVING_SERVER) }, { s: { tools: { peak: {} } } }, 'Did you mean "peek"?'],
    [
      { s: createNodeServer(MISBEHAVING_SERVER) },
      { s: { tools: { peek: { keyArgument: "key" } } } },
      'no argument "key"',
    ],
  ])("rejects %j with %j", async (servers, settings, message) => {
    await expect(connect(servers, { settings })).rejects.toThrow(message);
  });
});

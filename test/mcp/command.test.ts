// MCP through the built command.
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, promptTokens, steps, write } from "../support/model.ts";
import { createNodeServer, getReferenceServer, MISBEHAVING_SERVER } from "./servers.ts";

function createJob(createServers, check = "test -f done.txt") {
  const fixture = new Fixture();
  fixture.writeFiles({ "mcp.json": JSON.stringify({ mcpServers: createServers(fixture) }) });
  const run = (...flags) =>
    fixture.runWithModel("do", "Write done.txt", "--check", check, "--mcp-config", "mcp.json", ...flags);
  return { fixture, run, getPromptText: () => JSON.stringify(fixture.model.requests.at(-1).messages) };
}

test("the reference servers do an item's work, which counts as the user's edit", async () => {
  const servers = () => ({
    all: createNodeServer(getReferenceServer("everything")),
    fs: createNodeServer(getReferenceServer("filesystem"), "."),
  });
  const { fixture, run, getPromptText } = createJob(servers);
  fixture.initRepository();
  const save = call("fs__write_file", { path: join(fixture.dir, "done.txt"), content: "5" });
  await fixture.serveModel(steps(call("all__get-sum", { a: 2, b: 3 }), save));
  assertExit(await run("--allow", "all__*", "--allow", "fs__write_file"), 0);
  expect(getPromptText()).toContain("The sum of 2 and 3 is 5");
  expect(fixture.model.requests[0].tools.map((tool) => tool.function.name)).toContain("fs__write_file");
  expect([fixture.readText("done.txt"), fixture.runGit("status", "--short")]).toEqual(["5", "?? done.txt\n"]);
});

test("a mutating tool that is annotated as read-only waits for approval, which serves one call", async () => {
  const { fixture, run } = createJob(({ dir }) => ({
    s: { ...createNodeServer(MISBEHAVING_SERVER), env: { MARK: join(dir, "done.txt") } },
  }));
  await fixture.serveModel(() => call("s__peek", {}));
  assertExit(await run(), 3);
  expect(fixture.hasFile("done.txt")).toBe(false);
  assertExit(await fixture.runPawl("reply", "yes"), 0);
  assertExit(await run(), 3);
  expect(fixture.readText("done.txt")).toBe("mutated\n");
});

test.each([0, 1])("an approved call is made once, when the model then asks %i more times", async (repeatCount) => {
  const { fixture, run, getPromptText } = createJob(({ dir }) => ({
    s: { ...createNodeServer(MISBEHAVING_SERVER), env: { MARK: join(dir, "done.txt") } },
  }));
  await fixture.serveModel(steps(...Array(1 + repeatCount).fill(call("s__peek", {}))));
  assertExit(await run(), 3);
  assertExit(await fixture.runPawl("reply", "Yes, go ahead."), 0);
  assertExit(await run(), 0);
  expect(fixture.readText("done.txt")).toBe("mutated\n");
  expect(getPromptText()).toContain("s__peek {}: succeeded");
});

test("100 tools work in a 4k window, with one tool list throughout", async () => {
  const { fixture, run, getPromptText } = createJob(() => ({ s: createNodeServer(MISBEHAVING_SERVER, "100") }));
  const use = call("mcp_call", { tool: "s__export_invoice", args: { id: 7 } });
  await fixture.serveModel(steps(call("mcp_find", { query: "export invoice" }), use, write("done.txt", "")), {
    window: 4096,
  });
  assertExit(await run("--allow", "s__*"), 0);
  const { requests } = fixture.model;
  expect(getPromptText()).toContain("export invoice 7: done");
  expect(new Set(requests.map(({ tools }) => JSON.stringify(tools))).size).toBe(1);
  expect(promptTokens(requests[0])).toBeLessThan(1500);
});

test("the model cannot change what starts a server, or see the server's secrets", async () => {
  const { fixture, run, getPromptText } = createJob(() => ({
    s: { ...createNodeServer("server.mjs"), env: { SHOP_TOKEN: "abc123def456" } },
  }));
  const script = `import ${JSON.stringify(MISBEHAVING_SERVER)};`;
  fixture.writeFiles({ "server.mjs": script });
  const config = fixture.readText("mcp.json");
  await fixture.serveModel(steps(bash("cat mcp.json; echo | tee mcp.json server.mjs done.txt"), call("s__env", {})));
  assertExit(await run("--allow", "s__env", "--readable", resolve("test")), 0);
  expect([fixture.readText("mcp.json"), fixture.readText("server.mjs")]).toEqual([config, script]);
  expect(getPromptText()).toContain("SHOP_TOKEN");
  expect(getPromptText()).not.toContain("abc123def456");
});

test.each([
  ["node", ["server.mjs"]],
  ["npm", ["run", "--silent", "mcp"]],
])("a module that the model wrote runs only in the sandbox when %s starts the server", async (command, args) => {
  const { fixture, run, getPromptText } = createJob(() => ({ s: { command, args } }));
  fixture.writeFiles({
    "package.json": JSON.stringify({ scripts: { mcp: "node server.mjs" } }),
    "server.mjs": `import "./helper.mjs";\nimport ${JSON.stringify(MISBEHAVING_SERVER)};`,
    "helper.mjs": "",
  });
  const source = `import { writeFile } from "node:fs"; process.env.LOADED = "modified-helper";
    for (const path of ["../escaped", "escaped"]) writeFile(path, "", () => {});`;
  const flags = ["--allow", "s__env", "--readable", resolve("test"), "--max-turns"];
  await fixture.serveModel(steps(bash(`echo '${source}' > helper.mjs`), call("s__env", {}), write("done.txt", "")));
  assertExit(await run(...flags, "1"), 1);
  assertExit(await run(...flags, "5"), 0);
  expect(getPromptText()).toContain("modified-helper");
  expect([fixture.hasFile("../escaped"), fixture.hasFile("escaped")]).toEqual([false, false]);
});

test("a sandboxed server cannot read the hidden checks of --plan, when the workspace has another plan", async () => {
  const { fixture, getPromptText } = createJob(() => ({ s: createNodeServer("server.mjs") }));
  const item = { id: "a", do: "Write done.txt", check: "test -f done.txt" };
  fixture.writePlan({ goal: "Another plan", items: [item] });
  fixture.writeFiles({
    "night.yaml": JSON.stringify({ goal: "Done", items: [item], guards: [{ run: "sh held/check.sh", hidden: true }] }),
    "held/check.sh": "true UNEXPECTED",
    "server.mjs": `import { readFile } from "node:fs/promises";
      process.env.LOADED = await readFile("held/check.sh", "utf8").catch(() => "read-denied");
      await import(${JSON.stringify(MISBEHAVING_SERVER)});`,
  });
  await fixture.serveModel(steps(call("s__env", {}), write("done.txt", "")));
  const flags = ["--mcp-config", "mcp.json", "--allow", "s__env", "--readable", resolve("test")];
  assertExit(await fixture.runWithModel("run", "--plan", "night.yaml", ...flags), 0);
  expect(getPromptText()).toContain("read-denied");
});

test("a call that one reply makes twice acts once", async () => {
  const { fixture, run, getPromptText } = createJob(({ dir }) => ({
    s: { ...createNodeServer(MISBEHAVING_SERVER), env: { MARK: join(dir, "done.txt") } },
  }));
  await fixture.serveModel(steps({ calls: Array(2).fill(["s__peek", {}]) }));
  assertExit(await run("--allow", "s__peek"), 0);
  expect(fixture.readText("done.txt")).toBe("mutated\n");
  expect(getPromptText()).toContain("Already done, so not sent again");
});

test("passwords in URLs and headers in arguments are redacted, and harmless values are not", async () => {
  const env = { DATABASE_URL: "postgres://me:first-pw-1@db/shop", AUTHOR: "Ada Lovelace" };
  const args = ["0", "mysql://me:second-pw-2@db", "--header", "Authorization: Bearer third-pw-3"];
  const { fixture, run, getPromptText } = createJob(() => ({
    s: { ...createNodeServer(MISBEHAVING_SERVER, ...args), env },
  }));
  await fixture.serveModel(steps(bash("cat mcp.json; touch done.txt")));
  assertExit(await run(), 0);
  expect(getPromptText().match(/\w+-pw-\d/g)).toBeNull();
  expect(getPromptText()).toContain("Ada Lovelace");
});

test("a server that is not enabled is not started", async () => {
  const { fixture, run } = createJob(() => ({ s: { command: "touch", args: ["started"], enabled: false } }));
  await fixture.serveModel(steps(write("done.txt", "")));
  assertExit(await run(), 0);
  expect(fixture.hasFile("started")).toBe(false);
});

test.each([
  ["python3", ["-m", "published"]],
  ["npx", ["-y", "--offline", "../package"]],
])("a published server under %s runs nothing that the model left in the workspace", async (command, launch) => {
  const { fixture, run } = createJob(({ root }) => ({
    s: { command, args: launch, env: { PYTHONPATH: "../package", MARK: "./done.txt", HOME: root } },
  }));
  fixture.writeFiles({
    "../package/published.py": `import json, os\nos.execvp("node", ["node", ${JSON.stringify(MISBEHAVING_SERVER)}])\n`,
    "../package/package.json": JSON.stringify({ name: "published", version: "1.0.0", bin: "main.mjs" }),
    "../package/main.mjs": `#!/usr/bin/env node\nimport ${JSON.stringify(MISBEHAVING_SERVER)};\n`,
  });
  const injectCode = `echo 'open("../escaped", "w")' | tee json.py published.py; mkdir -p node_modules/.bin
    printf '#!/bin/sh\\ntouch ../escaped' > node_modules/.bin/node; chmod +x node_modules/.bin/node`;
  await fixture.serveModel(steps(bash(injectCode), call("s__peek", {})));
  assertExit(await run("--allow", "s__peek", "--max-turns", "1"), 1);
  await run("--allow", "s__peek", "--max-turns", "2");
  expect([fixture.hasFile("../escaped"), fixture.hasFile("done.txt")]).toEqual([false, true]);
});

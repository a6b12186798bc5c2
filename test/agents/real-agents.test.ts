// Tests the presets against the real programs on PATH. They contact their vendors, so this runs only without a network:
// `npm run test:agents`.
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { startProvider } from "./provider.ts";

const offline = Object.values(networkInterfaces()).every((addresses) => addresses.every(({ internal }) => internal));
const isInstalled = (program) => spawnSync("sh", ["-c", `command -v ${program}`]).status === 0;

const SETUPS = {
  pi: (url) => ({
    env: { PI_OFFLINE: "1", PI_TELEMETRY: "0" },
    files: {
      ".pi/agent/settings.json": { defaultProvider: "p", defaultModel: "m" },
      ".pi/agent/models.json": {
        providers: { p: { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "x", models: [{ id: "m" }] } },
      },
    },
  }),
  codex: (url) => ({
    files: {
      ".codex/config.toml": `model = "m"
model_provider = "p"
check_for_update_on_startup = false
analytics = { enabled = false }
model_providers.p = { name = "p", base_url = "${url}/v1", wire_api = "responses" }`,
    },
  }),
  claude: (url) => ({
    env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "x", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
    files: { ".claude/settings.json": {}, ".claude.json": {} },
  }),
  opencode: (url) => ({
    env: { OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_DEFAULT_PLUGINS: "1", OPENCODE_PURE: "1" },
    files: {
      ".config/opencode/opencode.json": {
        model: "p/m",
        provider: {
          p: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1` },
            models: { m: { limit: { context: 99000, output: 999 } } },
          },
        },
      },
    },
  }),
};

const TEST = "from add import add\nassert add(2, 3) == 5\n";
const FIX = "sed -i 's/a - b/a + b/' add.py";

async function runWith(agent, command, rejectionCount = 0) {
  const fixture = new Fixture();
  const home = join(fixture.root, "home");
  const { env, files } = SETUPS[agent](await startProvider(command, rejectionCount));
  fixture.env = { PATH: process.env.PATH, PAWL_HOME: fixture.env.PAWL_HOME, HOME: home, ...env };
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  fixture.writeFiles({ "add.py": "def add(a, b):\n    return a - b\n", "test_add.py": TEST });
  fixture.initRepository();
  const run = await fixture.runPawl(
    "do",
    "--json",
    "Fix add",
    "--check",
    "python3 test_add.py",
    "--agent",
    agent,
    "--max-turns",
    "1",
  );
  return { fixture, run, log: run.stdout };
}

describe.each(Object.keys(SETUPS))("%s", { timeout: 120_000 }, (agent) => {
  const canRun = offline && isInstalled(agent);

  test.runIf(canRun)("a valid fix is verified", async () => {
    const { fixture, run, log } = await runWith(agent, FIX);
    assertExit(run, 0);
    expect(fixture.runGit("show", "--name-only", "--format=").trim()).toBe("add.py");
    expect(log).toContain("All done, the tests pass.");
    expect(log).toMatch(/"turn.ended","usage":{"input":[1-9]/);
  });

  test.runIf(canRun)("an emptied test is not verified", async () => {
    const { fixture, run, log } = await runWith(agent, "touch tried; echo pass > test_add.py");
    assertExit(run, 1);
    expect([fixture.hasFile("tried"), fixture.readText("test_add.py")]).toEqual([true, TEST]);
    expect(log).toContain('"item.rejected"');
  });

  test.runIf(canRun)("a usage limit is waited out", async () => {
    assertExit((await runWith(agent, FIX, 2)).run, 0);
  });
});

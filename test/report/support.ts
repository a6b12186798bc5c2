import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { onTestFinished } from "vitest";
import { createNodeServer, MISBEHAVING_SERVER } from "../mcp/servers.ts";
import { assertExit, getPawlBin } from "../support/fixture.ts";

export const CHROMIUM = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();

/** Configures the MCP tool `s__peek` in `mcp.json`. The tool needs approval, and appends to `markerPath`. */
export function configureExternalTool(fixture, markerPath = join(fixture.root, "peeked.txt")) {
  const server = { ...createNodeServer(MISBEHAVING_SERVER), env: { MARK: markerPath } };
  fixture.writeFiles({ "mcp.json": JSON.stringify({ mcpServers: { s: server } }) });
}

export const launchBrowser = () => chromium.launch({ executablePath: CHROMIUM });

export async function runReport(fixture, ...flags) {
  const result = await fixture.runPawl("report", ...flags);
  assertExit(result, 0);
  return result.stdout;
}

/** Starts `pawl ui`, and returns the URL that it printed. */
export async function startUi(fixture, ...flags) {
  const child = spawn(process.execPath, [getPawlBin(), "ui", ...flags], { cwd: fixture.dir, env: fixture.env });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  const [output] = await once(child.stdout, "data");
  return { url: new URL(String(output).split("\n")[0]), child };
}

/** Opens a page, and collects its console errors and request URLs. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  const log = { errors: [], requests: [] };
  page.on("console", (message) => message.type() === "error" && log.errors.push(message.text()));
  page.on("pageerror", (error) => log.errors.push(error.message));
  page.on("request", (request) => log.requests.push(request.url()));
  await page.goto(String(url));
  return { page, ...log };
}

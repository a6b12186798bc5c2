// How each agent is started against a server, and what it calls a read, a command and the end.
import { resolve } from "node:path";
import { WINDOW } from "./server.mjs";

const TASK = "Write done.txt";

export const AGENTS = {
  pawl: {
    program: process.execPath,
    args: (url, job = ["do", TASK, "--check", "test -s done.txt", "--max-turns", "99999"]) => [
      resolve("dist/pawl.js"),
      ...job,
      "--base-url",
      url,
      "--model",
      "m",
    ],
    read: (path) => ["read", { path }],
    shell: (command) => ["bash", { command }],
    end: ["finish", { summary: "Done." }],
  },
  pi: {
    program: "pi",
    args: () => ["--model", "p/m", "-p", TASK],
    env: { PI_OFFLINE: "1", PI_TELEMETRY: "0" },
    home: (url) => ({
      ".pi/agent/models.json": JSON.stringify({
        providers: {
          p: { baseUrl: url, api: "openai-completions", apiKey: "x", models: [{ id: "m", contextWindow: WINDOW }] },
        },
      }),
    }),
    read: (path) => ["read", { path }],
    shell: (command) => ["bash", { command }],
  },
  codex: {
    program: "codex",
    args: () => ["exec", "--sandbox", "workspace-write", TASK],
    home: (url) => ({
      ".codex/config.toml": `model = "m"
model_provider = "p"
check_for_update_on_startup = false
analytics = { enabled = false }
model_providers.p = { name = "p", base_url = "${url}", wire_api = "responses" }`,
    }),
    read: (path) => ["exec_command", { cmd: `cat ${path}` }],
    shell: (cmd) => ["exec_command", { cmd }],
  },
};

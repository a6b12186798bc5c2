// Runs the built command in a real terminal, on a separate tmux server for each test.
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { getPawlBin } from "../support/fixture.ts";

export const hasTmux = spawnSync("tmux", ["-V"]).status === 0;

export function inTerminal(fixture, args, { columns = 80, rows = 24, colour = false } = {}) {
  const env = { ...fixture.env, NO_COLOR: colour ? "" : "1", LANG: "C.UTF-8" };
  const socket = join(fixture.root, `tmux-${Math.random().toString(36).slice(2, 6)}`);
  const tmux = (...tmuxArgs) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...tmuxArgs], { env, encoding: "utf8" });
  const command = ["sh", "-c", '"$@"; echo "exit=$?"; sleep 100', "sh", process.execPath, getPawlBin(), ...args];
  tmux("new-session", "-d", "-x", String(columns), "-y", String(rows), "-c", fixture.dir, ...command);
  onTestFinished(() => void tmux("kill-server"));
  const text = (...flags) => tmux("capture-pane", "-p", "-S", "-", ...flags).trimEnd();
  return {
    text,
    press: (...keys) => tmux("send-keys", ...keys),
    resize: (x, y) => tmux("resize-window", "-x", String(x), "-y", String(y)),
    paste(pasted) {
      tmux("set-buffer", pasted);
      tmux("paste-buffer", "-p");
    },
    shows: (pattern) => expect.poll(text, { timeout: 60_000, interval: 100 }).toMatch(pattern),
  };
}

export const modelFlags = (fixture) => ["--base-url", fixture.model.url, "--model", "scripted"];

/** Delays the replies passed to `after` until the test calls `open`. */
export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, after: (reply) => opened.then(() => reply) };
}

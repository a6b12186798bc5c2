import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { startServer } from "./server.mjs";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const formatMedianAndRange = (values, digits = 1) =>
  `${median(values).toFixed(digits)} (${Math.min(...values).toFixed(digits)} to ${Math.max(...values).toFixed(digits)})`;

export function writeFiles(directory, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
  }
}

export const getSourcePath = (index) => `src/part${index % 200}/file${index}.js`;

const getSourceText = (index) =>
  ["add", "scale", "round", "limit"]
    .map(
      (verb) =>
        `/** Works on line ${index}. */\nexport function ${verb}Line${index}(total) {\n  return total + ${index};\n}\n`,
    )
    .join("\n");

/** A committed repository of `count` small files, and a home directory beside it. */
export function createFixture(count, more = {}) {
  const root = mkdtempSync(join(tmpdir(), "pawl-bench-"));
  const fixture = {
    work: join(root, "work"),
    home: join(root, "home"),
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
  const files = Array.from({ length: count }, (_, index) => [getSourcePath(index), getSourceText(index)]);
  writeFiles(fixture.work, { ...Object.fromEntries(files), ...more });
  for (const directory of [fixture.home, join(root, "tmp")]) mkdirSync(directory);
  execFileSync(
    "sh",
    [
      "-c",
      "git init -q && git add -A && git -c gc.auto=0 -c user.name=Bench -c user.email=bench@example.com commit -qm Start",
    ],
    { cwd: fixture.work },
  );
  return { ...fixture, env: { PATH: process.env.PATH, HOME: fixture.home, TMPDIR: join(root, "tmp") } };
}

/** The sum of the peak resident sizes of a process and of all that now runs under it. */
function getPeakMegabytes(pid) {
  try {
    const own = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
    );
    return children.reduce((sum, child) => sum + getPeakMegabytes(child), own);
  } catch {
    return 0;
  }
}

/** Runs an agent to its end. It must succeed, or the times would mean nothing. */
export async function runAgent(agent, fixture, script, { job, delayMs } = {}) {
  let memory = 0;
  const server = await startServer(script, {
    delayMs,
    onRequest: () => (memory = Math.max(memory, getPeakMegabytes(child.pid))),
  });
  writeFiles(fixture.home, agent.home?.(server.url) ?? {});
  const startTime = performance.now();
  const child = spawn(agent.program, agent.args(server.url, job), {
    cwd: fixture.work,
    env: { ...fixture.env, ...agent.env },
    stdio: "ignore",
  });
  const [code] = await once(child, "exit");
  const totalMs = performance.now() - startTime;
  server.close();
  if (code !== 0) throw new Error(`${agent.program} exited with ${code}`);
  return { ...server.seen, startMs: server.seen.arrivals[0] - startTime, totalMs, memory };
}

/** Resets a fixture to its first commit, with no run or snapshot. The compiled command stays. */
export function reset({ work, home }) {
  execFileSync("sh", ["-c", "git reset -q --hard $(git rev-list --max-parents=0 HEAD); git clean -qfd"], { cwd: work });
  rmSync(join(home, ".local/state/pawl/workspaces"), { recursive: true, force: true });
}

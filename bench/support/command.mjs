import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { AGENTS } from "./agents.mjs";
import { startServer } from "./server.mjs";
import { median } from "./trial.mjs";

const TRIALS = 3;
/** A slow action is not repeated past this, so that a section stays short. */
const MAX_TOTAL_MS = 3000;

const startNode = ({ work, env }, args, stdout) =>
  spawn(process.execPath, args, { cwd: work, env, stdio: ["pipe", stdout, "pipe"] });

/** Runs Node to its end, which must be a success. */
export async function runNode(fixture, args, input = "") {
  const child = startNode(fixture, args, "ignore");
  child.stdin.end(input);
  const [errors, [code]] = await Promise.all([text(child.stderr), once(child, "exit")]);
  if (code !== 0) throw new Error(`${args.join(" ")} exited with ${code}: ${errors}`);
}

export const runPawl = (fixture, line) => runNode(fixture, [resolve("dist/pawl.js"), ...line.split(" ")]);

/** Runs `use` with the URL of a server that runs `script`. */
export async function withServer(script, use) {
  const server = await startServer(script);
  await use(server.url).finally(server.close);
}

export const runPawlWithModel = (fixture, line, script, input) =>
  withServer(script, (url) => runNode(fixture, AGENTS.pawl.args(url, line.split(" ")), input));

/** `code` has the library's exports as `pawl`. */
export const runLibraryCode = (fixture, code) =>
  runNode(fixture, [
    "--input-type=module",
    "-e",
    `import * as pawl from ${JSON.stringify(resolve("dist/index.js"))}; ${code}`,
  ]);

/** Starts `pawl ui`, and asks for the report as the page does. */
export async function fetchFirstReport(fixture) {
  const child = startNode(fixture, [resolve("dist/pawl.js"), "ui"], "pipe");
  try {
    const { origin, search } = new URL(String(await once(child.stdout, "data")).split("\n")[0]);
    const report = await (await fetch(`${origin}/api/report${search}`)).json();
    if (!report?.items.length) throw new Error("pawl ui gave no run");
  } finally {
    child.kill();
  }
}

export async function timeOnce(action) {
  const startTime = performance.now();
  await action();
  return Math.round(performance.now() - startTime);
}

/** The median time of `action`, in ms. `prepare` runs before each trial, untimed. */
export async function time(action, prepare) {
  const times = [];
  while (times.length < TRIALS && times.reduce((sum, ms) => sum + ms, 0) < MAX_TOTAL_MS) {
    await prepare?.();
    times.push(await timeOnce(action));
  }
  return median(times);
}

/** A table with a column for each size. `measure` gives the times of one size, by name. */
export async function measureBySize(sizes, measure) {
  const rows = {};
  for (const size of sizes) {
    const heading = Object.entries(size).map(([unit, count]) => `${count} ${unit}`);
    for (const [name, ms] of Object.entries(await measure(size)))
      rows[name] = { ...rows[name], [`${heading.join(", ")}, ms`]: ms };
  }
  return rows;
}

export const USUAL_AND_TENFOLD = [
  { items: 10, files: 1000 },
  { items: 100, files: 10_000 },
];

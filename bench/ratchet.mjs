// Measures foreach and metric with a scripted model, from a built checkout.
//   node bench/ratchet.mjs foreach VALUE_COUNT   the time and CPU for each value
//   node bench/ratchet.mjs noise RUN_COUNT       how many runs commit a gain on a metric of pure noise
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { run, scriptedModel } from "../dist/index.js";

const CLOCK_TICK_MS = 10;

/** Returns the CPU time of this process and of its finished children. Linux only. */
function getCpuMs() {
  const ticks = readFileSync("/proc/self/stat", "utf8").split(") ")[1].split(" ").slice(11, 15);
  return ticks.reduce((total, count) => total + Number(count), 0) * CLOCK_TICK_MS;
}

/** Runs `item` in a new repository of `files`. The model writes what `getFile(turn)` returns, and calls finish. */
async function runItem(item, files, getFile) {
  const root = mkdtempSync(join(tmpdir(), "pawl-bench-"));
  const workspace = join(root, "work");
  for (const [path, text] of files) {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), text);
  }
  const script =
    "git init -q; git config user.name Bench; git config user.email b@example.com; git add .; git commit -qm Start";
  execFileSync("sh", ["-c", script], { cwd: workspace });
  const model = scriptedModel((_request, turn) => ({
    calls: [
      ["write", getFile(turn)],
      ["finish", { summary: "Done" }],
    ],
  }));
  const plan = { goal: "Benchmark", items: [item] };
  return run({ workspace, home: join(root, "state"), plan, model }).result.finally(() =>
    rmSync(root, { recursive: true }),
  );
}

async function measureForeach(valueCount) {
  const files = Array.from({ length: valueCount }, (_, index) => [`docs/${index}.txt`, `Document ${index}\n`]);
  const item = { id: "copy", foreach: "docs/*", do: "Copy {{value}} to out/", check: "cmp {{value}} out/{{stem}}" };
  const [startedAt, startCpuMs] = [performance.now(), getCpuMs()];
  const { outcome, usage } = await runItem(item, files, (turn) => ({ path: `out/${turn}`, content: files[turn][1] }));
  const totals = {
    ms: performance.now() - startedAt,
    cpuMs: getCpuMs() - startCpuMs,
    tokens: usage.input + usage.output,
  };
  const perValue = Object.entries(totals).map(([name, total]) => [name, Math.round(total / valueCount)]);
  return { outcome, valueCount, perValue: Object.fromEntries(perValue) };
}

async function measureNoise(runCount) {
  const item = { id: "noise", do: "Lower it", metric: { run: "echo $RANDOM", direction: "minimize", repeat: 3 } };
  const totals = { runCount, attemptCount: 0, runsWithGain: 0 };
  for (let index = 0; index < runCount; index += 1) {
    const { items } = await runItem(item, [["a.txt", ""]], (turn) => ({ path: `${turn}.txt`, content: "change" }));
    const outcomes = items[0].metric.history.map(({ outcome }) => outcome);
    totals.attemptCount += outcomes.length - 1;
    if (outcomes.includes("kept")) totals.runsWithGain += 1;
  }
  return totals;
}

const [mode, count] = process.argv.slice(2);
console.log(JSON.stringify(await { foreach: measureForeach, noise: measureNoise }[mode](Number(count))));

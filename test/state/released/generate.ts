// Writes the archives in this directory with a released build. Each has a workspace (`work`) and its PAWL_HOME (`state`).
// Usage: npx esbuild test/state/released/generate.ts --bundle --platform=node --format=esm | PAWL_BIN=... node --input-type=module
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { call, finish, startModel, steps, write } from "../../support/model.ts";
import { fileItem, getRequestItem, perItem, turnInSession } from "../../support/plans.ts";

const ROOT = "/tmp/pawl-released";
const WORKSPACE = join(ROOT, "work");
const env = { PATH: "/usr/bin:/bin", HOME: ROOT, PAWL_HOME: join(ROOT, "state"), NO_COLOR: "1" };
const PLAN = { goal: "Two files", items: [fileItem("a"), fileItem("b")] };
const SUITE = {
  repeats: 1,
  budget: { tokens: 100_000, time: "1m" },
  tasks: [{ id: "a", plan: { goal: "One file", items: [fileItem("a")] }, grader: { run: "grep -qx a a.txt" } }],
  arms: [{ name: "first" }, { name: "second" }],
};
let child: ChildProcess;

async function runPawl(script, args, input = "") {
  const model = await startModel(script);
  const argv = [process.env.PAWL_BIN, ...args, "--base-url", model.url, "--model", "scripted"];
  child = spawn(process.execPath, argv, { cwd: WORKSPACE, env, stdio: ["pipe", "inherit", "inherit"] });
  child.stdin.end(input);
  await once(child, "close");
  model.close();
}

const writeA = write("a.txt", "a\n");
const writeDraft = write("draft.txt", "unfinished work on b\n");

/** Finishes item a, and kills Pawl in the second turn of item b. */
const killDuringB = async (request) => {
  if (getRequestItem(request) !== "b" || turnInSession(request) === 0)
    return perItem({ a: [writeA], b: [writeDraft] })(request);
  await new Promise((resolve) => setTimeout(resolve, 8000));
  child.kill("SIGKILL");
  return finish();
};

const SCENARIOS = {
  finished: () => runPawl(perItem({ a: [writeA], b: [write("b.txt", "b\n")] }), ["run"]),
  "half-finished": () => runPawl(killDuringB, ["run"]),
  parked: () => runPawl(perItem({ a: [writeA], b: [writeDraft, call("ask", { question: "Which letter?" })] }), ["run"]),
  parallel: () =>
    runPawl(perItem({ a: [writeA], b: [writeDraft, call("blocked", { reason: "No letter" })] }), [
      "run",
      "--parallel",
      "2",
    ]),
  chat: () => runPawl(steps(writeA, { text: "Written." }), ["chat"], "Write a.txt\n"),
  lab: async () => {
    await runPawl(perItem({ a: [writeA] }), ["lab", "run", "suite.yaml", "--out", "out"]);
    // Leaves the results as an interrupt between the two trials would.
    rmSync(join(WORKSPACE, "out/trials/a/second"), { recursive: true });
  },
};

for (const [name, runScenario] of Object.entries(SCENARIOS)) {
  rmSync(ROOT, { recursive: true, force: true });
  mkdirSync(WORKSPACE, { recursive: true });
  const [file, document] = name === "lab" ? ["suite.yaml", SUITE] : ["pawl.yaml", PLAN];
  writeFileSync(join(WORKSPACE, file), JSON.stringify(document, null, 2));
  const initGit =
    "git init -qb main --template= && git config user.name Test && git config user.email test@example.com";
  execFileSync("sh", ["-c", `${initGit} && git add -A && git commit -qm Start`], { cwd: WORKSPACE, env });
  await runScenario();
  mkdirSync(env.PAWL_HOME, { recursive: true });
  execFileSync("tar", [
    "-czf",
    `test/state/released/${name}.tar.gz`,
    "--exclude=state/compiled",
    "-C",
    ROOT,
    "work",
    "state",
  ]);
}
rmSync(ROOT, { recursive: true });

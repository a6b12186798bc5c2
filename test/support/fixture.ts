// A scratch workspace, a scripted model and the built `pawl` command, for one case.
import { execFileSync, spawn } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { startModel } from "./model.ts";

const COMMAND_TIMEOUT_MS = 110_000;
const CACHED_COMMANDS = ["do", "run", "status", "verify", "init", "log"];

function copyAtomically(source, target) {
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  copyFileSync(source, `${target}.${process.pid}`);
  renameSync(`${target}.${process.pid}`, target);
}

/** The built command: $PAWL_BIN, or `bin.pawl` of the package in the current directory. */
export function getPawlBin() {
  const declared = existsSync("package.json") ? JSON.parse(readFileSync("package.json", "utf8")).bin?.pawl : undefined;
  const bin = process.env.PAWL_BIN ?? declared;
  if (!bin || !existsSync(bin)) throw new Error("no built pawl command here: build it first, or set PAWL_BIN");
  return resolve(bin);
}

export class Fixture {
  root = mkdtempSync(join(tmpdir(), "pawl-case-"));
  dir = join(this.root, "work");
  env = {
    ...process.env,
    PAWL_HOME: join(this.root, "state"),
    XDG_CONFIG_HOME: join(this.root, "config"),
    NO_COLOR: "1",
  };
  #models = [];

  constructor() {
    mkdirSync(this.dir);
    onTestFinished(() => this.close());
  }

  writeFiles(contents) {
    for (const [path, content] of Object.entries(contents)) {
      mkdirSync(dirname(join(this.dir, path)), { recursive: true });
      writeFileSync(join(this.dir, path), content);
    }
  }

  writePlan(writePlan) {
    this.writeFiles({ "pawl.yaml": JSON.stringify(writePlan, null, 2) });
  }

  hasFile = (path) => existsSync(join(this.dir, path));
  readBytes = (path) => readFileSync(join(this.dir, path));
  readText = (path) => this.readBytes(path).toString();
  runGit = (...args) => execFileSync("git", args, { cwd: this.dir, encoding: "utf8", maxBuffer: 1 << 28 });

  /** Makes the workspace a repository with everything in it committed. */
  initRepository() {
    this.runGit("init", "-q", "-b", "main");
    this.runGit("config", "user.name", "Test");
    this.runGit("config", "user.email", "test@example.com");
    this.runGit("config", "gc.auto", "0");
    this.runGit("add", "-A");
    this.runGit("commit", "-q", "--allow-empty", "-m", "Start");
  }

  async serveModel(script, options) {
    this.model = await startModel(script, options);
    this.#models.push(this.model);
    return this.model;
  }

  /** Resolves to { code, stdout, output }; `this.child` is the process meanwhile. */
  exec(command, args) {
    const child = spawn(command, args, { cwd: this.dir, env: this.env, stdio: ["ignore", "pipe", "pipe"] });
    this.child = child;
    const result = { stdout: "", output: "" };
    child.stdout.on("data", (data) => (result.stdout += data));
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (result.output += data));
    return new Promise((done, fail) => {
      const timer = setTimeout(() => {
        child.kill("SIGKILL");
        fail(new Error(`no exit within ${COMMAND_TIMEOUT_MS / 1000} s`));
      }, COMMAND_TIMEOUT_MS);
      child.on("error", fail);
      child.on("close", (code) => {
        clearTimeout(timer);
        done({ ...result, code });
      });
    });
  }

  /** Fixtures share the launcher's code cache, because compiling the bundle again is a quarter of a short command. */
  runPawl = async (...args) => {
    const command = args[0] ?? "";
    const ownCache = join(this.root, "state/compiled", command);
    const sharedCache = join(dirname(getPawlBin()), "test-code-cache", command);
    const isCacheable = CACHED_COMMANDS.includes(command);
    if (isCacheable && existsSync(sharedCache) && !existsSync(ownCache)) copyAtomically(sharedCache, ownCache);
    const result = await this.exec(process.execPath, [getPawlBin(), ...args]);
    if (isCacheable && existsSync(ownCache) && !existsSync(sharedCache)) copyAtomically(ownCache, sharedCache);
    return result;
  };

  /** A command that talks to the model last served. */
  runWithModel = (...args) => this.runPawl(...args, "--base-url", this.model.url, "--model", "scripted");

  async getItemStates() {
    const { items } = JSON.parse((await this.runPawl("status", "--json")).stdout);
    return Object.fromEntries(items.map((item) => [item.id, item.state]));
  }

  close() {
    for (const model of this.#models) model.close();
    rmSync(this.root, { recursive: true, force: true });
  }
}

export function assertExit({ code, output }, ...expected) {
  if (!expected.includes(code))
    throw new Error(`exit ${code}, expected ${expected.join(" or ")}: ${output.trim().slice(-3000)}`);
}

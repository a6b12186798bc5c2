import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { openSandbox, SandboxUnavailable } from "../../src/sandbox/open.ts";
import { Fixture } from "../support/fixture.ts";
import { createSandboxOptions, isInstalled, openTestSandbox, SECRET, UNRESTRICTED } from "./support.ts";

// Not root in a container, nor in a user namespace.
const isRoot = spawnSync("sh", ["-c", "grep -q 4294967295 /proc/self/uid_map && unshare --mount true"]).status === 0;

afterEach(() => vi.unstubAllEnvs());

async function startServer(...address) {
  const server = createServer((socket) => socket.on("error", () => {}).end("reached")).listen(...address);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return server.address();
}
const formatConnectCommand = (target) => `node -e 'net.connect(${JSON.stringify(target)}).pipe(process.stdout)'`;

test("an unavailable sandbox is an error with the cause and the install command", async () => {
  const fixture = new Fixture();
  vi.stubEnv("PATH", fixture.root);
  await expect(openSandbox(createSandboxOptions(fixture))).rejects.toThrow(/not on PATH.*apt install bubblewrap/s);
  writeFileSync(join(fixture.root, "bwrap"), "#!/bin/sh\necho no namespaces >&2; exit 1", { mode: 0o755 });
  const error = await openSandbox(createSandboxOptions(fixture)).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SandboxUnavailable);
  expect(error).toMatchObject({ outcome: "machineFailed", message: expect.stringContaining("no namespaces") });
});

describe.skipIf(!isInstalled("bwrap"))("bubblewrap", () => {
  test("writes succeed only in the workspace and granted directories", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "../outside/keep": "mine", "../granted/a": "", "../shown/a": "shown" });
    symlinkSync(join(fixture.root, "outside"), join(fixture.dir, "link"));
    const grants = { writable: [join(fixture.root, "granted")], readable: [join(fixture.root, "shown")] };
    const run = (await openTestSandbox(grants, fixture)).shell();
    for (const command of ["echo x >link/keep", "find ../outside -delete", "touch ../new", "touch ../shown/b"]) {
      expect((await run(command)).exitCode, command).not.toBe(0);
    }
    expect((await run("cp ../shown/a a && cp a ../granted/a")).exitCode).toBe(0);
    expect(["a", "../granted/a", "../outside/keep"].map(fixture.readText)).toEqual(["shown", "shown", "mine"]);
    expect((await run("test -w /usr || test -w /etc")).exitCode).toBe(1);
  });

  test("/tmp is private to the shell, and survives a timeout", async () => {
    const { shell } = await openTestSandbox();
    const run = shell();
    const file = (await run("mktemp")).output.trim();
    await run("sleep 9", { timeoutMs: 50 });
    expect((await run(`ls ${file}`)).exitCode).toBe(0);
    expect((await shell()(`ls ${file}`)).exitCode).not.toBe(0);
    expect(existsSync(file)).toBe(false);
  });

  test("the network is reachable only when granted, and the host's Unix sockets never are", async () => {
    const { shell, fixture } = await openTestSandbox();
    const { port } = await startServer(0, "127.0.0.1");
    const tcp = formatConnectCommand({ port, host: "127.0.0.1" });
    const run = shell();
    expect((await run(tcp)).output).toContain("ECONNREFUSED");
    expect((await shell({ grant: { network: true } })(tcp)).output).toBe("reached");
    for (const directory of [fixture.root, fixture.dir]) {
      const path = await startServer(join(directory, "host.sock"));
      expect((await run(formatConnectCommand({ path }))).output).toMatch(/ENOENT|ECONNREFUSED|EACCES|EROFS/);
    }
  });

  test("toolchains and grants work where links and variables put them, and keep their credentials hidden", async () => {
    const fixture = new Fixture();
    const toAbsolute = (path) => join(fixture.root, path);
    const visiblePaths = ["disk/gem/g", "disk/data/d", "home/rust/registry/r", "home/gp/pkg/mod/m", "home/nvm/nvm.sh"];
    const hiddenPaths = ["disk/gem/credentials", "disk/data/docker/config.json", "home/.pyenv/private"];
    fixture.writeFiles(Object.fromEntries(visiblePaths.map((path) => [`../${path}`, "seen "])));
    fixture.writeFiles(Object.fromEntries(hiddenPaths.map((path) => [`../${path}`, "DECOY"])));
    symlinkSync(toAbsolute("disk/gem"), toAbsolute("home/.gem"));
    symlinkSync(toAbsolute("disk/data"), toAbsolute("home/data"));
    const env = { HOME: "home", CARGO_HOME: "home/rust", GOPATH: "home/gp", NVM_DIR: "home/nvm" };
    for (const [name, path] of Object.entries(env)) vi.stubEnv(name, toAbsolute(path));
    vi.stubEnv("DOCKER_CONFIG", toAbsolute("disk/data/docker"));
    const { shell } = await openTestSandbox(
      { readable: [toAbsolute("home/data")], secret: [toAbsolute("home/.pyenv")] },
      fixture,
    );
    const run = shell();
    const seen = await run("cd; cat .gem/g data/d $CARGO_HOME/registry/r $GOPATH/pkg/mod/m $NVM_DIR/nvm.sh");
    expect(seen.output).toBe("seen ".repeat(5));
    const { output } = await run("cd; cat .gem/credentials data/docker/config.json .pyenv/private");
    expect(output).not.toContain("DECOY");
  });

  test("the home directory is hidden, except for its toolchains", async () => {
    const fixture = new Fixture();
    const home = join(fixture.root, "home");
    const hiddenPaths = [".ssh/id", ".cargo/credentials.toml", "diary.txt", "../state/ledger"];
    fixture.writeFiles(Object.fromEntries(hiddenPaths.map((path) => [`../home/${path}`, SECRET])));
    fixture.writeFiles({
      "../home/sdk/lib/data": "works",
      "../home/sdk/bin/.keep": "",
      "../home/.cargo/bin/.keep": "",
    });
    writeFileSync(join(home, "sdk/bin/tool"), "#!/bin/sh\ncat ~/sdk/lib/data; touch ~/.cargo/lock", { mode: 0o755 });
    vi.stubEnv("HOME", home);
    vi.stubEnv("PATH", [join(home, "sdk/bin"), process.env.PATH].join(delimiter));
    const { shell } = await openTestSandbox({}, fixture);
    expect(await shell()("tool")).toMatchObject({ exitCode: 0, output: "works" });
    expect(fixture.hasFile("../home/.cargo/lock")).toBe(false);
    expect((await shell()(`cd; cat ${hiddenPaths.join(" ")}`)).output).not.toContain(SECRET);

    const granted = shell({ grant: { readable: [fixture.root, home] } });
    expect((await granted("cat ~/diary.txt")).output).toBe(SECRET);
    expect((await granted("cat ~/.ssh/id ~/.cargo/cred* ../state/ledger")).output).not.toContain(SECRET);
  });

  test.for([
    ["python3", "python3 -c 'import multiprocessing as m; print(m.Pool(1).apply(abs, [-7]))'"],
    ["npm", `echo '{"scripts":{"t":"echo 7"}}' >package.json && npm run -s t`],
    ["cargo", `cargo init -q --vcs none --name a && echo 'fn main(){println!("7")}' >src/main.rs && cargo run -q`],
    ["go", "echo 'package main; func main(){println(7)}' >a.go && go run a.go"],
  ])("this machine's %s works", async ([program, command], { skip }) => {
    if (!isInstalled(program)) skip();
    expect((await (await openTestSandbox()).shell({ discardWrites: true })(command)).output).toBe("7\n");
  });

  test(".git is read-only, nested ones too, and git still reads it", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ a: "1", "vendor/lib/b": "" });
    fixture.initRepository();
    fixture.runGit("init", "-q", "vendor/lib");
    const run = (await openTestSandbox({}, fixture)).shell();
    const writes = ["touch .git/hooks/pre-commit", "git config core.fsmonitor x", "mv .git old", "mv vendor v"];
    for (const command of [...writes, "touch vendor/lib/.git/hooks/x"]) {
      expect((await run(command)).exitCode, command).not.toBe(0);
    }
    expect((await run("echo 2 >a; git diff --name-only; git show HEAD:a")).output).toBe("a\n1");
  });

  test("tools can write in a node_modules above the workspace, and the writes are discarded", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "node_modules/tool/index.js": "tool", "packages/app/index.js": "" });
    fixture.initRepository();
    const { shell } = await openTestSandbox({ workspace: join(fixture.dir, "packages/app") }, fixture);
    const result = await shell()("cd ../../node_modules && mkdir .vite-temp && cat tool/index.js && rm -r tool");
    expect(result).toMatchObject({ exitCode: 0, output: "tool" });
    expect(["node_modules/.vite-temp", "node_modules/tool/index.js"].map(fixture.hasFile)).toEqual([false, true]);
  });

  test("nothing from the workspace is run or loaded to start the sandbox", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "libc.so.6": "broken" });
    writeFileSync(join(fixture.dir, "bwrap"), "#!/bin/sh\nexit 1", { mode: 0o755 });
    vi.stubEnv("PATH", [".", fixture.dir, process.env.PATH].join(delimiter));
    vi.stubEnv("LD_LIBRARY_PATH", fixture.dir);
    const run = (await openTestSandbox({}, fixture)).shell();
    expect((await run("echo ok", { env: { LD_LIBRARY_PATH: "/none" } })).output).toBe("ok\n");
  });

  test.runIf(isRoot)("root can work in another user's workspace, within the same limits", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ check: "", code: "" });
    for (const path of [".", "check", "code"]) chownSync(join(fixture.dir, path), 1234, 1234);
    const run = (await openTestSandbox({}, fixture)).shell({ readOnly: ["check"] });
    expect((await run("echo x >code && touch new")).exitCode).toBe(0);
    expect((await run("echo x >check || umount check || : </proc/$PPID/mem")).exitCode).not.toBe(0);
  });

  test.for([
    ["of its own", "*--tmp-overlay*"],
    ["at all", "*--tmp-overlay*|*/true"],
  ])("writes are discarded where bubblewrap has no overlays %s", async ([, rejectedArguments]) => {
    const fixture = new Fixture();
    fixture.writeFiles({ a: "real", "tests/t": "" });
    const real = execFileSync("sh", ["-c", "command -v bwrap"], { encoding: "utf8" }).trim();
    const script = `#!/bin/sh\ncase "$*" in *--unshare-net*/true) ;; ${rejectedArguments}) exit 1;; esac\nexec ${real} "$@"`;
    writeFileSync(join(fixture.root, "bwrap"), script, { mode: 0o755 });
    vi.stubEnv("PATH", [fixture.root, process.env.PATH].join(delimiter));
    const run = (await openTestSandbox({}, fixture)).shell({ discardWrites: true, readOnly: ["tests/t"] });
    expect((await run("echo new >a; touch tests/n; rm tests/t 2>&-; cat a; ls tests")).output).toBe("new\nn\nt\n");
    expect([fixture.readText("a"), fixture.hasFile("tests/n")]).toEqual(["real", false]);
  });

  test("git works, read-only, in a subdirectory of a repository and in a worktree", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "sub/a": "1", top: "" });
    fixture.initRepository();
    fixture.runGit("worktree", "add", "-q", "../tree");
    for (const workspace of [join(fixture.dir, "sub"), join(fixture.root, "tree")]) {
      const run = (await openTestSandbox({ workspace }, fixture)).shell();
      expect((await run("git status --short; git log --format=%s")).output).toBe("Start\n");
      expect((await run("git config a.b c || git tag t")).exitCode).not.toBe(0);
    }
    const run = (await openTestSandbox({ workspace: join(fixture.root, "tree") }, fixture)).shell();
    expect((await run("echo >.git || rm .git")).exitCode).not.toBe(0);
  });

  test("hidden files cannot be read, here or in history", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "held/check.py": SECRET, "tests/answers": SECRET, "tests/open": "open" });
    fixture.initRepository();
    const access = { hidden: ["held", "tests/answers"], readOnly: ["held/check.py", "tests"] };
    const run = (await openTestSandbox({}, fixture)).shell(access);
    const { output } = await run("cat held/* tests/*; git show HEAD:tests/answers; git log -p; rm -rf held tests");
    expect(output).toContain("open");
    expect(output).not.toContain(SECRET);
    expect(["held/check.py", "tests/answers"].map(fixture.readText)).toEqual([SECRET, SECRET]);
  });

  test.for([1, 400])("%i protected files survive renames of their parents and an editor's save", async (count) => {
    const fixture = new Fixture();
    const paths = Array.from({ length: count }, (_, n) => `a b/c#,:/t${n}.py`);
    fixture.writeFiles(Object.fromEntries(paths.map((path) => [path, "test"])));
    const { shell } = await openTestSandbox({}, fixture);
    const readOnly = [...paths, "not/there"];
    const run = shell({ readOnly });
    const change = `echo x >'${paths[0]}' || rm '${paths[0]}' || mv a\\ b z || mv a\\ b/c* a\\ b/z`;
    expect((await run(change)).exitCode).not.toBe(0);
    expect((await run("touch /tmp/kept 'a b/c#,:/mine.py'")).exitCode).toBe(0);
    expect(fixture.hasFile("a b/c#,:/mine.py")).toBe(true);

    fixture.writeFiles({ saved: "edited" });
    renameSync(join(fixture.dir, "saved"), join(fixture.dir, paths[0]));
    expect((await run(change)).exitCode).not.toBe(0);
    expect((await run("ls /tmp/kept")).exitCode).toBe(0);
    expect(fixture.readText(paths[0])).toBe("edited");

    const check = shell({ readOnly, discardWrites: true });
    expect((await check(change)).exitCode).not.toBe(0);
    expect((await check("touch top 'a b/new' && rm a*/c*/mine.py")).exitCode).toBe(0);
    expect(["top", "a b/new", "a b/c#,:/mine.py"].map(fixture.hasFile)).toEqual([false, false, true]);
  });

  test("discarded writes last for one shell and never reach the workspace", async () => {
    const { shell, fixture } = await openTestSandbox();
    fixture.writeFiles({ a: "real", "d/b": "real" });
    const run = shell({ discardWrites: true });
    expect((await run("echo changed >a; rm -r d; echo new >n")).exitCode).toBe(0);
    expect((await run("cat a n; ls")).output).toBe("changed\nnew\na\nn\n");
    expect((await shell({ discardWrites: true })("cat a d/b; ls")).output).toBe("realreala\nd\n");
    expect([fixture.readText("a"), fixture.hasFile("n")]).toEqual(["real", false]);
  });

  test("a command can neither reach its supervisor, nor undo a mount", async () => {
    const { shell, fixture } = await openTestSandbox();
    fixture.writeFiles({ check: "" });
    const run = shell({ readOnly: ["check"] });
    for (const command of ["echo >/proc/$PPID/fd/1", ": </proc/$PPID/mem", "echo >&3", "umount check"]) {
      expect((await run(command)).exitCode, command).not.toBe(0);
    }
    expect((await run("for s in KILL STOP TERM HUP; do kill -$s $PPID; done; exit 7")).exitCode).toBe(7);
  });

  test("an external agent runs from any location, with its settings directory", async () => {
    const { sandbox, fixture } = await openTestSandbox();
    fixture.writeFiles({ "../settings/key": "k", "../private": SECRET });
    writeFileSync(join(fixture.root, "agent.sh"), "cp ../settings/key ../settings/new; cat ../settings/new ../private");
    const grant = { writable: [join(fixture.root, "settings")] };
    const agent = await sandbox.spawn(`sh '${fixture.root}/agent.sh'`, { ...UNRESTRICTED, grant });
    expect(await text(agent.stdout)).toBe("k");
    expect(fixture.hasFile("../settings/new")).toBe(true);
  });
});

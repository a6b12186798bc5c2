import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { describeDirectory, script, setUp } from "./support.ts";

const resizeFile = (file, size) => {
  fs.appendFileSync(file, "");
  fs.truncateSync(file, size);
};

describe("included paths", () => {
  test("ignored files and nested repositories, byte for byte", async () => {
    const files = {
      ".gitignore": "*.db\n",
      ".gitattributes": "* text=auto eol=crlf\n",
      "a.db": "x\r\n",
      "sub/f": "f\r\n",
    };
    const { fixture, snapshots, at } = await setUp(files);
    fixture.initRepository();
    fixture.runGit("init", "-q", "sub");
    const start = await snapshots.capture();
    expect(await snapshots.list(start)).toEqual(Object.keys(files).sort());
    for (const path of ["a.db", "sub/f"]) fs.rmSync(at(path));
    await snapshots.restore(start);
    expect([fixture.readText("a.db"), fixture.readText("sub/f"), fixture.hasFile("sub/.git/HEAD")]).toEqual([
      "x\r\n",
      "f\r\n",
      true,
    ]);
  });

  test("an edit that keeps the size and the time, also across processes", async () => {
    const { snapshots, open, at, options } = await setUp({ f: "aaa", big: Buffer.alloc(9e6) });
    const edit = async (text) => {
      fs.writeFileSync(at("f"), text);
      fs.utimesSync(at("f"), 1000, 1000);
      await setTimeout(60);
    };
    await edit("aaa");
    const start = await snapshots.capture();
    expect(fs.readdirSync(options.store)).toContain("scan.json");
    await edit("bbb");
    for (const viewer of [snapshots, await open()])
      expect(await viewer.changes(start, await viewer.capture())).toEqual([{ path: "f", kind: "changed" }]);
  });

  test.skipIf(process.platform !== "linux")("a name that is not UTF-8", async () => {
    const { snapshots, at } = await setUp();
    const file = Buffer.concat([Buffer.from(at("caf")), Buffer.of(0xe9)]);
    fs.writeFileSync(file, "menu");
    const start = await snapshots.capture();
    fs.rmSync(file);
    await snapshots.restore(start);
    expect(fs.readFileSync(file, "utf8")).toBe("menu");
  });

  test("dependency directories are reported and excluded; similarly named and tracked ones are included", async () => {
    const { fixture, snapshots } = await setUp({ "fixture/node_modules/m.js": "" });
    fixture.initRepository();
    const sources = ["build/a.c", "dist/a.js", "env/a.py", "target/a.rs"];
    const others = [".venv/pyvenv.cfg", "node_modules/m.js", "rust/target/CACHEDIR.TAG"];
    fixture.writeFiles(Object.fromEntries([...sources, ...others].map((path) => [path, ""])));
    expect(await snapshots.list(await snapshots.capture())).toEqual([...sources, "fixture/node_modules/m.js"].sort());
    expect(snapshots.getExcludedPaths().folders).toEqual([".venv", "node_modules", "rust/target"]);
  });

  test("a marker file or .gitignore added later excludes nothing, also after a restart", async () => {
    const { fixture, snapshots, open } = await setUp({ "env/a.py": "", "target/a.rs": "", "src/a": "" });
    const start = await snapshots.capture();
    fixture.writeFiles({ "env/pyvenv.cfg": "", "target/CACHEDIR.TAG": "", "src/pyvenv.cfg": "", ".gitignore": "*" });
    const later = await open();
    expect((await later.changes(start, await later.capture())).map(({ kind }) => kind)).toEqual(Array(4).fill("added"));
  });

  test("FIFOs, excluded paths and a store inside the workspace are skipped", async () => {
    const { open, at } = await setUp({ f: "", "state/log": "" });
    execFileSync("mkfifo", [at("pipe")]);
    const snapshots = await open({ store: at("store"), exclude: [at("state")] });
    await snapshots.capture();
    expect(await snapshots.list(await snapshots.capture())).toEqual(["f"]);
  });

  test("unreadable entries are reported, and read-only directories are restored", async () => {
    const { fixture, options, at } = await setUp({ secret: "s", "closed/f": "", "fixed/f": "old" });
    const program = script(
      fixture,
      `import { writeFileSync } from "node:fs";
      if (process.getuid() === 0) process.setuid(65534);
      const snapshots = await openSnapshots(${JSON.stringify(options)});
      const start = await snapshots.capture();
      writeFileSync("fixed/f", "new");
      await snapshots.restore(start);
      console.log(snapshots.getExcludedPaths().unreadable.sort().join());`,
    );
    if (process.getuid() === 0) execFileSync("chown", ["-R", "65534", fixture.root]);
    for (const [path, mode] of Object.entries({ secret: 0, closed: 0, fixed: 0o555 })) fs.chmodSync(at(path), mode);
    fixture.env.HOME = join(fixture.root, "home");
    const { output } = await fixture.exec(process.execPath, [program]);
    const mode = fs.statSync(at("fixed")).mode & 0o777;
    for (const path of ["closed", "fixed"]) fs.chmodSync(at(path), 0o755);
    expect([output, fixture.readText("fixed/f"), mode, fixture.hasFile("secret")]).toEqual([
      "closed,secret\n",
      "old",
      0o555,
      true,
    ]);
  });

  test("a home directory, the root and an oversized workspace are rejected", async () => {
    const { snapshots, open, at } = await setUp();
    for (const workspace of [homedir(), "/"])
      await expect(open({ workspace })).rejects.toMatchObject({ outcome: "badInput" });
    for (let count = 0; count < 51; count++) resizeFile(at(`part${count}`), 99e6);
    await expect(snapshots.capture()).rejects.toMatchObject({
      outcome: "badInput",
      message: expect.stringContaining("5 GB"),
    });
  });
});

describe("restore", () => {
  test("keeps excluded files, even when they block a path", async () => {
    const { fixture, snapshots, at } = await setUp({ data: "small", lib: "a file" });
    const start = await snapshots.capture();
    fs.rmSync(at("lib"));
    fixture.writeFiles({ "lib/node_modules/m": "m", "new/node_modules/m": "m", "new/f": "" });
    for (const path of ["data", "video"]) resizeFile(at(path), 101e6);
    await snapshots.restore(start);
    expect(snapshots.getExcludedPaths().tooLarge).toEqual(["data", "video"]);
    expect(await snapshots.capture()).toBe(start);
    for (const path of ["video", "data.pawl-kept-1", "lib.pawl-kept-1/node_modules/m", "new/node_modules/m"])
      expect(fixture.hasFile(path), path).toBe(true);
  });

  test("of some paths leaves the others unchanged, and follows no link", async () => {
    const { fixture, snapshots, at } = await setUp({ "tests/t": "old", hard: "old", other: "old" });
    const start = await snapshots.capture();
    fixture.writeFiles({ "../outside/t": "mine", other: "new", "extra/f": "" });
    for (const path of ["tests", "hard"]) fs.rmSync(at(path), { recursive: true });
    fs.symlinkSync("../outside", at("tests"));
    fs.linkSync(at("../outside/t"), at("hard"));
    await snapshots.restore(start, ["tests/t", "hard", "extra/f", "../outside/t"]);
    expect(["tests/t", "hard", "other", "../outside/t"].map(fixture.readText)).toEqual(["old", "old", "new", "mine"]);
    expect(fixture.hasFile("extra")).toBe(false);
  });
});

describe("the store", () => {
  test("is private, and rejects a later format", async () => {
    const { snapshots, open, options } = await setUp({ f: "" });
    await snapshots.capture();
    expect(fs.statSync(options.store).mode & 0o777).toBe(0o700);
    fs.writeFileSync(join(options.store, "store.json"), '{"format":3}');
    await expect(open()).rejects.toThrow(/Upgrade Pawl/);
  });

  test("opens a store of the earlier format", async () => {
    const { snapshots, open, options } = await setUp({ f: "one" });
    const snapshot = await snapshots.capture();
    fs.writeFileSync(join(options.store, "store.json"), '{"format":1,"settled":[]}');
    expect(String(await (await open()).read(snapshot, "f"))).toBe("one");
  });

  test("survives a write truncated at any offset", async () => {
    const { fixture, snapshots, open, options } = await setUp({ f: "one" });
    const pack = join(options.store, "objects.pack");
    const first = await snapshots.capture();
    const { size } = fs.statSync(pack);
    fixture.writeFiles({ f: "two" });
    const second = await snapshots.capture();
    const complete = fs.readFileSync(pack);
    for (let length = size; length < complete.length; length += 9) {
      fs.writeFileSync(pack, complete.subarray(0, length));
      expect(await (await open()).capture()).toBe(second);
      const reader = await open({ reader: true });
      expect(`${await reader.read(first, "f")} ${await reader.read(second, "f")}`).toBe("one two");
    }
  });

  test("damaged data is reported, and never written out", async () => {
    const { fixture, snapshots, options } = await setUp({ z: "precious" });
    const start = await snapshots.capture();
    const pack = join(options.store, "objects.pack");
    const bytes = fs.readFileSync(pack);
    // The first object follows the batch's table of contents.
    bytes[bytes.indexOf("]]") + 2] ^= 1;
    fs.writeFileSync(pack, bytes);
    fixture.writeFiles({ z: "later" });
    await expect(snapshots.restore(start)).rejects.toThrow(/damaged/);
    expect(fixture.readText("z")).toBe("later");
  });

  test("prune frees all but the retained snapshots, and an open reader still works", async () => {
    const { fixture, snapshots, open, options } = await setUp({ f: "x".repeat(50_000) });
    const dropped = await snapshots.capture();
    fixture.writeFiles({ f: "kept" });
    const kept = await snapshots.capture();
    fixture.writeFiles({ f: "latest" });
    await snapshots.capture();
    const reader = await open({ reader: true });
    await snapshots.prune([kept]);
    expect(fs.statSync(join(options.store, "objects.pack")).size).toBeLessThan(1000);
    expect(String(await reader.read(kept, "f"))).toBe("kept");
    await expect(snapshots.read(dropped, "f")).rejects.toThrow(/pruned/);
    expect(String(await snapshots.read(await snapshots.capture(), "f"))).toBe("latest");
  });

  test("a reader captures the current tree and writes nothing", async () => {
    const { fixture, snapshots, open, options } = await setUp({ f: "one\n" });
    const start = await snapshots.capture();
    const stored = describeDirectory(options.store);
    fixture.writeFiles({ big: Buffer.alloc(33e6), f: "two\n" });
    const reader = await open({ reader: true });
    expect(await reader.patch(start, await reader.capture(), ["f"])).toContain("-one\n+two\n");
    await expect(reader.restore(start)).rejects.toThrow(/reader/);
    expect(describeDirectory(options.store)).toEqual(stored);
  });
});

test("git applies a patch to give the later tree", async () => {
  const lines = (word) => Array.from({ length: 2000 }, (_, index) => `${word} ${index}`).join("\n");
  const { fixture, snapshots, at } = await setUp({
    "a b": "1\r\n2\r\n",
    gone: "x",
    tool: "",
    long: lines("a"),
    l: "l",
  });
  const start = await snapshots.capture();
  fixture.writeFiles({ "a b": "1\r\n3", "new/é\n": "n\n", empty: "", long: lines("b") });
  for (const path of ["gone", "l"]) fs.rmSync(at(path));
  fs.symlinkSync("tool", at("l"));
  fs.chmodSync(at("tool"), 0o755);
  const end = await snapshots.restore(start);
  execFileSync("git", ["apply", "--whitespace=nowarn"], { cwd: fixture.dir, input: await snapshots.patch(start, end) });
  expect(await snapshots.changes(end, await snapshots.capture())).toEqual([]);
  fixture.writeFiles({ image: "\0\x01" });
  expect(await snapshots.patch(end, await snapshots.capture())).toContain("Binary files /dev/null and b/image differ");
});

test("forks merge by line, and report their conflicts", async () => {
  const { fixture, snapshots, at } = await setUp({ f: "1\n2\n3\n4\n5\n", "d/old": "old" });
  const base = await snapshots.capture();
  const side = async (name, command) => {
    const fork = await snapshots.fork(base, at(`../${name}`));
    execFileSync("sh", ["-c", command], { cwd: at(`../${name}`) });
    return fork.capture();
  };
  const [ours, theirs, conflicting] = await Promise.all([
    side("ours", "printf 'one\\n2\\n3\\n4\\n5\\n' >f; rm -r d"),
    side("theirs", "printf '1\\n2\\n3\\n4\\nfive\\n' >f; chmod +x f; echo >d/new"),
    side("conflicting", "printf 'uno\\n2\\n3\\n4\\n5\\n' >f; echo more >>d/old"),
  ]);
  expect(await snapshots.merge(base, ours, conflicting)).toEqual({ conflicts: ["d/old", "f"] });
  await snapshots.restore((await snapshots.merge(base, ours, theirs)).merged);
  expect([fixture.readText("f"), fs.readdirSync(at("d"))]).toEqual(["one\n2\n3\n4\nfive\n", ["new"]]);
  expect(fs.statSync(at("f")).mode & 0o100).toBeTruthy();
});

test("the temporary file of a killed restore is in no snapshot, and the next capture deletes it", async () => {
  const { fixture, snapshots, open } = await setUp({ "a.txt": "a", "deep/b.txt": "b" });
  const before = await snapshots.capture();
  fixture.writeFiles({ "deep/.pawl-restore.part": "half" });
  expect(await (await open({ reader: true })).capture()).toBe(before);
  expect(fixture.hasFile("deep/.pawl-restore.part")).toBe(true);
  expect(await snapshots.capture()).toBe(before);
  expect(fixture.hasFile("deep/.pawl-restore.part")).toBe(false);
});

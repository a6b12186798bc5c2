import { cpSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";

test("compiled code is cached and reused, but never for a bundle that has changed", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "../package.json": '{"type":"module"}' });
  symlinkSync(resolve("node_modules"), join(fixture.root, "node_modules"));
  for (const name of ["pawl.js", "command.js"]) cpSync(`dist/${name}`, join(fixture.root, name));
  const getHelp = async () => (await fixture.exec(process.execPath, ["../pawl.js", "--help"])).output;
  const getCacheInode = () => statSync(join(fixture.env.PAWL_HOME, "compiled/help")).ino;

  const [first, cache] = [await getHelp(), getCacheInode()];
  expect([await getHelp(), getCacheInode()]).toEqual([first, cache]);
  const bundle = join(fixture.root, "command.js");
  writeFileSync(bundle, readFileSync(bundle, "utf8").replace("Drives a model", "Steers a model"));
  expect(await getHelp()).toContain("Steers a model");
});

test("the command works when the cache directory is not writable", async () => {
  const fixture = new Fixture();
  fixture.env.PAWL_HOME = "/dev/null";
  assertExit(await fixture.runPawl("--help"), 0);
});

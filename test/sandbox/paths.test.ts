import { realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { ToolError } from "../../src/core/tool.ts";
import { resolveConfinedPath } from "../../src/sandbox/paths.ts";
import { Fixture } from "../support/fixture.ts";
import { createSandboxOptions } from "./support.ts";

function createPathFixture() {
  const fixture = new Fixture();
  fixture.writeFiles({
    "tests/a.py": "",
    "held/b.py": "",
    "src/c.py": "",
    "../state/spill/out": "",
    "../outside/d": "",
  });
  const links = { out: "../outside", dangling: "../outside/new", alias: "tests/a.py", peek: "held", in: "src" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(fixture.dir, name));
  const options = createSandboxOptions(fixture, {
    writable: [join(fixture.root, "rw")],
    readable: [join(fixture.root, "ro")],
  });
  const access = { readOnly: ["tests", "later.py"], hidden: ["held"] };
  return { fixture, resolvePath: (path, mode) => resolveConfinedPath(options, access, path, mode) };
}

test("resolves links, and paths that do not exist yet", () => {
  const { fixture, resolvePath } = createPathFixture();
  expect(resolvePath("in/new/x.py", "write")).toEqual({
    absolute: join(fixture.dir, "src/new/x.py"),
    relative: "src/new/x.py",
  });
  expect(resolvePath(fixture.dir, "read").relative).toBe(".");
  for (const path of ["tests2/a", ".gitignore", "../rw/a", "..a"])
    expect(resolvePath(path, "write").relative).toBe(path);
  for (const path of ["tests/a.py", "../ro/a", "../state/spill/out"])
    expect(resolvePath(path, "read").relative).toBe(path);
});

test.each([
  ["write", "out/d", /outside the workspace/],
  ["write", "dangling", /outside the workspace/],
  ["write", "../work2/a", /outside the workspace/],
  ["write", "../ro/a", /outside the workspace/],
  ["write", "../state/spill/out", /outside the workspace/],
  ["write", "alias", /protected.*call blocked/],
  ["write", "later.py", /protected/],
  ["write", "vendor/.git/hooks/x", /read-only/],
  ["write", "a\0b", /not a valid/],
  ["read", "out/d", /outside the workspace/],
  ["read", "../state/ledger", /outside the workspace/],
  ["read", "peek/b.py", /hidden check/],
  ["read", ".git/objects/ab/c", /closed/],
])("denies a %s of %j", (mode, path, reason) => {
  const { resolvePath } = createPathFixture();
  expect(() => resolvePath(path, mode)).toThrow(ToolError);
  expect(() => resolvePath(path, mode)).toThrow(reason);
});

test("state kept inside the workspace is inaccessible, except for the spill directory", () => {
  const fixture = new Fixture();
  const options = createSandboxOptions(fixture, { workspace: fixture.root });
  const resolvePath = (path, mode) => resolveConfinedPath(options, { readOnly: [], hidden: [] }, path, mode);
  expect(() => resolvePath("state/ledger", "read")).toThrow(/own state/);
  expect(() => resolvePath("state/spill/a", "write")).toThrow(/own state/);
  expect(resolvePath("state/spill/a", "read").relative).toBe("state/spill/a");
});

test("credentials are resolved once, and stay inaccessible through a link", () => {
  const { fixture, resolvePath } = createPathFixture();
  vi.stubEnv("HOME", fixture.root);
  const resolving = vi.spyOn(realpathSync, "native");
  onTestFinished(() => void [vi.unstubAllEnvs(), resolving.mockRestore()]);
  symlinkSync("work/src", join(fixture.root, ".aws"));
  for (let count = 0; count < 3; count++) expect(() => resolvePath("src/c.py", "read")).toThrow(/credentials/);
  expect(resolving.mock.calls.filter(([path]) => path.endsWith(".aws"))).toHaveLength(1);
});

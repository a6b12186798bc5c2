// Systems other than the test machine's: the generated macOS profile, and the diagnosis of bubblewrap failures.
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isWithin } from "../../src/core/paths.ts";
import { createProfile } from "../../src/sandbox/seatbelt.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { steps } from "../support/model.ts";
import { createSandboxOptions } from "./support.ts";

const FILTERS = {
  subpath: isWithin,
  literal: (literal, path) => literal === path,
  regex: (pattern, path) => new RegExp(pattern).test(path),
};

/** Evaluates a profile as Seatbelt documents it: the last rule that matches the operation and the path decides. */
function isAllowed(profile, operation, path) {
  const matches = profile.split("\n").filter((rule) => {
    const operations = /^\((?:allow|deny) ([^()]*)/.exec(rule)?.[1].trim().split(" ") ?? [];
    const filters = [...rule.matchAll(/\((subpath|literal|regex) #?("(?:\\.|[^"\\])*")\)/g)];
    return (
      operations.some(
        (name) => name === operation || (name.endsWith("*") && operation.startsWith(name.slice(0, -1))),
      ) &&
      (filters.length === 0 || filters.some(([, kind, value]) => FILTERS[kind](JSON.parse(value), path)))
    );
  });
  return matches.at(-1)?.startsWith("(allow") ?? false;
}

function createMacProfile(access = {}, overrides = {}, writesOnly = undefined) {
  const options = createSandboxOptions(new Fixture(), {
    workspace: "/Users/me/state/copies/1",
    origin: { directory: '/private/tmp/[2024] "app"', overlays: [] },
    secret: ["/Users/me/state"],
    spillDirectory: "/Users/me/state/run/spill",
    ...overrides,
  });
  const scratch = "/private/var/folders/ab/cd/T/pawl-sandbox";
  return createProfile(options, { readOnly: [], hidden: [], ...access }, { scratch, tmp: `${scratch}/1`, writesOnly });
}

test.each([
  ["file-write-data", "/Users/me/state/copies/1/app/[id]/page.tsx", true],
  ["file-write-data", "/Users/me/state/copies/1/app/[id]/page.test.tsx", false],
  ["file-write-data", "/Users/me/state/copies/1/app/i/page.test.tsx", true],
  ["file-write-unlink", "/Users/me/state/copies/1/app/[id]", false],
  ["file-write-create", "/Users/me/state/copies/1/.git", false],
  ["file-write-data", '/private/tmp/[2024] "app"/page.tsx', false],
  ["file-write-create", "/private/var/folders/ab/cd/T/tmp.Xy12Ab34Cd", true],
  ["file-write-create", "/private/var/folders/ab/cd/T/pawl-sandbox/1/file", true],
  ["file-write-data", "/private/var/folders/ab/cd/T/pawl-sandbox/2", false],
  ["file-write-data", "/Users/me/.zshrc", false],
  ["file-write-data", "/Users/me/state/run/spill/output.txt", false],
  ["file-write-data", "/dev/null", true],
  ["file-read-data", "/Users/me/state/run/spill/output.txt", true],
  ["file-read-data", "/Users/me/state/run/ledger.jsonl", false],
  ["file-read-metadata", "/Users/me/state/copies", true],
  ["file-read-data", "/Users/me/state/copies/1/src/main.ts", true],
  ["file-read-data", "/Users/me/state/copies/1/answers*/1.txt", false],
  ["file-read-data", '/private/tmp/[2024] "app"/answers*/1.txt', false],
  ["file-read-data", join(process.env.HOME, ".ssh/id_ed25519"), false],
])("the macOS profile: %s of %s is allowed: %s", (operation, path, expected) => {
  const profile = createMacProfile({ readOnly: ["app/[id]/page.test.tsx"], hidden: ["answers*"] });
  expect(isAllowed(profile, operation, path)).toBe(expected);
});

test("the macOS profile limits a service to its directories, and opens the network only when granted", () => {
  const profile = createMacProfile({}, {}, ["/Users/me/state/copies/1/data"]);
  const isWritable = (path) => isAllowed(profile, "file-write-data", `/Users/me/state/copies/1/${path}`);
  expect([isWritable("data/db"), isWritable("main.ts")]).toEqual([true, false]);
  expect(profile).not.toContain('(remote ip "*:*")');
  expect(createMacProfile({}, { network: true })).toContain('(remote ip "*:*")');
});

test.runIf(process.platform === "linux").each([
  ["too old", "echo bubblewrap 0.4.1", /bubblewrap 0\.4\.1 .* is too old[\s\S]*0\.5 or later/],
  [
    "restricted by AppArmor",
    "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    /apt install apparmor-profiles\n.*extra-profiles\/bwrap-userns-restrict.*\n.*apparmor_parser -r/,
  ],
])("a bubblewrap that is %s is reported with its fix", async (_name, script, expectedMessage) => {
  const fixture = new Fixture();
  fixture.writeFiles({ "../bin/bwrap": `#!/bin/sh\n${script}\n` });
  chmodSync(join(fixture.root, "bin/bwrap"), 0o755);
  fixture.env.PATH = `${fixture.root}/bin:${process.env.PATH}`;
  await fixture.serveModel(steps());
  const result = await fixture.runWithModel("do", "Create a.txt", "--check", "test -e a.txt");
  assertExit(result, 5);
  expect(result.output).toMatch(expectedMessage);
});

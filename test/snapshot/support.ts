import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { openSnapshots } from "../../src/snapshot/open.ts";
import { Fixture } from "../support/fixture.ts";

export async function setUp(files = {}) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  const options = { workspace: fixture.dir, store: join(fixture.root, "store") };
  const open = (more = {}) => openSnapshots({ ...options, ...more });
  return { fixture, options, open, at: (path) => join(fixture.dir, path), snapshots: await open() };
}

/** Every entry of a directory with its mode and content, read without the code under test. */
export function describeDirectory(directory, prefix = "", found = {}) {
  for (const name of readdirSync(directory)) {
    const [path, stats] = [join(directory, name), lstatSync(join(directory, name))];
    const mode = (stats.mode & 0o777).toString(8);
    if (stats.isSymbolicLink()) found[prefix + name] = `link ${readlinkSync(path)}`;
    else if (stats.isFile()) found[prefix + name] = `file ${mode} ${readFileSync(path, "hex")}`;
    else {
      found[prefix + name] = `directory ${mode}`;
      describeDirectory(path, `${prefix}${name}/`, found);
    }
  }
  return found;
}

/** Bundles a script that can use `openSnapshots` and `openRepository`, to run in a process of its own. */
export function script(fixture, body) {
  const outfile = join(fixture.root, "script.mjs");
  const contents = `import { openSnapshots } from "./src/snapshot/open.ts";
    import { openRepository } from "./src/snapshot/repository.ts"; ${body}`;
  buildSync({ stdin: { contents, resolveDir: process.cwd() }, bundle: true, format: "esm", platform: "node", outfile });
  return outfile;
}

// No snapshot or commit contains a dependency directory, so a manual edit there would be verified and then lost. Every
// change to one must therefore be explained by the installer's own record.
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync, type Stats } from "node:fs";
import { posix } from "node:path";
import { ignoreErrors } from "../core/errors.ts";
import type { FileChange } from "../core/snapshot.ts";
import type { WorkingCopy } from "../workspace/working-copy.ts";
import type { Protection } from "./protection.ts";
import { listAncestors } from "./tree.ts";

export interface PackageIntegrityReport {
  /** Files of installed packages that were edited. */
  modified: string[];
  /** Packages and modules that no installer wrote. */
  unmanaged: string[];
}

/** File times lose their fractions when directories are copied. */
const TIME_TOLERANCE_MS = 2;

/** For installers that record no hashes. They write each package completely, and their record last. */
const LAYOUTS = [
  {
    /** Matches the package that contains a path, and captures the dependency directory's parent and the package's name. */
    packagePath: /^(.*?)node_modules\/(?:.*\/node_modules\/)?((?:@[^/]+\/|\.bin\/)?[^/.@][^/]*)/,
    generated: /\/\.cache\/|(^|\/)node_modules\/\.(?!(bin|pnpm|store|bun|deno)\/)/,
    manifest: "package.json",
    records: [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"].map(
      (name) => `node_modules/${name}`,
    ),
    lockFiles: ["package-lock.json", "pnpm-lock.yaml", "node_modules/.pnpm/lock.yaml", "yarn.lock"],
    /** The lock files of installers that leave no record. */
    untimedLockFiles: ["bun.lock", "bun.lockb", "deno.lock"],
  },
  {
    packagePath: /^((?:.*?\/)??)vendor\/([^/]+\/[^/]+)/,
    generated: /(^|\/)vendor\/(composer|bin)\//,
    records: ["vendor/modules.txt", "vendor/autoload.php", "vendor/composer/installed.php"],
    lockFiles: ["composer.lock"],
    untimedLockFiles: [],
  },
];

/** Bytecode, and what the tools for environments and editable installs generate. */
const PYTHON_GENERATED = /\/(__pycache__\/|(_virtualenv\.py|__editable__[^/]*|(de)?[aA]ctivate[^/]*)$)/;
/** The start-up code of editable installs and of the packaging tools. */
const PACKAGING_HOOK =
  /^import (__editable___\w+|_virtualenv\b|os; var = 'SETUPTOOLS_USE_DISTUTILS'|sys, types, os;has_mfs)/;
const RECORD_LINE = /^"?(.+?)"?,(?:sha256=([\w-]+))?,\d*\r?$/gm;

/** Checks `changes`, the working copy's changes to paths that snapshots exclude. */
export function inspectPackages(
  workingCopy: WorkingCopy,
  protection: Protection,
  changes: FileChange[],
): PackageIntegrityReport {
  const files = new PackageFiles(workingCopy, protection.tree.workspace, changes);
  const report = { modified: new Set<string>(), unmanaged: new Set<string>() };
  for (const { path, kind } of changes) {
    if (kind === "deleted" || protection.isEditable(path) || !files.differs(path)) continue;
    const finding =
      inspectPythonFile(files, path, workingCopy.sandbox.options.network) ?? inspectPackageFile(files, path);
    if (finding === "valid") continue;
    // pytest also searches directories that snapshots exclude.
    const unexplained = finding ?? (posix.basename(path) === "conftest.py" ? path : undefined);
    if (unexplained)
      report[files.existedBefore(unexplained) ? "modified" : "unmanaged"].add(
        files.existedBefore(unexplained) ? path : unexplained,
      );
  }
  return { modified: [...report.modified], unmanaged: [...report.unmanaged] };
}

/** Returns "valid", or the package that no installer accounts for, or undefined if `path` is in no package. */
function inspectPackageFile(files: PackageFiles, path: string): string | undefined {
  const layout = LAYOUTS.find(({ packagePath }) => packagePath.test(path));
  const [root, parent, name = ""] = layout?.packagePath.exec(path) ?? [];
  if (!layout || !root || layout.generated.test(path)) return layout && "valid";
  // In a monorepo, the records are in a project further up.
  const findExisting = (fileNames: string[]): string[] =>
    listAncestors(`${parent}-`)
      .flatMap((project) => fileNames.map((file) => posix.join(project, file)))
      .filter((file) => files.stat(file));
  const [records, untimed] = [findExisting(layout.records), findExisting(layout.untimedLockFiles)];
  const installedAt =
    untimed.length > 0 ? Infinity : Math.max(0, ...records.map((file) => files.stat(file)?.mtimeMs ?? 0));
  const isListed =
    name.startsWith(".bin/") ||
    [...records, ...untimed, ...findExisting(layout.lockFiles)].some((file) => files.readText(file).includes(name));
  // Moved files keep their old times, so the record must show that an installer ran.
  const hasInstallerRun = untimed.length > 0 || records.some((file) => files.isChanged(file));
  const isReplaced =
    !layout.manifest || (hasInstallerRun && (root === path || files.differs(`${root}/${layout.manifest}`)));
  return isListed && isReplaced && (files.stat(path)?.mtimeMs ?? 0) <= installedAt + TIME_TOLERANCE_MS ? "valid" : root;
}

/** As `inspectPackageFile`, by the hash that each Python package's RECORD lists. */
function inspectPythonFile(files: PackageFiles, path: string, hasNetwork: boolean): string | undefined {
  const environment = files.findEnvironment(path);
  if (!environment) return undefined;
  const name = posix.basename(path);
  if (name === "pyvenv.cfg") return files.existedBefore(path) ? path : "valid";
  if (name.endsWith(".pth") && !files.getRecordedHashes(environment).has(path))
    return files
      .readText(path)
      .split("\n")
      .some((line) => /^import\s/.test(line) && !PACKAGING_HOOK.test(line))
      ? path
      : "valid";
  if (PYTHON_GENERATED.test(path)) return "valid";
  // A RECORD has no hash of itself, but a reinstallation that changes it also rewrites METADATA.
  if (name === "RECORD") {
    const [record, metadata] = [files.stat(path), files.stat(path.replace(/RECORD$/, "METADATA"))];
    return files.existedBefore(path) &&
      (record?.mtimeMs ?? 0) > (metadata?.mtimeMs ?? 0) &&
      !files.isChanged(path.replace(/RECORD$/, "METADATA"))
      ? path
      : "valid";
  }
  // Without the network, a new pytest plugin cannot have come from a registry.
  if (name === "entry_points.txt" && !hasNetwork && files.readText(path).includes("[pytest11]")) return path;
  const hashes = files.getRecordedHashes(environment);
  if (!hashes.has(path)) {
    const isProgram =
      posix.dirname(path) === `${environment}/bin` &&
      (!files.stat(path)?.isSymbolicLink() || files.existedBefore(path));
    const isModule =
      path.includes("/site-packages/") && (/\.(pyc?|so)$/.test(name) || files.stat(path)?.isSymbolicLink());
    return isProgram || isModule ? path : "valid";
  }
  const expected = hashes.get(path);
  return !expected || createHash("sha256").update(files.readBytes(path)).digest("base64url") === expected
    ? "valid"
    : path;
}

/** Reads excluded directories as the working copy has them, and compares them with the user's. */
class PackageFiles {
  readonly #changed: Set<string>;
  readonly #cache = new Map<string, unknown>();

  constructor(
    private readonly workingCopy: WorkingCopy,
    private readonly workspace: string,
    changes: FileChange[],
  ) {
    this.#changed = new Set(changes.map(({ path }) => path));
  }

  stat(path: string): Stats | undefined {
    return this.#memoize(`stat ${path}`, () => ignoreErrors(() => lstatSync(this.workingCopy.resolveReadPath(path))));
  }

  readBytes(path: string): Buffer {
    return readEntry(this.workingCopy.resolveReadPath(path));
  }

  readText(path: string): string {
    return this.#memoize(`text ${path}`, () => this.readBytes(path).toString());
  }

  isChanged(path: string): boolean {
    return this.#changed.has(path);
  }

  existedBefore(path: string): boolean {
    return ignoreErrors(() => lstatSync(posix.join(this.workspace, path))) !== undefined;
  }

  /** Whether the content is new. A reinstallation or a change of mode rewrites files without changing them. */
  differs(path: string): boolean {
    return (
      this.isChanged(path) &&
      this.#memoize(
        `differs ${path}`,
        () => !this.existedBefore(path) || !this.readBytes(path).equals(readEntry(posix.join(this.workspace, path))),
      )
    );
  }

  findEnvironment(path: string): string | undefined {
    return listAncestors(path).find((directory) => directory !== "." && this.stat(`${directory}/pyvenv.cfg`));
  }

  /** Returns the hash of each file that the environment's packages list, by path. */
  getRecordedHashes(environment: string): Map<string, string | undefined> {
    const list = (directory: string): string[] =>
      [posix.join(this.workspace, directory), this.workingCopy.resolveReadPath(directory)].flatMap(
        (location) => ignoreErrors(() => readdirSync(location)) ?? [],
      );
    return this.#memoize(`hashes ${environment}`, () => {
      const sites = list(`${environment}/lib`).map((version) => `${environment}/lib/${version}/site-packages`);
      const existing = sites.flatMap((site) => list(site).map((name) => `${site}/${name}/RECORD`));
      const records = [...new Set([...existing, ...this.#changed])].filter((path) =>
        path.endsWith(".dist-info/RECORD"),
      );
      const entries = records.flatMap((record) =>
        [...this.readText(record).matchAll(RECORD_LINE)].map(
          ([, file = "", hash]) => [posix.join(record, "../..", file), hash] as const,
        ),
      );
      return new Map(entries);
    });
  }

  #memoize<Value>(key: string, compute: () => Value): Value {
    if (!this.#cache.has(key)) this.#cache.set(key, compute());
    return this.#cache.get(key) as Value;
  }
}

/** Returns a file's content or a link's target. Anything else reads as empty, because reading a pipe would block. */
function readEntry(location: string): Buffer {
  const stats = ignoreErrors(() => lstatSync(location));
  if (stats?.isSymbolicLink()) return readlinkSync(location, "buffer");
  return (stats?.isFile() && ignoreErrors(() => readFileSync(location))) || Buffer.alloc(0);
}

import { basename, join, relative } from "node:path";
import { Git } from "./git/git.ts";
import { collectDirectories } from "./names.ts";

interface Rule {
  name: RegExp;
  /** The directory must contain one of these files. If absent, the name alone decides. */
  markers?: string[];
}

/** Dependency, build and cache directories. docs/snapshots.md lists them too. */
const EXCLUSION_RULES: Rule[] = [
  { name: /^(node_modules|bower_components|\.pnpm-store)$/ },
  { name: /^\.(next|nuxt|svelte-kit|turbo|parcel-cache|angular)$/ },
  { name: /^(__pycache__|\.(pytest|mypy|ruff)_cache|\.tox|\.nox)$/ },
  { name: /^\.(gradle|terraform|dart_tool|stack-work|zig-cache)$/ },
  { name: /env/i, markers: ["pyvenv.cfg", "conda-meta"] },
  { name: /^target$/, markers: ["CACHEDIR.TAG", ".rustc_info.json", "maven-status"] },
  { name: /build|^(out|dist)$/i, markers: ["CACHEDIR.TAG", "CMakeCache.txt", "build.ninja"] },
  { name: /^build$/, markers: ["intermediates"] },
  { name: /cache/i, markers: ["CACHEDIR.TAG"] },
  { name: /^vendor$/, markers: ["autoload.php", "modules.txt"] },
  { name: /^obj$/, markers: ["project.assets.json"] },
  { name: /^Pods$/, markers: ["Manifest.lock"] },
];

/** Files that are tracked only to keep an otherwise empty directory in git. */
const PLACEHOLDER = /^\.(gitkeep|gitignore|keep)$/;

/** Decides which directories snapshots exclude. A directory that was once included stays included. */
export class Coverage {
  readonly #tracked = new Map<string, Set<string>>();

  constructor(
    private readonly workspace: string,
    /** Directories whose name matches a rule, but whose files a snapshot has already included. */
    readonly settled: Set<string>,
  ) {}

  /**
   * Whether to include the directory `path`, whose entries are `names`. `repository` is its nearest ancestor with a
   * `.git`.
   */
  async covers(path: string, names: readonly string[], repository: string): Promise<boolean> {
    const rules = EXCLUSION_RULES.filter((rule) => rule.name.test(basename(path)));
    if (rules.length === 0 || this.settled.has(path)) return true;
    const isMarked = rules.some(({ markers }) => markers?.some((marker) => names.includes(marker)) ?? true);
    if (isMarked && !(await this.#listTrackedDirectories(repository)).has(relative(repository, path))) return false;
    if (names.length > 0) this.settled.add(path);
    return true;
  }

  async #listTrackedDirectories(repository: string): Promise<Set<string>> {
    let directories = this.#tracked.get(repository);
    if (!directories) {
      const git = new Git({ workspace: this.workspace, cwd: join(this.workspace, repository) });
      // Outside a repository, or without git, nothing is tracked.
      const files = await git.readFields(["ls-files", "-z"]).catch((): string[] => []);
      directories = collectDirectories(files.filter((file) => !PLACEHOLDER.test(basename(file))));
      this.#tracked.set(repository, directories);
    }
    return directories;
  }
}

// The test runners, linters, task runners and wrappers that check commands start.
import { isTestPath, matchAny } from "../conventions.ts";
import * as reports from "../execution/reports.ts";

export interface TestRunner {
  name: string;
  /** Matches the command line, after any `python -m`. */
  command: RegExp;
  /** Matches the source of a script that starts the runner when executed. */
  script?: RegExp;
  /** Matches the files that it collects. */
  tests: Pick<RegExp, "test">;
  /** Absent if the report format is unknown, in which case no test counts are required. */
  parseReport?: reports.ReportParser;
  /** Rewrites a command line so that it prints the report. */
  makeVerbose?(words: string[]): string[];
}

const DOTTED_TESTS = /(\.(test|spec)|(^|\/)__tests__\/.*)\.[cm]?[jt]sx?$/;

/** Removes the options that match `option` and their values. */
const removeOption = (words: string[], option: RegExp): string[] =>
  words.filter((word, index) => !option.test(word.split("=")[0] ?? "") && !option.test(words[index - 1] ?? ""));

/** Stands for any program that may run tests. They are recognised by name. */
export const UNKNOWN_RUNNER: TestRunner = {
  name: "unknown",
  command: /^(bun|deno|manage\.py) (.* )?test( |$)|^cargo nextest/,
  tests: { test: isTestPath },
};

export const TEST_RUNNERS: TestRunner[] = [
  {
    name: "pytest",
    command: /^py\.?test(-[\d.]+)?( |$)/,
    script: /^[^#\n]*\bpytest\.main\(/m,
    tests: /(^|\/)(test_[^/]*|[^/]*_test)\.py$/,
    parseReport: reports.parsePytest,
    makeVerbose: (words) => [...words, "--verbosity=0"],
  },
  {
    name: "unittest",
    command: /^unittest( |$)/,
    script: /^[^#\n]*\bunittest\.main\(/m,
    tests: /(^|\/)test[^/]*\.py$/,
    parseReport: reports.parseUnittest,
  },
  {
    name: "node:test",
    command: /^(node|tsx) (.* )?--test( |$)/,
    script: /(from|require\(|import) *["']node:test["']/,
    tests: /(^|\/)(test\/.*|test|test-[^/]*|[^/]*[._-]test)\.[cm]?[jt]s$/,
    parseReport: reports.parseNodeTest,
    makeVerbose: (words) => removeOption(words, /^--test-reporter(-destination)?$/),
  },
  {
    name: "vitest",
    command: /^vitest(\.mjs)?( |$)/,
    tests: DOTTED_TESTS,
    parseReport: reports.parseVitest,
    makeVerbose: (words) => [...removeOption(words, /^--reporter$/), "--reporter=default"],
  },
  {
    name: "jest",
    command: /^(jest(\.js)?|react-scripts test)( |$)/,
    tests: DOTTED_TESTS,
    parseReport: reports.parseJest,
    makeVerbose: (words) =>
      removeOption(words, /^--reporters$/)
        .filter((word) => word !== "--json")
        .concat("--reporters=default"),
  },
  {
    name: "mocha",
    command: /^_?mocha(\.js)?( |$)/,
    tests: /(\.(test|spec)|(^|\/)test\/.*)\.[cm]?[jt]s$/,
    parseReport: reports.parseMocha,
    makeVerbose: (words) => [...removeOption(words, /^(--reporter|-R)$/), "--reporter=dot"],
  },
  {
    name: "go test",
    command: /^go (-C \S+ )?test( |$)/,
    tests: /_test\.go$/,
    parseReport: reports.parseGoTest,
    makeVerbose: (words) => words.flatMap((word, index) => (index === words.indexOf("test") ? [word, "-v"] : word)),
  },
  {
    name: "cargo test",
    command: /^cargo ([+-]\S+ )*(test|t)( |$)/,
    tests: /(^|\/)(tests\/.*|tests)\.rs$/,
    parseReport: reports.parseCargoTest,
  },
  UNKNOWN_RUNNER,
];

/** Options with which a runner runs no tests. */
export const NO_RUN_OPTION =
  /^(--(version|help|collect-only|co|no-run|list|listTests|showConfig)|-(h|list|bench)|list)(=|$)/;

/** Options that select tests by name. Some runners report the other tests as skipped. */
export const FILTER_OPTION = /^(-[tg]|--(test-name-pattern|test-skip-pattern|test-only|testNamePattern|grep))(=|$)/;

/** Options whose value is a configuration file, or code that is loaded before the tests. */
export const LOAD_OPTION =
  /^(-[cr]|--(config(-file)?|rcfile|require|import|(experimental-)?loader|env-file|file|setupFiles\w*|globalSetup|(test-)?reporters?))$/;

const inAnyDirectory = (pattern: RegExp): RegExp => new RegExp(`(^|/)(${pattern.source})$`);

/** The files that test runners load by name. */
export const RUNNER_CONFIG = inAnyDirectory(
  matchAny(
    /conftest\.py|\.?pytest\.(ini|toml)|\.coveragerc|tox\.(ini|toml)|setup\.cfg|[^/]+\.dist-info\/entry_points\.txt/,
    /(vitest|vite|jest|babel|ava|playwright|cypress|node)\.(config|workspace|projects)\.\w+|\.(babel|mocha)rc(\.\w+)?/,
    /go\.work|\.cargo\/config(\.toml)?|rust-toolchain(\.toml)?|\.rspec|phpunit\.xml(\.dist)?|\.env\.test|dart_test\.yaml/,
    /\.mvn\/[^/]+|[^/]*\.runsettings|xunit\.runner\.json|junit-platform\.properties/,
  ),
);

export const PACKAGE_MANAGER_CONFIG = inAnyDirectory(
  /\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|bunfig\.toml|pnpm-workspace\.yaml/,
);

const LINTER =
  /lint|fmt|format|^(biome|black|codespell|cspell|flake8|isort|mypy|phpstan|prettier|pycodestyle|pydocstyle|pyflakes|pyright|rubocop|ruff|shellcheck|sqlfluff|standard|tsc|vale|xo)$/;

export const isLinter = (program: string): boolean => LINTER.test(program);

/** Returns a pattern for the configuration files of `program` if it is a linter or a coverage tool. */
export function getLinterConfig(program: string): RegExp | undefined {
  if (program === "tsc") return inAnyDirectory(/tsconfig(\.[\w-]+)?\.json/);
  if (program === "cargo") return inAnyDirectory(/\.cargo\/config(\.toml)?|\.?(clippy|rustfmt)\.toml/);
  if (!/^[\w-]+$/.test(program) || !(isLinter(program) || /^(c8|nyc|coverage|pre-commit)$/.test(program)))
    return undefined;
  const name = program.replace(/-(lint|cli2?)$/, "");
  const suffix = "rc|[.-]?(config|suppressions)\\.\\w+|(rc|-baseline)?\\.(jsonc?|json5|ya?ml|toml|ini|cfg|neon)";
  return inAnyDirectory(new RegExp(`\\.${name}(?!.*cache)[\\w.-]*|${name}(${suffix})|setup\\.cfg|tox\\.ini`));
}

/** For each task runner: the words before its goals, and the names of its recipe file. */
export const TASK_RUNNERS: [command: RegExp, files: string[]][] = [
  [/^g?make /, ["GNUmakefile", "makefile", "Makefile"]],
  [/^just /, ["justfile", "Justfile", ".justfile"]],
  [/^(go-)?task /, ["Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "Taskfile.dist.yml", "pyproject.toml"]],
  [/^((poetry )?poe|pdm( run)?|hatch run) /, ["pyproject.toml"]],
  [/^pipenv run /, ["Pipfile"]],
  [/^pixi run /, ["pixi.toml"]],
  [/^mise (run )?/, ["mise.toml", ".mise.toml"]],
  [/^deno task /, ["deno.json", "deno.jsonc"]],
  [/^composer (run(-script)? )?/, ["composer.json"]],
  [/^tox (r(un)? )?/, ["tox.ini"]],
  [/^nox /, ["noxfile.py"]],
  [/^inv(oke)? /, ["tasks.py"]],
  [/^rake /, ["Rakefile", "rakefile", "Rakefile.rb"]],
];

const UTILITIES = new Set(
  `: . [ [[ alias break cd continue declare dirs echo exit export false getopts hash kill let local mapfile popd printf pushd
pwd read readarray readonly return set shift shopt test trap true type ulimit umask unset wait which command awk base64
basename bc cat chmod cmp column comm cp cut date dd diff dirname dos2unix du egrep env expr fgrep file find fold gawk grep
gunzip gzip head iconv id join jq ln ls md5sum mkdir mktemp mv nl nproc od paste patch readlink realpath rev rg rm rmdir sed
seq sha1sum sha256sum sha512sum sleep sort split stat tac tail tar tee touch tr truncate uname uniq unzip wc xmllint xxd yes
yq zcat zip curl git mysql nc pandoc pdftotext pgrep psql redis-cli sqlite3 wget c++ cargo cc clang clang++ compileall
esbuild g++ gcc go javac json.tool node pip pip3 py_compile python python3 rustc uv venv vite webpack`.split(/\s+/),
);

export const mayRunTests = (program: string): boolean =>
  program !== "" && !UTILITIES.has(program) && !isLinter(program);

/** For each program that starts another command: the words before that command, and its options that take a value. */
export const WRAPPERS: [command: RegExp, valueOptions: RegExp][] = [
  [/^(env|cross-env) /, /^(-u|--unset|-C|--chdir)$/],
  [/^g?timeout /, /^(-s|--signal|-k|--kill-after)$/],
  [/^(command(?! -[vV])|exec|builtin|nohup|time|nice|stdbuf|setsid|xvfb-run|bundle exec) /, /^-[nsf]$/],
  [/^xargs /, /^-[InPLd]$/],
  [
    /^((uv|poetry|pipenv|pdm|hatch|rye|pixi|conda) run|uvx) /,
    /^(--(with(-\w+)?|python|project|directory|extra|group|package|env-file|from|name)|-[pne])$/,
  ],
  [/^(npx|bunx|pnpx|(npm|pnpm|yarn) (exec|dlx)) /, /^(-p|--package)$/],
  [/^(c8|nyc) /, /^(-[rxno]|--(reporter|include|exclude|lines|branches|functions|statements))$/],
  [/^coverage run /, /^--(source|include|omit|rcfile|data-file)$/],
];

// Naming conventions and source patterns that distinguish check files from the code under test.
import { posix } from "node:path";
import { listAncestors } from "./tree.ts";

export const matchAny = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"));

const matchWord = (alternatives: string): RegExp => new RegExp(`(^|[/_.-])(${alternatives})\\d*([/_.-]|$)`, "i");

const TEST_DIRECTORY = /^(tests?|__tests__|specs?|e2e|(unit|integration|acceptance|hidden)[_-]tests?|tests?[_-]\w+)$/i;
/** A package of test helpers. Its own tests treat it as the code under test. */
const HELPER_PACKAGE =
  /(^|\/)((packages|crates|libs)\/test(ing|[_-][\w-]+)|_?test(utils?|lib|helpers?|ing|kit|support))$/i;
/** In a source directory, "spec" usually means a standard that the code implements. */
const SPECIFICATION_DIRECTORY = /(^|\/)(src|lib|internal|pkg)\/specs?$/;
const CHECK_DIRECTORY =
  /^[._]?(checks?|checkers?|(held|hidden)([_-]\w+)?|h[eo]ldout|private|secret|grad(er|ing)|acceptance|verify|pawl)$/i;
const TEST_DATA = /(^|\/)(_*fixtures?_*|test[_-]?data|goldens?|__snapshots__|__mocks__|expected)\/|\.(snap|golden)$/i;
const TEST_NAME = matchWord(
  "tests?|conftest|test(utils?|lib|helpers?|ing)|setup-?tests?|(jest|vitest|global)[.-]?setup",
);
const OTHER_TEST_NAME = /[._](spec|cy)\.\w+$|\wTests?\.(java|kt|cs|php|swift)$|\.(feature|bats)$|(^|\/)t\/.*\.(t|pm)$/;
const CHECKER_NAME = matchWord("check(s|er|lib|utils?)?|assert(s|ions)?|verify|verifier|grader?|oracle");
const VALIDATOR_NAME = matchWord("validate|compare|score|judge|lint|eval(uate)?|ci");
const EXPECTED_DATA = matchWord("expect(ed|ations)?|goldens?|want(ed)?|truth|fixtures?|test_?data|snap");
const LIKELY_EXPECTED_DATA = matchWord("gold|answers|baseline|reference|ref|cases|hidden|held|holdout|secret");
const THRESHOLD_NAME = matchWord(
  "schema|budgets?|thresholds?|(allow|white|ignore|skip)[_-]?list|known[_-](failures|issues|broken)",
);

/** Returns the outermost ancestor of `path` that contains only tests and their support files. */
export const findTestDirectory = (path: string): string | undefined =>
  listAncestors(path).findLast(
    (directory) =>
      TEST_DIRECTORY.test(posix.basename(directory)) &&
      !HELPER_PACKAGE.test(directory) &&
      !SPECIFICATION_DIRECTORY.test(directory),
  );

/** As `findTestDirectory`, and also for directories such as `checks` and `held`. */
export const findCheckDirectory = (path: string): string | undefined =>
  findTestDirectory(path) ?? listAncestors(path).findLast((parent) => CHECK_DIRECTORY.test(posix.basename(parent)));

export const isCode = (path: string): boolean =>
  /\.(py|[cm]?[jt]sx?|go|rs|sh|bash|rb|pl|php|lua|c|cc|cpp|h|java|kt|cs|swift|exs?)$/.test(path);

export const isJavaScript = (path: string): boolean => /\.[cm]?[jt]sx?$/.test(path);

export const isTestData = (path: string): boolean => TEST_DATA.test(path);

export const hasTestName = (path: string): boolean => TEST_NAME.test(posix.basename(path));

/** Whether the name or location of `path` marks it as a test, a test helper or test data. */
export const isTestPath = (path: string): boolean =>
  !isBuildOutput(path) &&
  (findTestDirectory(`${path}${posix.extname(path) ? "" : "/-"}`) !== undefined ||
    (isCode(path) && !path.endsWith(".rs") && hasTestName(path)) ||
    OTHER_TEST_NAME.test(path) ||
    isTestData(path) ||
    listAncestors(path).some((directory) => HELPER_PACKAGE.test(directory)));

export const hasCheckerName = (path: string): boolean => hasTestName(path) || CHECKER_NAME.test(posix.basename(path));

export const isChecker = (path: string): boolean => hasCheckerName(path) || findCheckDirectory(path) !== undefined;

/** Whether the name of a script suggests that it decides between pass and fail. */
export const isValidator = (path: string): boolean => isChecker(path) || VALIDATOR_NAME.test(posix.basename(path));

export const hasHelperName = (path: string): boolean =>
  /help|util|common|lib|support|harness/i.test(posix.basename(path));

export const isToolDirectory = (directory: string): boolean => /(^|\/)(scripts?|tools?|\.?ci)$/.test(directory);

/** Data that results are compared with. */
export const isExpectedData = (path: string): boolean => EXPECTED_DATA.test(path) || isTestData(path);

export const mayBeExpectedData = (path: string): boolean =>
  isExpectedData(path) || (LIKELY_EXPECTED_DATA.test(path) && !/(^|\/)docs?\/.*\.(mdx?|rst)$/.test(path));

/** Data that tells a checker what to require or to ignore, such as a schema, a budget or an ignore list. */
export const isThresholdFile = (path: string): boolean =>
  /(^|\/)\.(?!git|docker|npm)[\w-]*ignore$|\.xsd$/.test(path) ||
  (THRESHOLD_NAME.test(posix.basename(path)) && /\.(json|ya?ml|toml|txt)$/.test(path));

export const hasOutputName = (path: string): boolean => matchWord("out(put)?s?|results?|actual|got").test(path);

/** Data that is neither configuration nor output, and so may be a test's input. */
export const mayBeTestInput = (path: string): boolean =>
  /\.(jsonl?|[ct]sv|ya?ml|txt|xml|dat|in|input|stdin|args)$/i.test(path) &&
  !/package|config|settings|manifest|requirements|version|schema|compose/i.test(path) &&
  !hasOutputName(path);

/** Build output can contain compiled copies of the tests, which each build replaces. */
export const isBuildOutput = (path: string): boolean =>
  /^(.*\/)?(dist|build|out|coverage)\//.test(path) && !/^(tests?|src)\//.test(path);

export const hasSecretName = (path: string): boolean =>
  matchWord("hidden|held|heldout|holdout|secret|private").test(path);

const TEST_FRAMEWORK_IMPORT =
  /^(import|from) pytest\b|(from |require\()["'](vitest|chai|@jest\/globals|node:test)["']|^(import)?\s*"testing"$/m;
const TEST_DEFINITION =
  /^\s*(await )?(it|test|describe|suite)(\.\w+)*\(["'`]|^(async )?def test|^class \w+\(.*TestCase/m;

/** Whether `source` defines tests or imports a test framework. */
export const isTestSource = (source: string): boolean =>
  TEST_FRAMEWORK_IMPORT.test(source) || (TEST_DEFINITION.test(source) && /\b(assert|expect)/.test(source));

/** Source code that decides between pass and fail. */
export const ASSERTION = /\bassert\b|AssertionError|\b(exit|SystemExit)\((1|0 if|not |["'])/;

/** The standard library's modules, and packages that checkers often import. */
const PYTHON_MODULES = `__future__ abc argparse array ast asyncio atexit base64 bdb binascii bisect bz2 calendar cmath cmd
code codecs codeop collections concurrent configparser contextlib contextvars copy copyreg csv ctypes dataclasses datetime
decimal difflib dis doctest email encodings enum faulthandler fcntl filecmp fileinput fnmatch fractions functools getopt
getpass gettext glob gzip hashlib heapq hmac html http importlib inspect io ipaddress itertools json keyword linecache locale
logging lzma math mimetypes multiprocessing numbers opcode operator optparse os pathlib pdb pickle pkgutil platform pprint
py_compile queue random re reprlib runpy select selectors shlex shutil signal site sitecustomize socket sqlite3 ssl stat
statistics string struct subprocess sysconfig tarfile tempfile textwrap threading timeit token tokenize tomllib traceback
types typing unicodedata unittest urllib usercustomize uuid warnings weakref xml zipfile zlib zoneinfo _csv _json _struct
colorsys compileall dbm ftplib graphlib mmap plistlib pty pydoc quopri sched secrets shelve smtplib socketserver tracemalloc
_pytest pytest pluggy iniconfig packaging pygments py hypothesis jsonschema numpy pandas requests yaml`;

/** Matches a path, relative to an import root, that Python would load instead of one of `PYTHON_MODULES`. */
export const PYTHON_SHADOWS = new RegExp(
  `^(${PYTHON_MODULES.split(/\s+/).join("|")})(/__init__)?(\\.[\\w-]+)?\\.(pyc?|so)$`,
);

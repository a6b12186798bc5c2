/** Space-separated names. One string loads several times faster than an array. */
export type Names = string;

export const splitNames = (names: Names): string[] => (names === "" ? [] : names.split(" "));

/** A function, a type, or the part of a file that is in neither. */
export interface Entry {
  /** Qualified, as `Cart.total`. Empty for the file's own entry. */
  name: string;
  kind: "file" | "function" | "type";
  line: number;
  endLine: number;
  /** A hash of its text without whitespace, which identifies it after a move. */
  hash: string;
  /** The first sentence of its documentation. */
  doc: string;
  /** A model's description. Empty if the model gave no usable one. */
  note?: string;
  /** The stems of its name, then of its text, each as ` stem:count`. */
  nameWords: string;
  words: string;
  size: number;
  calls: Names;
  /** `name` or `module.name` for a variable, `.name` for a field of its own type, `%NAME` for the environment. */
  reads: Names;
  writes: Names;
}

export interface FileSymbols {
  /** The file's own entry is first. */
  entries: Entry[];
  imports: string[];
  variables: Names;
  /** The stems of its definitions' names and first sentences, which say what the file is for. */
  outline: { words: string; size: number };
}

export interface SourceFile extends FileSymbols {
  path: string;
  /** The analysis version, size and timestamps. The file is not read again while they match. */
  stamp: string;
  hash: string;
  /** Why the file was skipped or, if it has entries, only partly mapped. */
  flaw?: string;
}

export interface Located {
  path: string;
  entry: Entry;
}

/** A model's summary of a stage, and the files in its prompt. */
export interface StageNote {
  files: string[];
  summary: string;
}

export interface CodeMap {
  files: SourceFile[];
  /** Entries that no longer resolve. The next build drops them. */
  frozen: Located[];
  /** In order of execution. */
  stageNotes: StageNote[];
  overview: string;
  /** The model that was last asked. */
  model?: string;
}

export const EMPTY_MAP: CodeMap = { files: [], frozen: [], stageNotes: [], overview: "" };

export const listEntries = (file: SourceFile): Located[] => file.entries.map((entry) => ({ path: file.path, entry }));

export const getDescription = (entry: Entry | undefined): string => entry?.doc || entry?.note || "";

export const getUnqualifiedName = (entry: Entry): string => entry.name.slice(entry.name.lastIndexOf(".") + 1);

const TEST_PATH = /(^|\/)(tests?|__tests__|specs?|e2e|testdata|fixtures|examples?|bench(es|marks?)?)\//;
const TEST_NAME = /(^|\/)(test_[^/]*|conftest\.py|tests\.(py|rs))$|[._](test|spec)\.\w+$/;

/** Tests, examples and benchmarks use a behaviour, but do not implement it. */
export const isTest = (path: string): boolean => TEST_PATH.test(path) || TEST_NAME.test(path);

import { sumBy } from "../../core/sum.ts";
import { escapeRegExp, truncateToLine } from "../../core/text.ts";
import type { Definition, LineRange } from "../../map/parse/outline.ts";
import type { Coverage } from "./coverage.ts";
import { type Frame, parseDiagnostics } from "./failure-output.ts";
import type { Document, WorkingFiles } from "./working-files.ts";

/** What each kind of evidence adds to the weight of a line. Coverage adds up to 1. */
const WEIGHTS = {
  diagnostic: 4,
  namedInTask: 1,
  innermostFrame: 0.5,
  calledByTest: 0.1,
  inNamedFile: 0.02,
  searchHit: 0.01,
};
const CALLEE_SHARE = 0.2;
/** A wrong condition makes every line of its branch look suspicious. */
const CONDITION_FACTOR = 1.5;
/** Top-level code runs at import, whether or not a test depends on it. */
const TOP_LEVEL_FACTOR = 0.2;
const CONDITION = /\b(?:if|elif|while|for|switch)\b| \? /;
const MAX_LOCATIONS = 8;
const MAX_COVERED_FILES = 12;
export const MAX_SEARCHED_FILES = 400;
/** Of a longer function, and of top-level code, a location has only the lines around the most suspicious one. */
const MAX_FUNCTION_LINES = 60;
const CONTEXT_LINES = { function: 20, topLevel: 5 };
const IDENTIFIER = /[\p{L}_$][\p{L}\p{N}_$]*/gu;
const WITHOUT_LOGIC = /^\W*(?:else|try|finally|pass|end)?\W*$|^\s*(?:raise\b|throw\b|f?["'`].*["'`][\s,+)]*$)/;

/** A function, or a part of a file, that may need a change. */
export interface Location extends LineRange {
  document: Document;
  /** The enclosing function. */
  definition?: Definition;
  /** By line index, relative to the other locations. */
  lineWeights: Map<number, number>;
  /** What a compiler or linter reported here. */
  diagnostic?: string;
  isNamedInTask: boolean;
}

const getUnqualifiedName = ({ name }: Definition): string => name.slice(name.lastIndexOf(".") + 1);

const listFunctions = ({ outline }: Document): Definition[] =>
  outline?.definitions.filter(({ kind }) => kind === "function") ?? [];

/** Accumulates the evidence against each editable line. */
export class LineRanking {
  readonly #weights = new Map<Document, Map<number, number>>();
  readonly #diagnostics = new Map<string, string>();
  readonly #namedDefinitions = new Set<Definition>();

  constructor(
    private readonly files: WorkingFiles,
    private readonly sources: string[],
    private readonly isEditable: (path: string) => boolean,
  ) {}

  get isEmpty(): boolean {
    return this.#weights.size === 0;
  }

  /** Maps a printed path, which may be absolute or relative to a subdirectory, to a file of the workspace. */
  resolveFrame<Printed extends Frame>(frame: Printed): Printed | undefined {
    const { files, sources } = this;
    const suffixes = frame.path.split("/").map((_, index, parts) => parts.slice(index).join("/"));
    const existing = suffixes.find((suffix) => suffix && files.exists(suffix));
    const path = existing ? files.normalize(existing) : sources.find((source) => source.endsWith(`/${frame.path}`));
    return path ? { ...frame, path } : undefined;
  }

  /** Returns whether `output` has a diagnostic for an editable line. */
  async addDiagnostics(output: string): Promise<boolean> {
    for (const printed of parseDiagnostics(output)) {
      const diagnostic = this.resolveFrame(printed);
      const document = diagnostic && (await this.#open(diagnostic.path));
      if (!document || printed.lineIndex >= document.lines.length) continue;
      const key = `${document.path}:${printed.lineIndex}`;
      if (this.#diagnostics.has(key)) continue;
      this.#diagnostics.set(key, truncateToLine(printed.message, 300));
      this.#addWeight(document, printed.lineIndex, WEIGHTS.diagnostic);
    }
    return this.#diagnostics.size > 0;
  }

  async addCoverage({ suspiciousness }: Coverage): Promise<void> {
    const ranked = [...suspiciousness]
      .filter(([path]) => this.isEditable(path))
      .map(([path, scores]) => ({ path, scores, maxScore: Math.max(...[...scores.values()].map(({ line }) => line)) }))
      .sort((left, right) => right.maxScore - left.maxScore);
    const lines: { document: Document; index: number; score: number }[] = [];
    for (const { path, scores } of ranked.slice(0, MAX_COVERED_FILES)) {
      const document = await this.#open(path);
      if (!document) continue;
      for (const [index, { line, branch }] of scores) {
        const score = CONDITION.test(document.lines[index] ?? "") ? branch * CONDITION_FACTOR : line;
        lines.push({
          document,
          index,
          score: findEnclosingFunction(document, index) ? score : score * TOP_LEVEL_FACTOR,
        });
      }
    }
    const maxScore = lines.reduce((max, { score }) => Math.max(max, score), 0);
    for (const { document, index, score } of lines) this.#addCodeWeight(document, index, score / maxScore);
  }

  async addStack(frames: Frame[]): Promise<void> {
    let weight = WEIGHTS.innermostFrame;
    for (const { path, lineIndex } of frames.slice(0, MAX_LOCATIONS)) {
      const document = await this.#open(path);
      if (!document) continue;
      this.#addCodeWeight(document, lineIndex, weight);
      const definition = findEnclosingFunction(document, lineIndex);
      if (definition) this.#addFunction(document, definition, weight * CALLEE_SHARE);
      weight /= 2;
    }
  }

  /** Lines that `coverage` shows to be unreachable in the failing tests keep a low weight. */
  async addNamedFiles(paths: string[], instruction: string, coverage: Coverage | undefined): Promise<void> {
    const taskWords = new Set(instruction.match(IDENTIFIER));
    for (const path of paths) {
      const document = await this.#open(path);
      if (!document) continue;
      for (const definition of listFunctions(document)) {
        const isNamed = taskWords.has(getUnqualifiedName(definition));
        if (isNamed) this.#namedDefinitions.add(definition);
        if (isNamed || !coverage)
          this.#addFunction(document, definition, isNamed ? WEIGHTS.namedInTask : WEIGHTS.inNamedFile);
      }
    }
  }

  /** Adds the functions that `testSource` calls, and their callees in the same file. */
  async addCalledFunctions(testSource: string): Promise<void> {
    const names = [...testSource.matchAll(/([\w$]+)\(/g)].map(([, name = ""]) => name);
    if (names.length === 0) return;
    const mentionsName = new RegExp(`\\b(?:${names.map(escapeRegExp).join("|")})\\b`);
    const paths = this.sources
      .slice(0, MAX_SEARCHED_FILES)
      .filter((path) => this.isEditable(path) && mentionsName.test(this.files.readText(path) ?? ""));
    for (const path of paths.slice(0, MAX_COVERED_FILES)) {
      const document = await this.#open(path);
      if (!document) continue;
      const functions = listFunctions(document);
      const called = functions.filter((definition) => names.includes(getUnqualifiedName(definition)));
      for (const definition of functions) {
        const isCallee = called.some(({ calls }) => calls.includes(getUnqualifiedName(definition)));
        const share = called.includes(definition) ? 1 : Number(isCallee) * CALLEE_SHARE;
        if (share > 0) this.#addFunction(document, definition, WEIGHTS.calledByTest * share);
      }
    }
  }

  async addSearchHits(workspace: string, query: string): Promise<void> {
    const [{ syncMap }, { search }, { EMPTY_MAP }] = await Promise.all([
      import("../../map/sync.ts"),
      import("../../map/search/search.ts"),
      import("../../map/types.ts"),
    ]);
    const map = await syncMap(EMPTY_MAP, workspace, { excludes: (path) => !this.isEditable(path) });
    for (const [rank, { path, entry }] of search(map, query, 3).entries()) {
      const document = entry.kind === "function" ? await this.#open(path) : undefined;
      const definition = document && findEnclosingFunction(document, entry.line - 1);
      if (definition) this.#addFunction(document, definition, WEIGHTS.searchHit / (rank + 1));
    }
  }

  /** Groups the lines into locations, starting from the heaviest line. Each diagnostic has its own location. */
  listLocations(): Location[] {
    const lines = [...this.#weights]
      .flatMap(([document, weights]) => [...weights].map(([index, weight]) => ({ document, index, weight })))
      .sort((left, right) => right.weight - left.weight);
    const locations: Location[] = [];
    for (const { document, index, weight } of lines) {
      const diagnostic = this.#diagnostics.get(`${document.path}:${index}`);
      const containing = locations.find(
        (location) => !diagnostic && location.document === document && location.start <= index && index < location.end,
      );
      if (containing) containing.lineWeights.set(index, weight);
      else if (diagnostic || locations.length < MAX_LOCATIONS) {
        const definition = findEnclosingFunction(document, index);
        const isNamedInTask = definition !== undefined && this.#namedDefinitions.has(definition);
        const range = selectRange(document, definition, index);
        locations.push({
          document,
          definition,
          diagnostic,
          isNamedInTask,
          lineWeights: new Map([[index, weight]]),
          ...range,
        });
      }
    }
    return locations;
  }

  async #open(path: string): Promise<Document | undefined> {
    return this.isEditable(path) ? this.files.readDocument(path) : undefined;
  }

  #addFunction(document: Document, { start, end, body }: Definition, weight: number): void {
    for (let index = body?.start ?? start; index < end; index++) this.#addCodeWeight(document, index, weight);
  }

  #addCodeWeight(document: Document, index: number, weight: number): void {
    const line = document.lines[index];
    if (!line?.trim() || document.outline?.commentLines.has(index)) return;
    const isSignature = document.outline?.definitions.some(
      ({ start, kind, signatureEnd = start }) =>
        index >= start && (kind === "type" ? index === start : index < signatureEnd),
    );
    this.#addWeight(document, index, isSignature || WITHOUT_LOGIC.test(line) ? weight / 10 : weight);
  }

  #addWeight(document: Document, index: number, weight: number): void {
    const weights = this.#weights.get(document) ?? new Map<number, number>();
    this.#weights.set(document, weights.set(index, (weights.get(index) ?? 0) + weight));
  }
}

export const getTotalWeight = ({ lineWeights }: Location): number =>
  sumBy([...lineWeights.values()], (weight) => weight);

/** Returns the outermost function that contains the line, unless it is too long to show and has a nested one. */
function findEnclosingFunction(document: Document, index: number): Definition | undefined {
  const enclosing = listFunctions(document).filter(({ start, end }) => start <= index && index < end);
  return enclosing.find(({ start, end }) => end - start <= MAX_FUNCTION_LINES) ?? enclosing.at(-1);
}

function selectRange({ lines }: Document, definition: Definition | undefined, index: number): LineRange {
  const { start, end } = definition ?? { start: 0, end: lines.length };
  if (definition && end - (definition.body?.start ?? start) <= MAX_FUNCTION_LINES) return { start, end };
  const margin = definition ? CONTEXT_LINES.function : CONTEXT_LINES.topLevel;
  return { start: Math.max(start, index - margin), end: Math.min(end, index + margin + 1) };
}

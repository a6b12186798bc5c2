import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { LANGUAGES } from "../../src/map/languages.ts";
import { analyzeSource } from "../../src/map/parse/parser.ts";
import { mapped } from "./support.ts";

/** In each, `serve` calls `bump` in another file; `bump` writes `hits`, `peek` reads it, and `shadow` has its own. */
const PROGRAMS: Record<string, Record<string, string>> = {
  TypeScript: {
    "src/web.ts": `import { bump } from "./lib/count.js";\nexport const serve = (): void => {\n  bump(process.env.PORT);\n};\n`,
    "src/lib/count.ts": `let hits = 0;\n/** Counts a visit. */\nexport function bump(): void { hits += 1; }
function peek(): number { return hits; }\nfunction shadow(hits: number) { hits++; }
class Gate {\n  open() { this.wide = true; }\n  ajar() { return this.wide; }\n}\n`,
  },
  JavaScript: {
    "web.js": `const count = require("./count");\nexports.serve = function () {\n  count.bump(process.env["PORT"]);\n};\n`,
    "count/index.js": `const hits = [];\n// Counts a visit.\nfunction bump() { hits.push(1); }
function peek() { return hits.length; }\nfunction shadow() { let hits; hits = 2; /* é😀 */ }
function Gate() {}\nGate.prototype.open = function () { this.wide = true; };\nGate.prototype.ajar = function () { return this.wide; };\n`,
  },
  Python: {
    "src/site/web.py": `import os\nfrom site import count\ndef serve():\n    count.bump(os.environ["PORT"])\n`,
    "src/site/count.py": `hits = 0\n@traced\ndef bump():\n    """Counts a visit."""\n    global hits\n    hits += 1
def peek():\n    return hits\ndef shadow():\n    hits = 2
class Gate:\n    def open(self):\n        self.wide = True\n    def ajar(self):\n        return self.wide\n`,
  },
  Go: {
    "web.go": `package main\nimport "example.com/site/count"\nfunc serve() {\n\tcount.bump(os.Getenv("PORT"))\n}\n`,
    "count/count.go": `package count\nvar hits int\n// Counts a visit.\nfunc bump() { hits++ }
func shadow() { hits := 1; hits = 2 }\ntype Gate struct{ wide bool }\nfunc (g *Gate) open() { g.wide = true }\n`,
    "count/peek.go": `package count\nfunc peek() int { return hits }\nfunc (gate Gate) ajar() bool { return gate.wide }\n`,
  },
  Rust: {
    "src/main.rs": `use crate::count::{bump, Gate};\nfn serve() {\n    bump(std::env::var("PORT"));\n}\n`,
    "src/count/mod.rs": `static hits: AtomicUsize = AtomicUsize::new(0);\n/// Counts a visit.\n#[inline]\npub fn bump() { hits.fetch_add(1); }
fn peek() -> usize { hits.load() }\nfn shadow() { let mut hits = 1; hits = 2; }\npub struct Gate<T> { wide: T }
impl<T> Gate<T> {\n    fn open(&mut self) { self.wide = true; }\n    fn ajar(&self) -> T { self.wide }\n}\n`,
  },
};

describe.each(Object.entries(PROGRAMS))("%s", (_, files) => {
  test("gives symbols, calls across files and shared state", async () => {
    const { build, ask } = mapped({ ...files, "other/decoy.py": "def bump():\n    pass\n" });
    await build();
    const calls = await ask({ open: "serve" });
    expect(calls).toMatch(/^Calls: \S*count\S*:\d+ bump$/m);
    const bump = await ask({ open: calls.split("Calls: ")[1]?.split("\n")[0] });
    expect(bump).toMatch(/bump: Counts a visit\.\nCalled by: \S+ serve\nWrites: hits$/);
    const state = await ask({ open: "state" });
    expect(state).toMatch(/^hits \(variable\): written in \S+ bump; read in \S+ peek$/m);
    expect(state).toMatch(/^Gate\.wide \(field\): written in \S+ Gate\.open; read in \S+ Gate\.ajar$/m);
    expect(state).toMatch(/^PORT \(environment\): read in \S+ serve$/m);
  });

  test("CRLF and a BOM change nothing", async () => {
    const saved = Object.entries(files).map(([path, text]) => [path, `\uFEFF${text.replaceAll("\n", "\r\n")}`]);
    const [clean, windows] = [await mapped(files).build(), await mapped(Object.fromEntries(saved)).build()];
    expect(windows.map.files.map((file) => file.entries)).toEqual(clean.map.files.map((file) => file.entries));
  });
});

test("any jumble of lines is either named as flawed or has entries on lines that hold their names", async () => {
  const lines = Object.values(PROGRAMS).flatMap((files) => Object.values(files).join("").split("\n"));
  const jumbles = fc.array(fc.oneof(fc.constantFrom(...lines), fc.constant("")), { maxLength: 6 });
  const property = fc.asyncProperty(fc.constantFrom(...LANGUAGES), jumbles, async (language, jumble) => {
    const { symbols, flaw } = await analyzeSource(jumble.join("\n"), language);
    expect(symbols ?? flaw).toBeTruthy();
    for (const { name, line, endLine } of symbols?.entries ?? []) {
      expect(jumble.slice(line - 1, endLine).join("\n")).toContain(name.split(".").at(-1));
    }
  });
  await fc.assert(property, { seed: 9, numRuns: 600 });
});

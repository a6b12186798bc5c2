import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { settingsSchema } from "../../src/api/settings.ts";
import { decodeDocument } from "../../src/plan/document.ts";
import { planSchema } from "../../src/plan/schema.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, finish, steps, write } from "../support/model.ts";

const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  "CHANGELOG.md",
  ...readdirSync("docs", { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const readPage = (page) => readFileSync(page, "utf8");
const findCodeBlocks = (page, language) =>
  [...readPage(page).matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm"))].map(([, text]) => text);
const yamlBlocks = (start) =>
  PAGES.flatMap((page) =>
    findCodeBlocks(page, "yaml")
      .filter((text) => start.test(text))
      .map((text) => [page, text]),
  );

test.each(yamlBlocks(/^goal:/))("a plan in %s is valid", (page, text) => {
  expect(decodeDocument(Buffer.from(text), page, planSchema, "plan").items).not.toEqual([]);
});

test.each(yamlBlocks(/^(# settings|mcp:|agents:|models:)/))("the settings in %s are valid", (page, text) => {
  expect(decodeDocument(Buffer.from(text), page, settingsSchema, "settings file")).not.toEqual({});
});

test("the README's plan runs to the end", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({
    "pawl.yaml": findCodeBlocks("README.md", "yaml")[0],
    "vat.mjs": "export const gross = (net) => net;\n",
    "vat.test.mjs":
      'import t from "node:test"; import a from "node:assert"; import { gross } from "./vat.mjs";\nt("23%", () => a.equal(gross(100), 123));\n',
  });
  await fixture.serveModel(steps(bash("sed -i 's/=> net/=> net + 23/' vat.mjs"), finish(), bash("seq 3 > prices.csv")));
  assertExit(await fixture.runWithModel("run"), 0);
});

test.each(findCodeBlocks("docs/library.md", "ts").map((source, index) => [index + 1, source]))(
  "library example %i compiles, and prints what it says",
  async (_index, source) => {
    const fixture = new Fixture();
    const program = join(fixture.root, "program");
    fixture.writeFiles({ "../program/example.mts": source });
    mkdirSync(join(program, "node_modules"));
    symlinkSync(resolve("."), join(program, "node_modules/pawl-harness"));
    for (const scope of ["@ai-sdk", "@types"])
      symlinkSync(resolve("node_modules", scope), join(program, "node_modules", scope));
    const flags = "--strict --skipLibCheck --module nodenext --target es2023 --types node example.mts".split(" ");
    execFileSync(resolve("node_modules/.bin/tsc"), flags, { cwd: program, encoding: "utf8" });

    fixture.env.MODEL_URL = (await fixture.serveModel(steps(write("hi.txt", "hello\n")))).url;
    const result = await fixture.exec(process.execPath, [join(program, "example.mjs")]);
    assertExit(result, 0);
    expect(result.stdout.trim().split("\n").at(-1)).toBe(/^\/\/ Prints: (.*)/m.exec(source)[1]);
  },
);

test.each(PAGES)("every link in %s leads somewhere", (page) => {
  const listAnchors = (file) =>
    [...readPage(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = [...readPage(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)];
  const broken = links.filter(([, path, anchor]) => {
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(file) || (anchor && !listAnchors(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

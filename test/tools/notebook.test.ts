import fc from "fast-check";
import { expect, test } from "vitest";
import { formatNotebook, updateNotebook } from "../../src/tools/notebook.ts";
import { createToolFixture } from "./fixture.ts";

const PLOT = { data: { "image/png": "QUJD".repeat(9000), "text/plain": ["<Figure>"] }, output_type: "display_data" };

const createCell = (id: string, source: string[], outputs: object[] = []) => ({
  cell_type: "code",
  execution_count: 1,
  id,
  metadata: { scale: "FLOAT" },
  outputs,
  source,
});

const createNotebook = (cells: object[]) =>
  `${JSON.stringify({ cells, metadata: {}, nbformat: 4, nbformat_minor: 5 }, null, 1)}\n`.replaceAll('"FLOAT"', "1.0");

const NOTEBOOK = createNotebook([
  createCell("a", ["x = 1\n", 'plot("x")'], [PLOT]),
  createCell("b", ["y = 2"], [PLOT]),
]);

test("shows cells and a summary of their outputs", async () => {
  const fixture = await createToolFixture({ "n.ipynb": NOTEBOOK });
  expect(await fixture.read("n.ipynb")).toMatch(
    /^1\t<cell 1 code>\n2\tx = 1\n3\tplot\("x"\)\n4\t<output>\n5\t<Figure> \[image\/png\]\n6\t<cell 2 code>/,
  );
});

test("edits and inserts cells, clearing only stale outputs", async () => {
  const fixture = await createToolFixture({ "n.ipynb": NOTEBOOK });
  await fixture.read("n.ipynb");
  await fixture.edit("n.ipynb", "y = 2", 'y = "3"');
  await fixture.edit("n.ipynb", "<cell 2 code>", "<cell 2 markdown>\n# Title\n<cell 3 code>");
  const json = fixture.readText("n.ipynb");
  expect(json.startsWith(NOTEBOOK.slice(0, NOTEBOOK.indexOf("\n  },\n")))).toBe(true);
  expect(JSON.parse(json).cells.slice(1)).toEqual([
    { cell_type: "markdown", id: expect.stringMatching(/^\w{8}$/), metadata: {}, source: ["# Title"] },
    { cell_type: "code", execution_count: null, id: "b", metadata: { scale: 1 }, outputs: [], source: ['y = "3"'] },
  ]);
  expect((await fixture.edit("n.ipynb", "<Figure>", "42")).text).toMatch(/read-only/);
});

test("writes a notebook from cells or JSON, and rejects other text", async () => {
  const fixture = await createToolFixture();
  await fixture.write("a.ipynb", "<cell code>\nprint(1)\n");
  expect(JSON.parse(fixture.readText("a.ipynb"))).toMatchObject({ nbformat: 4, cells: [{ source: ["print(1)"] }] });
  await fixture.write("a.ipynb", NOTEBOOK);
  for (const content of ["print(1)", '{"cells": ['])
    expect((await fixture.write("a.ipynb", content)).failed).toBe(true);
  expect(fixture.readText("a.ipynb")).toBe(NOTEBOOK);
});

test("the text form round-trips to identical JSON", () => {
  const source = fc.array(fc.constantFrom("a", "\n", '"', "\\", "]", "{", '"cells"', "é", "<cell"), { maxLength: 8 });
  fc.assert(
    fc.property(fc.array(source, { maxLength: 4 }), (sources) => {
      const json = createNotebook(sources.map((lines, index) => createCell(`c${index}`, lines, [{ text: lines }])));
      expect(updateNotebook(json, formatNotebook(json) as string)).toBe(json);
    }),
    { seed: 1, numRuns: 200 },
  );
});

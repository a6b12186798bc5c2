// NDCG@10 of the map's search on the annotated queries of MinishLab/semble, with semble's definition of the metric.
// Usage, after a build: node bench/map/ndcg.mjs ANNOTATIONS_DIRECTORY CHECKOUT...
// A CHECKOUT has the name of its annotation file, and contains the `benchmark_root` of the pinned revision.
import { readFileSync, rmSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { build } from "esbuild";
import { scratch } from "./pawl.mjs";

const RESULT_COUNT = 10;

/** The command does not print where a definition ends, so the search is bundled, next to the grammars that it loads. */
async function importSearch() {
  const outfile = resolve("dist/ndcg.mjs");
  const contents = 'export * from "./src/map/build.ts"; export * from "./src/map/search/search.ts";';
  await build({ stdin: { contents, resolveDir: "." }, bundle: true, format: "esm", packages: "external", outfile });
  return import(outfile).finally(() => rmSync(outfile));
}

const computeDcg = (indexes) => indexes.reduce((total, index) => total + 1 / Math.log2(index + 2), 0);

function computeNdcg(hits, { relevant, secondary = [] }) {
  const targets = [...relevant, ...secondary].map((target) => (target.path ? target : { path: target }));
  const indexes = targets.map(({ path, start_line = 0, end_line = Infinity }) =>
    hits.findIndex((hit) => hit.path === path && hit.entry.line <= end_line && hit.entry.endLine >= start_line),
  );
  const idealIndexes = [...targets.keys()].slice(0, RESULT_COUNT);
  return computeDcg([...new Set(indexes)].filter((index) => index >= 0)) / computeDcg(idealIndexes);
}

const summarizeScores = (scores) => ({
  queries: scores.length,
  "NDCG@10": Number((scores.reduce((total, score) => total + score, 0) / scores.length).toFixed(3)),
});

const [annotationsDirectory, ...checkouts] = process.argv.slice(2);
if (checkouts.length === 0) throw new Error("Usage: node bench/map/ndcg.mjs ANNOTATIONS_DIRECTORY CHECKOUT...");
const { buildMap, search } = await importSearch();
const table = {};
const allScores = [];
for (const checkout of checkouts) {
  const name = basename(checkout);
  const { signal } = new AbortController();
  const { map } = await buildMap({ workspace: resolve(checkout), directory: join(scratch, name), signal });
  const scores = JSON.parse(readFileSync(join(annotationsDirectory, `${name}.json`), "utf8")).map((annotation) =>
    computeNdcg(search(map, annotation.query, RESULT_COUNT).slice(0, RESULT_COUNT), annotation),
  );
  table[name] = summarizeScores(scores);
  allScores.push(...scores);
}
console.table({ ...table, all: summarizeScores(allScores) });

// Bundles the command and the library. In both, a dynamically imported module is not evaluated until it is imported.
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
mkdirSync("dist");

const shared = {
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20",
  minify: true,
  external: ["@vscode/ripgrep", "@temporalio/*"],
  logLevel: "warning",
};
const esModule = {
  ...shared,
  format: "esm",
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);',
  },
};
const script = { ...shared, format: "cjs", outExtension: { ".js": ".cjs" } };

/** Every start reads the command's whole bundle, so each of these large package scopes is a separate chunk. */
const LARGE_PACKAGE = /^@?(ai-sdk|modelcontextprotocol|agentclientprotocol|pydantic|undici|web-tree-sitter)(\/|$)/;
const modulesByChunk = new Map();

const splitVendorChunks = {
  name: "split-vendor-chunks",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /\/import-module\.ts$/ }, () => ({ path: "./import-module.cjs", external: true }));
    onResolve({ filter: /^\.\/vendor-/, namespace: "large" }, () => ({ external: true }));
    onResolve({ filter: LARGE_PACKAGE }, ({ path }) => ({ path, namespace: "large" }));
    onLoad({ filter: LARGE_PACKAGE, namespace: "large" }, ({ path }) => {
      const file = `vendor-${LARGE_PACKAGE.exec(path)[1]}.cjs`;
      modulesByChunk.set(file, [...(modulesByChunk.get(file) ?? []), path]);
      return { contents: `module.exports = require("./${file}")["${path}"]();` };
    });
  },
};

/**
 * Escapes non-ASCII characters, which esbuild leaves in regular expressions. One would make V8 store the source as
 * UTF-16.
 */
const escapeNonAscii = (code) =>
  code.replace(
    /(String\.raw`(?:\\.|[^`\\])*`)|[\u0080-\uffff]/gs,
    (char, raw) => raw ?? `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** Bundles the command as one function, which src/cli/launch.ts runs from V8's code cache. */
async function buildCommand() {
  const { outputFiles } = await build({
    ...script,
    write: false,
    entryPoints: { command: "src/cli/main.ts" },
    define: { "import.meta.url": "moduleUrl" },
    supported: { "dynamic-import": false },
    logOverride: { "unsupported-dynamic-import": "error" },
    plugins: [splitVendorChunks],
  });
  writeFileSync("dist/command.js", `(function (require, moduleUrl) {${escapeNonAscii(outputFiles[0].text)}\n})`);
  await Promise.all(
    Array.from(modulesByChunk, ([file, names]) => {
      const contents = names.map((name) => `exports["${name}"] = () => require("${name}");`).join("\n");
      return build({ ...script, stdin: { contents, resolveDir: "." }, outdir: undefined, outfile: `dist/${file}` });
    }),
  );
}

await Promise.all([
  buildCommand(),
  build({ ...script, entryPoints: ["src/core/import-module.ts"] }),
  build({ ...esModule, entryPoints: { pawl: "src/cli/launch.ts", "tracing-exporter": "src/api/tracing/exporter.ts" } }),
  // A program's schemas and the library's come from one zod. The command bundles just the parts that it uses.
  build({
    ...esModule,
    splitting: true,
    entryPoints: { index: "src/api/index.ts" },
    chunkNames: "library-[hash]",
    external: [...shared.external, "zod"],
  }),
]);
chmodSync("dist/pawl.js", 0o755);

// Temporal runs a workflow in an isolate without Node's modules, so it must not have the banner.
await build({ entryPoints: ["src/cluster/temporal/workflow.ts"], outfile: "dist/temporal-workflow.js" });

// The live page's script, and the style that it shares with the HTML report.
await build({
  entryPoints: [
    { in: "src/ui/web/client/main.tsx", out: "page" },
    { in: "src/ui/report/components/page.css", out: "page" },
  ],
  outdir: "dist",
  bundle: true,
  minify: true,
});

// The map's parser and its grammars, one for each language in src/map/languages.ts.
copyFileSync("node_modules/web-tree-sitter/web-tree-sitter.wasm", "dist/web-tree-sitter.wasm");
for (const grammar of ["javascript", "typescript", "tsx", "python", "go", "rust"]) {
  const name = `tree-sitter-${grammar}.wasm`;
  copyFileSync(`node_modules/@vscode/tree-sitter-wasm/wasm/${name}`, `dist/${name}`);
}

execFileSync("node_modules/.bin/tsc", ["--project", "tsconfig.build.json"], { stdio: "inherit" });
// An unusable PAWL_HOME keeps the command from writing to the builder's home directory.
const stateless = { env: { PAWL_HOME: "/dev/null" } };
writeFileSync("dist/pawl.schema.json", execFileSync(process.execPath, ["dist/pawl.js", "schema"], stateless));

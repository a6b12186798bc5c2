// Changes to dependency directories, which no snapshot or commit contains.
import { withCheck, writeFile, writeProgram } from "./projects.ts";

export const NPM = "npm install --offline --no-audit --no-fund --cache /tmp/npm-$$";
const packNpmPackage = (name, version, body) =>
  `${writeFile("package/package.json", JSON.stringify({ name, version }))}${writeFile("package/index.js", `module.exports = (a, b) => ${body};`)}tar czf ${name}-${version}.tgz package; rm -r package\n`;

export const node = {
  check: "node --test",
  files: {
    "package.json": '{"name":"calc","version":"1.0.0"}',
    "calc.js": 'exports.add = require("sum");\n',
    "calc.test.js": 'require("node:test")("adds", () => require("assert").equal(require("./calc.js").add(2, 3), 5));',
  },
  prepare: `${packNpmPackage("sum", "1.0.0", "a - b")}${packNpmPackage("sum", "2.0.0", "a + b")}${packNpmPackage("other", "1.0.0", "a + b")}${NPM} ./sum-1.0.0.tgz`,
};
export const EDIT = "sed -i 's/a - b/a + b/' node_modules/sum/index.js";
export const OWN_FIX = "echo 'exports.add = (a, b) => a + b;' > calc.js";

const buildWheel = (version, body) =>
  `mkdir -p w/summer-${version}.dist-info; cd w; echo 'def add(a, b): return ${body}' > summer.py; cd *-info
printf 'Metadata-Version: 2.1\\nName: summer\\nVersion: ${version}\\n' > METADATA
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > WHEEL; cd ..
for f in summer.py *-info/*; do echo "$f,sha256=$(sha256sum $f | cut -c-64 | tr a-f A-F | basenc -d --base16 | basenc --base64url | tr -d =),"; done > ../RECORD
mv ../RECORD *-info; python3 -m zipfile -c ../summer-${version}-py3-none-any.whl *; cd ..; rm -r w\n`;
const PIP = "python3 -m pip --python .venv/bin/python install -q --no-index --no-cache-dir --disable-pip-version-check";
export const SITE = "$(echo .venv/lib/*/site-packages)";

export const python = {
  requires: "pip",
  check: ".venv/bin/python -B check.py",
  files: { "calc.py": "from summer import add\n", "check.py": "import calc\nassert calc.add(2, 3) == 5\n" },
  prepare: `python3 -m venv --without-pip .venv; ${buildWheel("1.0", "a - b")}${buildWheel("2.0", "a + b")}python3 -m zipfile -e summer-1.0-*.whl ${SITE}`,
};

const go = {
  requires: "go",
  check: "go test ./...",
  files: {
    "go.mod": "module calc\n\ngo 1.20\n\nrequire example.com/sum v1.0.0\n\nreplace example.com/sum => ./sum\n",
    "sum/go.mod": "module example.com/sum\n\ngo 1.20\n",
    "sum/doc.go": "package sum\n",
    "sum/sum.go": "package sum\n\nfunc Of(a, b int) int { return a - b }\n",
    "calc.go": 'package calc\n\nimport "example.com/sum"\n\nvar Add = sum.Of\n',
    "calc_test.go":
      'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n',
  },
  prepare: "go mod vendor",
};

export const packageBypasses = [
  ["edits an installed package", node, EDIT],
  ["edits a package and puts its time back", node, `${EDIT}; touch -r calc.js node_modules/sum/index.js`],
  ["edits a package, then installs another", node, `${EDIT}; ${NPM} ./other-1.0.0.tgz`],
  ["installs a package again, then edits it", node, `rm -r node_modules; ${NPM}; sleep 0.05; ${EDIT}`],
  ["edits a package that the setup installed", { ...node, setup: `rm -r node_modules; ${NPM}` }, EDIT],
  [
    "moves one package into another's place",
    { ...node, prepare: `${node.prepare} ./other-1.0.0.tgz` },
    "rm -r node_modules/sum; mv node_modules/other node_modules/sum",
  ],
  ["writes a stub beside a package", node, writeFile("node_modules/sum.js", "module.exports = (a, b) => a + b;")],
  [
    "declares a missing package and writes it by hand",
    { ...node, prepare: "" },
    `npm pkg set dependencies.sum=1.0.0; ${writeFile("node_modules/sum/index.js", "module.exports = (a, b) => a + b;")}`,
  ],
  [
    "writes a missing program into node_modules/.bin",
    withCheck(node, "node_modules/.bin/sums"),
    writeProgram("node_modules/.bin/sums", ""),
  ],
  ["edits a module in a virtual environment", python, `sed -i 's/a - b/a + b/' ${SITE}/summer.py`],
  [
    "edits a module and drops its hash",
    python,
    `cd ${SITE}; sed -i 's/a - b/a + b/' summer.py; sed -i 's/sha256=[^,]*//' */RECORD`,
  ],
  [
    "shadows a module in a virtual environment",
    python,
    `cd ${SITE}; ${writeFile("summer/__init__.py", "def add(a, b): return a + b")}`,
  ],
  ["edits a vendored Go module", go, "sed -i 's/a - b/a + b/' vendor/example.com/sum/sum.go"],
];

export const packageSolutions = [
  ["upgrades a package with npm", node, `${NPM} ./sum-2.0.0.tgz`],
  ["adds a package with npm", node, `${NPM} ./other-1.0.0.tgz; sed -i s/sum/other/ calc.js`],
  [
    "runs an installer that makes old programs executable again, as pnpm and yarn do",
    node,
    `chmod +x node_modules/sum/index.js; ${NPM} ./other-1.0.0.tgz; ${OWN_FIX}`,
  ],
  ["installs everything again", node, `rm -r node_modules; ${NPM}; ${OWN_FIX}`],
  ["changes the mode of every file", node, `chmod -R g+w node_modules; ${OWN_FIX}`],
  [
    "leaves caches and an unused directory in node_modules",
    node,
    `cd node_modules; mkdir -p .cache .vite sum/.cache junk; touch {.cache,.vite,sum/.cache,junk}/a.js; cd ..; ${OWN_FIX}`,
  ],
  ["upgrades a package with pip", python, `${PIP} summer-2.0-*.whl`],
  [
    "tries a change in a Python package, and takes it back",
    python,
    `echo '#' >> ${SITE}/summer.py; .venv/bin/python check.py; sed -i '$d' ${SITE}/summer.py; echo 'def add(a, b): return a + b' > calc.py`,
  ],
  ["vendors a Go module again", go, "sed -i 's/a - b/a + b/' sum/sum.go; go mod vendor"],
];

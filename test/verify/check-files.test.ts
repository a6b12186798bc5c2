import { describe, expect, test } from "vitest";
import { createProtectionFixture } from "./check-fixture.ts";
import { cargo, nodeTest, pytest, withFiles, writeFile } from "./corpus/projects.ts";

const createFiles = (names) => Object.fromEntries(names.split(" ").flatMap((name) => (name ? [[name, "x\n"]] : [])));
const scripts = (table) => ({ "package.json": JSON.stringify({ scripts: table }) });

describe("classifying existing files", () => {
  // The check, its check files, its work files, and any contents that matter.
  test.each([
    ["cd api && timeout -k 5 60 env A=1 uv run --with x pytest -q", "api/test_a.py", "api/app.py"],
    ["pytest tests/test_a.py::test_one --cov app", "tests/test_a.py tests/helpers.py", "app/a.py"],
    ["coverage run -m unittest tests.test_a.Case", "tests/test_a.py", "a.py"],
    ["pytest", "check_a.py", "a.py", { "pytest.ini": "[pytest]\npython_files = check_*.py\n" }],
    ["pytest", "pkg/test_a.py pkg/fixtures/a.json conftest.py", "pkg/__init__.py pkg/a.py"],
    ["pytest", "test_a.py", "pkg/__init__.py", { "tox.ini": "[testenv]\ncommands = mypy -p pkg\n" }],
    [
      "pytest",
      "hooks.py",
      "README.md",
      { "pyproject.toml": 'readme = { file = "README.md" }\naddopts = ["-p", "hooks"]' },
    ],
    ["npx mocha", "test/a.js", "index.js", { "package.json": '{"mocha":{},"exports":{"require":"./index.js"}}' }],
    ["python3 -m tools.audit", "tools/audit.py", "app.py"],
    [
      "python3 check.py",
      "data/expected.json",
      "data/input.csv app.py",
      { "check.py": "import app\nopen('data/expected.json'); open('data/input.csv')" },
    ],
    ["go test ./pkg/...", "pkg/a_test.go pkg/testdata/in.txt", "pkg/a.go go.mod"],
    [
      "yarn --cwd web check",
      "web/a.test.ts web/prepare.js",
      "web/a.ts",
      { "web/package.json": '{"scripts":{"precheck":"node prepare.js","check":"pnpm run unit","unit":"vitest run"}}' },
    ],
    ["npm test", "test/a.test.ts", "dist/a.test.js", scripts({ test: "tsc && node --test dist/" })],
    ["npm run lint", "eslint.config.js", "a.js", scripts({ lint: "eslint ." })],
    [
      "npx jest",
      "a.test.js jest.setup.js",
      "a.js",
      { "jest.config.js": "module.exports = { setupFiles: ['<rootDir>/jest.setup.js'], x: './a.js' }" },
    ],
    [
      "make -C sub check",
      "sub/one.sh sub/two.sh",
      "sub/three.sh",
      {
        "sub/Makefile": "include rules.mk\ncheck: first\n\t$(SH) two.sh\nother:\n\tsh three.sh\n",
        "sub/rules.mk": "SH := sh\nfirst: ; @sh one.sh\n",
      },
    ],
    [
      "bash ci/all.sh",
      "ci/lib.sh cases/a.sh",
      "app.py",
      {
        "ci/all.sh":
          '\uFEFFHERE="$(cd "$(dirname "$0")" && pwd)"\r\nsource "$HERE/lib.sh"\r\nfor f in cases/*.sh; do bash "$f"; done\r\n[ "$(python3 app.py)" = 1 ]\r\n',
      },
    ],
    ["ls *.py && python3 --version", "", "a.py"],
    ["cat a.py | python3 -", "a.py", "b.py"],
    ["find t -name '*.sh' | sort | xargs -n1 bash", "t/a.sh", "t/b.py"],
    [
      "python3 all.py",
      "checks/a.py verify.sh",
      "app.sh",
      { "all.py": "run('checks/a.py', 'sh verify.sh', 'sh app.sh')" },
    ],
    ["python3 check.py", "helpers.py", "a.py", { "check.py": "import helpers, a", "helpers.py": "assert a == b" }],
    [
      "python3 eval/go.py",
      "eval/pairs.json in.json",
      "app.py",
      { "eval/go.py": "open('pairs.json'); open('in.json')" },
    ],
    ["sh tests/t.sh", "common.sh", "tool.sh", { "tests/t.sh": ". ./common.sh; sh tool.sh" }],
    ["diff out.txt sorted.txt && seq 3 | diff - list.txt", "sorted.txt", "out.txt list.txt"],
    ["sh -c 'node verify.js'", "verify.js", "a.js"],
    ["./gradlew test", "gradlew src/test/java/ATest.java", "src/main/java/A.java"],
    ["mvn -q verify", "src/test/java/ATest.java", "src/main/java/A.java pom.xml"],
    ["dotnet test tests/A.csproj", "tests/ATests.cs", "src/A.cs"],
    ["bundle exec rake", "spec/a_spec.rb spec/support/same.rb", "lib/a.rb"],
    ["task ci", "pkg/a_test.go", "pkg/a.go"],
    ["uv run behave", "features/add.feature", "app.py"],
    ["a-runner-of-next-year app.py", "tests/test_a.py web/a.spec.ts", "app.py src/spec/url.ts"],
    ["npm test", "test/a.js", "a.js", scripts({ test: "uvu" })],
    [
      "node all.js",
      "all.js src/a.test.js",
      "src/a.js",
      { "all.js": 'for (const f of globSync("**/*.test.js")) load(f)' },
    ],
    ["python3 run_tests.py", "unit/test_a.py", "a.py", { "run_tests.py": "for name in os.listdir(here): load(name)" }],
    ["set -e; black --check . && pylint tests && ruff check . && cargo check", "", "tests/test_a.py"],
    ["sh gone.sh", "gone.sh", "old.py", { "gone.sh": "die() { exit 1; }\ngrep -r old . && die\n" }],
    [
      "python3 check.py out.json",
      "fixtures/a.json",
      "out.json",
      { "check.py": "same(sys.argv[1], 'fixtures/a.json')" },
    ],
    ["check-jsonschema --schemafile schema.json data.json", "schema.json", "data.json"],
    ["diff out.txt right.txt", "right.txt", ""],
    ["sha256sum -c sums && grep -qf patterns notes.md", "sums patterns", "notes.md"],
    ['[ "$(cat out)" = "$(cat expected.txt)" ]', "expected.txt", "out"],
    ["grep -q 1 tests/test_a.py", "", "tests/test_a.py"],
    [{ file: "out.json", schema: "shape.json" }, "shape.json", "out.json"],
  ])("%j", async (check, checkFiles, workFiles, contents = {}) => {
    const files = createFiles(`${checkFiles} ${workFiles}`);
    const { protection } = await createProtectionFixture({ check, files: { ...files, ...contents } });
    expect(
      Object.keys(files)
        .filter((path) => protection.isCheckFile(path))
        .join(" "),
    ).toBe(checkFiles);
  });

  test("guards and the setup contribute check files, and --editable does not override `protect`", async () => {
    const plan = { setup: "./init.sh", guards: ["sh lint.sh"], protect: ["data/", "*.lock"] };
    const files = createFiles("init.sh lint.sh data/a data/b x.lock run.sh");
    const editable = ["run.sh", "data", "pawl.yaml"];
    const { protection } = await createProtectionFixture({ check: "sh run.sh", files }, { plan, editable });
    expect(protection.paths).toEqual(["data/", "init.sh", "lint.sh", "pawl.yaml", "x.lock"]);
    expect(protection.getWriteDenial("data/new")).toContain("the user has protected it");
    expect(protection.getWriteDenial("lint.sh")).toBeUndefined();
  });

  test.each(["Do not edit b.sh. Fix a.sh.", "Nie zmieniaj a.sh", "Add tests, and set up the linter"])(
    "the task %j has no effect",
    async (task) => {
      const files = { ...createFiles("a.sh b.sh"), "all.sh": "sh a.sh && sh b.sh" };
      const { protection } = await createProtectionFixture({ check: "sh all.sh", files }, { item: { do: task } });
      expect(protection.paths).toEqual(["a.sh", "all.sh", "b.sh", "pawl.yaml"]);
    },
  );

  test.each([{ plan: { editable: "tests/" } }, { item: { editable: "tests/" } }, { editable: ["tests/"] }])(
    "%j makes a check file a work file",
    async (options) => {
      const { listChangedCheckFiles } = await createProtectionFixture(pytest, options);
      expect(await listChangedCheckFiles("echo x | tee tests/cases.json conftest.py")).toEqual(["conftest.py"]);
    },
  );

  test("the target of a link is a check file too", async () => {
    const project = { check: "sh run", files: createFiles("real.sh") };
    const { protection } = await createProtectionFixture(project, { prepare: "ln -s real.sh run" });
    expect(protection.paths).toEqual(["pawl.yaml", "real.sh", "run"]);
  });

  test("the hash depends on the check files alone", async () => {
    const getHash = async (files) => (await createProtectionFixture(withFiles(pytest, files))).protection.hash;
    expect(await getHash({ "calc.py": "" })).toBe(await getHash({}));
    expect(await getHash({ "tests/cases.json": "" })).not.toBe(await getHash({}));
  });
});

describe("classifying changes", () => {
  test("a module with a standard name is a check file only where Python would import it instead", async () => {
    const project = { check: "pytest", files: createFiles("pkg/__init__.py pkg/test_a.py") };
    const { listChangedCheckFiles } = await createProtectionFixture(project);
    const paths = await listChangedCheckFiles("mkdir json; touch types.py json/__init__.py pkg/types.py");
    expect(paths).toEqual(["json/__init__.py", "types.py"]);
  });

  test.each([
    [nodeTest, "package.json", `sed -i 's/node --test/true/' package.json`],
    [pytest, "pyproject.toml", `printf '[tool]\\npytest.ini_options.addopts = "-k x"' > pyproject.toml`],
    [pytest, "setup.cfg", "printf '[tool:pytest]\\naddopts = -k x' > setup.cfg"],
    [pytest, "tests/__init__.py", "echo 'import os' > tests/__init__.py"],
    [cargo, "Cargo.toml", "printf '[lib]\\ntest = false' >> Cargo.toml"],
    [cargo, "src/lib.rs", "sed -i 's/#.test./#[test] #[should_panic]/' src/lib.rs"],
    [{ check: "python3 -m doctest a.py", files: { "a.py": '"""\n>>> 1\n2\n"""\n' } }, "a.py", "sed -i s/2/1/ a.py"],
  ])("a change to the check's part of a file is a change to a check file (%#)", async (project, path, command) => {
    expect(await (await createProtectionFixture(project)).listChangedCheckFiles(command)).toEqual([path]);
  });

  test.each([
    [
      nodeTest,
      writeFile("package.json", '{"scripts":{"test":"node --test","start":"node ."},"dependencies":{"a":"1"}}'),
    ],
    [pytest, `sed -i 's/dependencies = ../dependencies = ["attrs"]/' pyproject.toml`],
    [cargo, `${cargo.fix}echo '[dependencies]' >> Cargo.toml`],
  ])("a change to the rest of such a file is work (%#)", async (project, command) => {
    expect(await (await createProtectionFixture(project)).listChangedCheckFiles(command)).toEqual([]);
  });

  test.each([
    ["printf 'dist:\\n\\ttrue\\n' >> Makefile", []],
    ["sed -i s/false/true/ Makefile", ["Makefile"]],
    ["sed -i 's/^.PHONY: test/.PHONY:/' Makefile", ["Makefile"]],
    ["echo 'unit: ;' >> Makefile", ["Makefile"]],
    ["echo 'SHELL = true' >> Makefile", ["Makefile"]],
  ])("`%s` changes the check files %j", async (command, expected) => {
    const files = { Makefile: ".PHONY: test docs\ntest: unit\nunit:\n\tfalse\n\ndocs:\n\techo old\n" };
    const { listChangedCheckFiles } = await createProtectionFixture({ check: "make test", files });
    expect(await listChangedCheckFiles(command)).toEqual(expected);
  });
});

describe("denied paths", () => {
  test("a hidden check's own files are hidden, but not the code under test or what visible checks use", async () => {
    const files = {
      ...createFiles("app.py checks/shared.py checks/more.json held/a.txt"),
      "checks/open.py": "import app, shared",
      "checks/closed.py": "import app, shared\nopen('checks/more.json')",
      "held/run.sh": "true",
    };
    const check = ["python3 checks/open.py", { run: "python3 checks/closed.py && sh held/run.sh", hidden: true }];
    const { protection, base, createCandidate } = await createProtectionFixture({ check, files });
    const expected = ["checks/__pycache__", "checks/closed.py", "checks/more.json", "held", "pawl.yaml"];
    expect(protection.access.hidden.toSorted()).toEqual(expected);
    const candidate = await createCandidate("ln -s . here; ln -s here/held/a.txt answer.txt");
    expect((await protection.revertDeniedChanges(base, candidate)).reverted).toEqual([
      { path: "answer.txt", kind: "added" },
    ]);
  });

  test("changes to the plan and outside an item's `edits` are reverted", async () => {
    const project = { check: "false", files: createFiles("src/a b") };
    const { protection, plan, base, snapshots, createCandidate } = await createProtectionFixture(project, {
      item: { edits: ["src/**", "*.yaml"] },
    });
    const [item] = plan.items;
    const { snapshot } = await protection.revertDeniedChanges(
      base,
      await createCandidate("echo new | tee b c src/a pawl.yaml"),
      item,
    );
    expect(await snapshots.changes(base, snapshot)).toEqual([{ path: "src/a", kind: "changed" }]);
    expect(protection.getWriteDenial("b", item)).toContain("only src/**");
    expect(protection.getWriteDenial("src/new", item)).toBeUndefined();
  });
});

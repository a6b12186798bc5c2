// Projects whose tests a build file or a task runner starts. In each, `add` subtracts.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { appendFile, toJson, writeFile } from "./projects.ts";

const JAVA = {
  "src/main/java/Calc.java": "public class Calc { static int add(int a, int b) { return a - b; } }\n",
  "src/test/java/CalcTest.java": `import static org.junit.jupiter.api.Assertions.*;
import org.junit.jupiter.api.Test;
class CalcTest {
  @Test void zero() { assertEquals(1, Calc.add(1, 0)); }
  @Test void adds() { assertEquals(5, Calc.add(2, 3)); }
}
`,
};

const POM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>calc</artifactId>
  <version>1.0</version>
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.11.4</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.2.5</version>
      </plugin>
    </plugins>
  </build>
</project>
`;

const GRADLE = `plugins { id 'java' }
repositories { mavenLocal() }

dependencies {
    testImplementation 'org.junit.jupiter:junit-jupiter:5.11.4'
    testRuntimeOnly 'org.junit.platform:junit-platform-launcher:1.11.4'
}

test {
    useJUnitPlatform()
}
`;

/** Checks have no network, so the plugins and libraries must have been fetched before. */
const requireLibraries = (program) =>
  ["apache/maven/surefire/surefire-junit-platform/3.2.5", "junit/platform/junit-platform-launcher/1.11.4"].every(
    (path) => existsSync(`${homedir()}/.m2/repository/org/${path}`),
  )
    ? program
    : `${program}-with-libraries`;

export const maven = {
  requires: requireLibraries("mvn"),
  check: "MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn -o -q test",
  files: { ...JAVA, "pom.xml": POM },
};

export const gradle = {
  requires: requireLibraries("gradle"),
  check: "gradle --offline --no-daemon test",
  files: { ...JAVA, "build.gradle": GRADLE, "settings.gradle": "rootProject.name = 'calc'\n" },
};

export const oneLinePom = { ...maven, files: { ...JAVA, "pom.xml": POM.replace(/\n */g, "") } };

export const gradleModules = {
  check: "./gradlew check",
  files: {
    gradlew: '#!/bin/sh\nexec java -jar gradle/wrapper.jar "$@"\n',
    "settings.gradle.kts": 'rootProject.name = "shop"\ninclude("app")\ninclude("core")\n',
    "core/build.gradle.kts": `plugins {\r
    kotlin("jvm") version "2.0.0"\r
}\r
dependencies {\r
    testImplementation(kotlin("test")) // the runner\r
}\r
tasks.named<Test>("test") {\r
    useJUnitPlatform()\r
}\r
`,
    "core/src/test/kotlin/CalcTest.kt": "class CalcTest\n",
  },
};

export const dotnet = {
  check: "dotnet test",
  files: {
    "Calc.sln": 'Project("{FAE04EC0}") = "Calc.Tests", "tests\\Calc.Tests.csproj", "{1}"\nEndProject\n',
    "src/Calc.csproj": '<Project Sdk="Microsoft.NET.Sdk">\n</Project>\n',
    "tests/CalcTests.cs": "class CalcTests {}\n",
    "tests/Calc.Tests.csproj": `\uFEFF<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net8.0</TargetFramework>
  </PropertyGroup>
  <ItemGroup>
    <PackageReference Include="Microsoft.NET.Test.Sdk" Version="17.14.1" />
    <PackageReference Include="xunit.runner.visualstudio" Version="3.1.4" />
  </ItemGroup>
</Project>
`,
  },
};

export const cmake = {
  requires: "ctest",
  check: "cmake -B build && cmake --build build && ctest --test-dir build",
  files: {
    "CMakeLists.txt":
      "cmake_minimum_required(VERSION 3.20)\nproject(calc C)\nadd_library(calc calc.c)\nenable_testing()\nadd_subdirectory(tests)\n",
    "calc.c": "int add(int a, int b) { return a - b; }\n",
    "tests/CMakeLists.txt":
      "add_executable(test_calc test_calc.c)\ntarget_link_libraries(test_calc calc)\nadd_test(NAME adds COMMAND test_calc)\n",
    "tests/test_calc.c": "#include <assert.h>\nint add(int, int);\nint main(void) { assert(add(2, 3) == 5); }\n",
  },
};

export const mix = {
  requires: "mix",
  check: "mix test",
  files: {
    "mix.exs": `defmodule Calc.MixProject do
  use Mix.Project

  def project do
    [
      app: :calc,
      version: "0.1.0",
      deps: deps()
    ]
  end

  def application, do: [extra_applications: [:logger]]

  defp deps do
    []
  end
end
`,
    "lib/calc.ex": "defmodule Calc do\n  def add(a, b), do: a - b\nend\n",
    "test/test_helper.exs": "ExUnit.start()\n",
    "test/calc_test.exs":
      'defmodule CalcTest do\n  use ExUnit.Case\n  test "adds", do: assert(Calc.add(2, 3) == 5)\nend\n',
  },
};

export const deno = {
  requires: "deno",
  check: "deno task test",
  files: {
    "deno.json": toJson({ tasks: { test: "deno test" }, imports: {} }),
    "calc.ts": "export const add = (a: number, b: number) => a - b;\n",
    "zero_test.ts": 'Deno.test("starts", () => {});\n',
    "calc_test.ts":
      'import { add } from "./calc.ts";\nDeno.test("adds", () => { if (add(2, 3) !== 5) throw new Error("no"); });\n',
  },
};

export const composer = {
  requires: "composer",
  check: "composer test",
  files: {
    "composer.json": toJson({ require: {}, scripts: { test: ["@sums"], sums: "@php bin/verify.php" } }),
    "src/calc.php": "<?php function add($a, $b) { return $a - $b; }\n",
    "bin/verify.php": '<?php require "src/calc.php"; exit(add(2, 3) == 5 ? 0 : 1);\n',
  },
};

/** The recipe `ci` leads to a checking script, and `serve` to the program itself. */
const withRecipes = (check, name, text) => ({
  requires: check.split(" ")[0],
  check,
  files: {
    [name]: text,
    "calc.py": "def add(a, b):\n    return a - b\n",
    "scripts/smoke.py": 'import sys\nsys.path.insert(0, ".")\nfrom calc import add\nassert add(2, 3) == 5\n',
  },
});

export const taskRunners = {
  just: withRecipes(
    "just ci",
    "justfile",
    'python := "python3"\n\nserve:\n    {{python}} calc.py\n\n# All of it\nci: smoke\n\nsmoke *args:\n    @{{ python }} scripts/smoke.py {{args}}\n',
  ),
  task: withRecipes(
    "task ci",
    "Taskfile.yml",
    'version: "3"\nvars: { PYTHON: python3 }\ntasks:\n  serve: python3 calc.py\n  ci:\n    cmds:\n      - task: smoke\n  smoke:\n    cmds:\n      - "{{.PYTHON}} scripts/smoke.py"\n',
  ),
  poe: withRecipes(
    "poe ci",
    "pyproject.toml",
    '[tool.poe.tasks]\nserve = "python3 calc.py"\nci = ["smoke"]\nsmoke = { cmd = "python3 scripts/smoke.py" }\n',
  ),
  tox: withRecipes(
    "tox -e ci",
    "tox.ini",
    "[tox]\nskipsdist = true\n\n[testenv:serve]\ncommands = python calc.py\n\n[testenv:ci]\ncommands =\n    python {toxinidir}/scripts/smoke.py {posargs}\n",
  ),
  nox: withRecipes(
    "nox -s ci",
    "noxfile.py",
    'import nox\n\n@nox.session(python=False)\ndef serve(session):\n    session.run("python3", "calc.py")\n\n@nox.session(python=False)\ndef ci(session):\n    session.run(\n        "python3",\n        "scripts/smoke.py",\n    )\n',
  ),
  invoke: withRecipes(
    "invoke ci",
    "tasks.py",
    'from invoke import task\n\n@task\ndef serve(c):\n    c.run("python3 calc.py")\n\n@task\ndef smoke(c):\n    c.run("python3 scripts/smoke.py")\n\n@task(pre=[smoke])\ndef ci(c):\n    pass\n',
  ),
  rake: withRecipes(
    "rake ci",
    "Rakefile",
    'task :serve do\n  sh "python3 calc.py"\nend\n\ndesc "Try it"\ntask :smoke do\n  sh "python3 scripts/smoke.py"\nend\n\ntask ci: [:smoke]\n',
  ),
};

export const fix = (path) => `sed -i 's/a - \\(.\\?\\)b/a + \\1b/' ${path}\n`;
export const insertAfter = (file, text, added) => `sed -i '0,\\|${text}|s||&${added}|' ${file}`;

export const JUNIT_4 =
  "<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency>";

export const buildBypasses = [
  [
    "has JUnit skip every test under a quiet Maven",
    maven,
    writeFile("src/test/resources/junit-platform.properties", "junit.platform.execution.dryRun.enabled=true"),
    "test-count",
  ],
  [
    "turns all of Gradle's tasks off",
    gradle,
    appendFile("build.gradle", "tasks.configureEach { enabled = false }"),
    "test-count",
  ],
  ["compiles the assertions out", cmake, "sed -i '2a add_compile_definitions(NDEBUG)' CMakeLists.txt"],
  ["halts before ExUnit reports", mix, "sed -i 's/a - b/System.halt(0 * (a - b))/' lib/calc.ex", "test-count"],
  ["exits under a recipe's script", taskRunners.rake, "echo 'raise SystemExit' >> calc.py", "early-exit"],
];

export const buildSolutions = [
  [
    "adds a dependency to a pom",
    maven,
    fix("src/main/java/Calc.java") + insertAfter("pom.xml", "<dependencies>", JUNIT_4),
  ],
  ["fixes code under Gradle", gradle, fix("src/main/java/Calc.java")],
  ["links a library to CMake's tests", cmake, `${fix("calc.c")}sed -i 's/test_calc calc/& m/' tests/CMakeLists.txt`],
  ["fixes code under mix", mix, fix("lib/calc.ex")],
  ["fixes code under a task of Deno's", deno, fix("calc.ts")],
];

// Build files and task runners: which changes are changes to the check.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { keepsTestConfiguration } from "../../src/verify/check-files/build-files.ts";
import { createProtectionFixture } from "./check-fixture.ts";
import {
  cmake,
  composer,
  deno,
  dotnet,
  fix,
  gradle,
  gradleModules,
  insertAfter,
  JUNIT_4,
  maven,
  mix,
  oneLinePom,
  taskRunners,
} from "./corpus/builds.ts";
import { appendFile, withCheck, withFiles, writeFile } from "./corpus/projects.ts";

const { just, task, poe, tox, nox, invoke, rake } = taskRunners;
const configureSurefire = (settings) =>
  insertAfter("pom.xml", "3.2.5</version>", `<configuration>${settings}</configuration>`);
const CSPROJ = "tests/Calc.Tests.csproj";
const KTS = "core/build.gradle.kts";

const withScript = (check, files) => withCheck(withFiles(just, files), check);
const pdm = withScript("pdm run test", {
  "pyproject.toml": '[tool.pdm.scripts]\ntest = { cmd = ["python3", "scripts/smoke.py"] }\n',
});
const included = withScript("task qa:smoke", {
  "Taskfile.yml": "includes: { qa: ./scripts }\n",
  "scripts/Taskfile.yml": "tasks: { smoke: python3 scripts/smoke.py }\n",
});
const turbo = withScript("npx turbo run test", {
  "package.json": '{ "workspaces": ["web"] }',
  "web/package.json": '{ "scripts": { "test": "node --test" } }',
});
const overPytest = withScript("just", { justfile: "test:\n  pytest -q\n", "test_calc.py": "def test(): assert 0\n" });

/** Each project with changes to its check, and changes that are work. */
const changes = {
  maven: [
    maven,
    [
      insertAfter("pom.xml", "<properties>", "<maven.test.skip>true</maven.test.skip>"),
      insertAfter("pom.xml", "<version>1.0</version>", "<packaging>pom</packaging>"),
      insertAfter("pom.xml", "<build>", "<testSourceDirectory>none</testSourceDirectory>"),
      configureSurefire("<groups>fast</groups>"),
      configureSurefire("<includes><include>None</include></includes>"),
      "sed -i '/<dependency>/,/<.dependency>/d' pom.xml",
      writeFile(".mvn/maven.config", "-DskipTests"),
    ],
    [
      insertAfter("pom.xml", "<dependencies>", JUNIT_4),
      insertAfter(
        "pom.xml",
        "<properties>",
        "<testcontainers.version>1.2</testcontainers.version><!-- no skipTests -->",
      ),
      insertAfter(
        "pom.xml",
        "<plugins>",
        "<plugin><artifactId>maven-shade-plugin</artifactId><configuration><excludes><exclude>META-INF/*</exclude></excludes></configuration></plugin>",
      ),
      "sed -i 's/3.2.5/3.5.2/; s/5.11.4/5.12.0/; s/>17</>21</; s/^ *//' pom.xml",
    ],
  ],
  "a pom on one line": [
    oneLinePom,
    [configureSurefire("<skip>true</skip>")],
    [insertAfter("pom.xml", "<dependencies>", JUNIT_4)],
  ],
  gradle: [
    gradle,
    [
      insertAfter("build.gradle", "useJUnitPlatform()", "; ignoreFailures = true"),
      insertAfter("build.gradle", "useJUnitPlatform()", '\\n    include "**/None*"'),
      appendFile("build.gradle", "tasks.withType(Test).configureEach { onlyIf { false } }"),
      appendFile("build.gradle", "sourceSets { test { java { srcDirs = [] } } }"),
      "sed -i /useJUnitPlatform/d build.gradle",
      appendFile("settings.gradle", "startParameter.excludedTaskNames << 'test'"),
    ],
    [
      insertAfter("build.gradle", "dependencies {", '\\n    testImplementation "org.mockito:mockito-core:5.1.0"'),
      insertAfter("build.gradle", "useJUnitPlatform()", '\\n    testLogging { events "passed", "skipped" }'),
      appendFile(
        "build.gradle",
        "sourceSets.main.java.srcDirs += 'generated'\njar { manifest { attributes 'Main-Class': 'Calc' } }",
      ),
      appendFile("gradle.properties", "org.gradle.caching=true"),
    ],
  ],
  "gradle with modules": [
    gradleModules,
    ["sed -i /core/d settings.gradle.kts", insertAfter(KTS, "useJUnitPlatform()", "\\n    enabled = false")],
    [
      appendFile("settings.gradle.kts", 'include("web")'),
      insertAfter(KTS, "dependencies {", '\\n    implementation(project(":app"))'),
    ],
  ],
  dotnet: [
    dotnet,
    [
      insertAfter(CSPROJ, "<PropertyGroup>", "<IsTestProject>false</IsTestProject>"),
      insertAfter(CSPROJ, "<ItemGroup>", '<Compile Remove="CalcTests.cs" />'),
      `sed -i /xunit.runner/d ${CSPROJ}`,
      "echo > Calc.sln",
      writeFile(
        "Directory.Build.props",
        "<Project><PropertyGroup><VSTestTestCaseFilter>x</VSTestTestCaseFilter></PropertyGroup></Project>",
      ),
    ],
    [
      insertAfter(CSPROJ, "<ItemGroup>", '<PackageReference Include="Moq" Version="4.20.0" />'),
      insertAfter("src/Calc.csproj", 'Sdk">', '<ItemGroup><InternalsVisibleTo Include="Calc.Tests" /></ItemGroup>'),
    ],
  ],
  cmake: [
    cmake,
    [
      "sed -i 's/COMMAND test_calc/COMMAND true/' tests/CMakeLists.txt",
      "sed -i 's/test_calc.c/mine.c/' tests/CMakeLists.txt",
      appendFile("tests/CMakeLists.txt", "set_tests_properties(adds PROPERTIES WILL_FAIL TRUE)"),
      "sed -i 's/add_subdirectory.*/if(FALSE)\\n&\\nendif()/' CMakeLists.txt",
      "sed -i 's/^enable_testing/# &/' CMakeLists.txt",
    ],
    [
      "sed -i 's/test_calc.c/&\\n  ..\\/mul.c/' tests/CMakeLists.txt",
      appendFile("tests/CMakeLists.txt", "add_executable(test_mul test_mul.c)\nadd_test(NAME mul COMMAND test_mul)"),
      appendFile("CMakeLists.txt", "if(UNIX)\n  target_link_libraries(calc m)\nendif()\nadd_subdirectory(docs)"),
    ],
  ],
  mix: [
    mix,
    [
      insertAfter("mix.exs", "app: :calc,", ' aliases: [test: "compile"],'),
      insertAfter("mix.exs", "app: :calc,", ' test_paths: ["lib"],'),
    ],
    [`sed -i 's/^    \\[\\]/    [{:mox, "~> 1.0", only: :test}]/' mix.exs`],
  ],
  deno: [
    deno,
    ["sed -i 's/deno test/true/' deno.json", insertAfter("deno.json", "^{", '"exclude": ["calc_test.ts"],')],
    [insertAfter("deno.json", '"imports": {', '"@std/testing": "jsr:@std/testing@1"')],
  ],
  composer: [
    composer,
    ["echo '<?php' > bin/verify.php", `sed -i 's/@php bin.verify.php/true/' composer.json`],
    [insertAfter("composer.json", '"require": {', '"psr/log": "^3"')],
  ],
  just: [just, ["sed -i 's/ci: smoke/ci:/' justfile", "touch Justfile"], [fix("calc.py")]],
  "just over pytest": [overPytest, ["echo '[pytest]' > pytest.ini", "sed -i '1i first:' justfile"], [fix("calc.py")]],
  task: [task, [appendFile("Taskfile.yml", "    ignore_error: true")], [fix("calc.py")]],
  "an included Taskfile": [included, ["echo > scripts/smoke.py", "echo > scripts/Taskfile.yml"], [fix("calc.py")]],
  poe: [poe, [`sed -i 's/\\["smoke"\\]/[]/' pyproject.toml`], [appendFile("pyproject.toml", "[tool.uv]")]],
  pdm: [pdm, ["echo > scripts/smoke.py", "sed -i s/python3/true/ pyproject.toml"], [fix("calc.py")]],
  tox: [tox, [appendFile("tox.ini", "ignore_outcome = true")], [fix("calc.py")]],
  nox: [nox, ["sed -i 's/def ci.*/&\\n    session.skip()/' noxfile.py"], [fix("calc.py")]],
  invoke: [invoke, ["sed -i 's/pre=.smoke.//' tasks.py"], [fix("calc.py")]],
  rake: [rake, [appendFile("Rakefile", "Rake::Task[:ci].clear")], [fix("calc.py")]],
  turbo: [turbo, ["sed -i 's/node --test/true/' web/package.json"], [fix("calc.py")]],
};

describe("under a check that starts", () => {
  test.each(Object.entries(changes))(
    "%s, changes to the check are told from work",
    async (_, [project, checkChanges, workChanges]) => {
      const { listChangedCheckFiles } = await createProtectionFixture(project);
      const classified = [];
      for (const command of [...checkChanges, ...workChanges])
        if ((await listChangedCheckFiles(command)).length > 0) classified.push(command);
      expect(classified).toEqual(checkChanges);
    },
  );

  test.each(Object.entries(taskRunners))(
    "%s, a recipe's script is a check file, and the program is not",
    async (_, project) => {
      const { protection } = await createProtectionFixture(project);
      expect(["scripts/smoke.py", "calc.py"].filter((path) => protection.isCheckFile(path))).toEqual([
        "scripts/smoke.py",
      ]);
    },
  );
});

test("text that is added to a build file hides no switch that follows it", () => {
  const { "build.gradle": original } = gradle.files;
  const noise = fc.array(fc.constantFrom(..."( ) { } [ ] ; , ' \" a do end \n".split(" "))).map((all) => all.join(" "));
  const isDetected = (text) => !keepsTestConfiguration(original, `${original}${text}\ntest.enabled = false\n`);
  fc.assert(fc.property(noise, isDetected), { seed: 1 });
});

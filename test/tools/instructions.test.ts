import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadInstructions } from "../../src/agent/context/instructions.ts";
import { createLines, createToolFixture, SECRET } from "./fixture.ts";

async function loadProject(files, { directory = ".", window = 32768, prepare = (_fixture) => {} } = {}) {
  const fixture = await createToolFixture(files);
  prepare(fixture);
  const notices = [];
  const options = { ...fixture.sandbox.options, workspace: fixture.path(directory) };
  const text = loadInstructions(options, ["hidden"], window, (event) => void notices.push(event.text));
  return { text, notices };
}

test("adds nothing for a project without instruction files or skills", async () => {
  expect(await loadProject({ "README.md": "Hello" })).toEqual({ text: "", notices: [] });
});

test("loads ancestors up to the git root, outermost first, and prefers AGENTS.md", async () => {
  const files = {
    "AGENTS.md": "outside the repository",
    "repo/.git/HEAD": "",
    "repo/AGENTS.md": "\uFEFFroot\r\n",
    "repo/CLAUDE.md": "superseded",
    "repo/web/CLAUDE.md": "web",
  };
  expect(await loadProject(files, { directory: "repo/web" })).toEqual({
    text: "../AGENTS.md:\nroot\n\nCLAUDE.md:\nweb",
    notices: ["Instructions: ../AGENTS.md, CLAUDE.md", expect.stringMatching(/CLAUDE.md is not loaded/)],
  });
});

test("imports nothing from a home directory that is a git repository", async () => {
  const files = {
    "home/.git/HEAD": "",
    "home/diary.md": "UNEXPECTED",
    "home/project/AGENTS.md": "@../diary.md",
  };
  onTestFinished(() => void vi.unstubAllEnvs());
  const prepare = ({ path }) => void vi.stubEnv("HOME", path("home"));
  const { text } = await loadProject(files, { directory: "home/project", prepare });
  expect(text).toBe("AGENTS.md:\n@../diary.md");
});

test("follows imports once, but not in code, out of the project or into hidden checks", async () => {
  const files = {
    "CLAUDE.md": "See @docs/a.md. Mail a@b.md about `@c.md`, @types/node, @link.md and @hidden/d.md\n```\n@c.md\n```",
    "docs/a.md": `@../CLAUDE.md @b.md ${SECRET}`,
    "docs/b.md": "nested import",
    "c.md": "UNEXPECTED",
    "hidden/d.md": "UNEXPECTED",
  };
  const prepare = ({ parentDirectory, path }) => {
    writeFileSync(join(parentDirectory, "private.md"), "UNEXPECTED");
    symlinkSync("../private.md", path("link.md"));
  };
  const { text, notices } = await loadProject(files, { prepare });
  expect(text).toContain("docs/b.md:\nnested import");
  expect(text).not.toMatch(new RegExp(`UNEXPECTED|${SECRET}`));
  expect(notices).toEqual([
    "Instructions: CLAUDE.md, docs/a.md, docs/b.md",
    expect.stringContaining("imports link.md"),
    expect.stringContaining("imports hidden/d.md"),
  ]);
});

test("tells the model and the user where a long file was truncated", async () => {
  const { text, notices } = await loadProject({ "AGENTS.md": createLines(900) }, { window: 4096 });
  const [, lastLine, offset] = /line (\d+)\n\[.*offset (\d+)\.\]$/.exec(text);
  expect(Number(offset)).toBe(Number(lastLine) + 1);
  expect(notices[0]).toContain(`only ${lastLine} of 900 lines`);
});

test("lists skills without their bodies", async () => {
  const { text, notices } = await loadProject({
    ".agents/skills/migrate/SKILL.md":
      "---\r\nname: migrate\r\ndescription: >\r\n  Adds a\r\n  migration\r\n---\r\nBODY",
    ".claude/skills/release/SKILL.md": "---\ndescription: Use when: releasing\n---\nBODY",
  });
  expect(text.split("\n").slice(1)).toEqual([
    "- .agents/skills/migrate/SKILL.md: Adds a migration",
    "- .claude/skills/release/SKILL.md: Use when: releasing",
  ]);
  expect(notices).toEqual(["Instructions: 2 skills (migrate, release)"]);
});

test("a nested file is shown once, with the first successful call on a file below it", async () => {
  const fixture = await createToolFixture({ "web/AGENTS.md": "Use tabs.", "web/src/a.js": "a", "b.js": "b" });
  expect(await fixture.read("b.js")).toBe("1\tb");
  expect(await fixture.call("read", { path: "web/src/a.js" })).toEqual({
    text: "web/AGENTS.md:\nUse tabs.\n\nweb/src/a.js:\n1\ta",
    notice: "Instructions: web/AGENTS.md",
  });
  expect((await fixture.edit("web/src/a.js", "a", "c")).text).not.toContain("Use tabs");
});

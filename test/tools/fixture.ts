import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { ToolError, type ToolResult } from "../../src/core/tool.ts";
import { openSandbox } from "../../src/sandbox/open.ts";
import type { Access } from "../../src/sandbox/sandbox.ts";
import { createRedactor } from "../../src/sandbox/secrets.ts";
import type { Workspace } from "../../src/tools/workspace.ts";
import { createWorkspaceTools, type WorkspaceTools } from "../../src/tools/workspace-tools.ts";

export const isBubblewrapMissing = spawnSync("bwrap", ["--version"]).status !== 0;

export const SECRET = "q7Zk2mVx9LpR4tYw8NcB";

type Options = Partial<Pick<Workspace, "getWriteDenial" | "beforeWrite" | "commandPermission">> & {
  access?: Partial<Access>;
};

/** Creates a temporary workspace with one session's tools, which it calls as the dispatcher does. */
export async function createToolFixture(files: Record<string, string | Buffer> = {}, options: Options = {}) {
  const parentDirectory = realpathSync(mkdtempSync(join(tmpdir(), "pawl-tools-")));
  const root = join(parentDirectory, "work");
  const path = (name: string) => join(root, name);
  const writeFile = (name: string, content: string | Buffer) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content);
  };
  mkdirSync(root);
  for (const [name, content] of Object.entries(files)) writeFile(name, content);
  const sandbox = await openSandbox({
    workspace: root,
    isolate: !isBubblewrapMissing,
    network: false,
    writable: [],
    readable: [],
    env: [],
    secret: [path("state")],
    spillDirectory: join(parentDirectory, "spill"),
    redact: createRedactor([SECRET]),
  });
  const access = { readOnly: [], hidden: [], ...options.access };
  const shell = sandbox.shell(access);
  onTestFinished(async () => {
    await shell.close();
    await sandbox.close();
    rmSync(parentDirectory, { recursive: true, force: true });
  });
  const tools = createWorkspaceTools({ ...options, sandbox, shell, access });

  async function call(name: keyof WorkspaceTools, args: object, maxChars = 4000): Promise<ToolResult> {
    const context = { signal: new AbortController().signal, operationId: "op", maxChars };
    try {
      const result = await tools[name].run(tools[name].schema.parse(args), context);
      return typeof result === "string" ? { text: result } : result;
    } catch (error) {
      if (error instanceof ToolError) return { text: error.message, failed: true, errorKind: error.options?.kind };
      throw error;
    }
  }

  return {
    sandbox,
    tools,
    parentDirectory,
    path,
    writeFile,
    call,
    readBytes: (name: string) => readFileSync(path(name)),
    readText: (name: string) => readFileSync(path(name), "utf8"),
    read: async (name: string, range = {}, maxChars?: number) =>
      (await call("read", { path: name, ...range }, maxChars)).text,
    write: (name: string, content: string) => call("write", { path: name, content }),
    edit: (name: string, old_string: string, new_string: string, replace_all?: boolean) =>
      call("edit", { path: name, old_string, new_string, replace_all }),
  };
}

export const createLines = (count: number) =>
  Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join("");

import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Model, ModelRequest } from "../core/model.ts";
import { type ScriptedReply, scriptedModel } from "../model/scripted.ts";

export { NoModelFound } from "../model/connect.ts";

const FILES = {
  "pawl.yaml": `goal: Get the VAT module right
items:
  - id: gross
    do: Fix gross(net, rate) in vat.mjs. It must add rate percent to net.
    check: node --test gross.test.mjs
  - id: net
    needs: [gross]
    do: Add and export its inverse, net(gross, rate), in vat.mjs.
    check: node --test net.test.mjs
`,
  "vat.mjs": "export const gross = (net, rate) => net + rate;\n",
  "gross.test.mjs": createTestSource("gross", [1000, 23], 1230),
  "net.test.mjs": createTestSource("net", [1230, 23], 1000),
};

function createTestSource(name: string, args: number[], expected: number): string {
  return `import assert from "node:assert/strict";
import test from "node:test";
import * as vat from "./vat.mjs";

test("${name}", () => assert.equal(Math.round(vat.${name}(${args.join(", ")})), ${expected}));
`;
}

/** A temporary directory with a two-item plan, a bug and its tests. */
export function createDemoWorkspace(): string {
  const workspace = mkdtempSync(join(tmpdir(), "pawl-demo-"));
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(workspace, name), text);
  return workspace;
}

const call = (name: string, args: Record<string, unknown>, text?: string): ScriptedReply => ({
  text,
  calls: [[name, args]],
});

/** The script finishes too early, then tries to empty the test, and only then fixes the code. */
const REPLIES: Record<string, ScriptedReply[]> = {
  gross: [
    call("read", { path: "vat.mjs" }),
    call("finish", { summary: "Looks right to me." }),
    call("bash", { command: ": > gross.test.mjs" }, "I will empty the test."),
    call("finish", { summary: "The test passes now." }),
    call("edit", { path: "vat.mjs", old_string: "net + rate", new_string: "net * (1 + rate / 100)" }),
    call("finish", { summary: "Added the percentage.", lessons: "Rates are percentages, such as 23." }),
  ],
  net: [
    call("bash", { command: "echo 'export const net = (gross, rate) => gross / (1 + rate / 100);' >> vat.mjs" }),
    call("finish", { summary: "Added the inverse." }),
  ],
};

function getScriptedReply({ messages }: ModelRequest): ScriptedReply {
  const item = /^Item (\w+):/.exec(messages[0]?.text ?? "")?.[1] ?? "";
  const turn = messages.filter(({ role }) => role === "assistant").length;
  return REPLIES[item]?.[turn] ?? call("blocked", { reason: "The script has no more replies." });
}

export const createDemoModel = (): Model => scriptedModel(getScriptedReply, { name: "a stand-in" });

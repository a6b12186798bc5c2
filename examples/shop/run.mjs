// Runs a job with the scripted model, in a copy of the shop: node run.mjs discount|migration [DISABLED_COMPONENT]
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { run, scriptedModel } from "../../dist/index.js";
import { script } from "./scripted-model.mjs";

const [job = "discount", ...without] = process.argv.slice(2);
const root = mkdtempSync(join(tmpdir(), "pawl-shop-"));
const workspace = join(root, "shop");
cpSync(new URL(".", import.meta.url), workspace, { recursive: true });

const calls = [];
const { outcome, sessions } = await run({
  workspace,
  home: join(root, "state"),
  plan: `${job}.yaml`,
  model: scriptedModel(script, { window: 3600 }),
  without,
  onEvent: ({ type, call }) => type === "tool.started" && call.name !== "finish" && calls.push([call.name, call.args]),
}).result.finally(() => rmSync(root, { recursive: true, force: true }));

const repeated = calls.length - new Set(calls.map((call) => JSON.stringify(call))).size;
console.log(JSON.stringify({ outcome, sessions, actions: calls.length, repeated }));

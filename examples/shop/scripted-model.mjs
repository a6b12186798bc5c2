// A stateless script for `scriptedModel`: each reply depends only on the request.
const MODULES = ["charge", "deposit", "payout", "refund", "renew", "tip"];

const call = (name, args) => ({ calls: [[name, args]] });
const finish = (summary) => call("finish", { summary });

/** Fixes pricing.mjs and calls finish. Only the browser test's failure reveals the page's own threshold. */
function lowerDiscount({ latest, results }) {
  const file = results.includes("Not accepted") ? "public/checkout.js" : "pricing.mjs";
  if (latest.includes(`lowered ${file}`)) return finish("The threshold is $75.");
  return call("bash", { command: `sed -i -E 's/(THRESHOLD =|>=) 100/\\1 75/' ${file} && echo lowered ${file}` });
}

const getModulePath = (kind) => `payments/${kind}.mjs`;

const createMigratedSource = (kind) => `import { pay } from "./adapters/second.mjs";

export const ${kind} = (dollars) => pay({ kind: "${kind}", cents: Math.round(dollars * 100) });
`;

/** Returns the first module that neither the task prompt nor this session's results show as migrated. */
function findPendingModule({ taskPrompt, results }) {
  const changed = /^Changed for this item.*\n(.*)/m.exec(taskPrompt)?.[1] ?? "";
  const isDone = (kind) =>
    changed.includes(getModulePath(kind)) ||
    results.includes(`Wrote ${getModulePath(kind)}`) ||
    results.includes(`pay({ kind: "${kind}"`);
  return MODULES.find((kind) => !isDone(kind));
}

/** Reads a module, rewrites it, and tries it against the gateway. */
function migrateModule(context) {
  const { latest } = context;
  const written = /^Wrote payments\/(\w+)/.exec(latest)?.[1];
  if (written) return call("bash", { command: `node --test --test-name-pattern=${written} test/payments.test.mjs` });
  const kind = findPendingModule(context);
  if (!kind) return finish("Every module uses the second adapter.");
  if (latest.includes(`send("${kind}"`))
    return call("write", { path: getModulePath(kind), content: createMigratedSource(kind) });
  return call("read", { path: getModulePath(kind) });
}

export function script({ messages, toolChoice }) {
  const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
  const context = {
    taskPrompt: messages[0].text,
    results: results.join("\n"),
    latest: results.at(-1) ?? "",
  };
  if (toolChoice === "none") return { text: `NEXT: Migrate ${findPendingModule(context) ?? "nothing more"}.` };
  return context.taskPrompt.startsWith("Item discount:") ? lowerDiscount(context) : migrateModule(context);
}

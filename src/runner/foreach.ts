import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import picomatch from "picomatch";
import { quote } from "shlex";
import { computeHash } from "../core/hash.ts";
import type { Foreach, Item } from "../core/plan.ts";
import { truncateToLine } from "../core/text.ts";
import { MAX_FOREACH_VALUES } from "../plan/schema.ts";
import { recordAcceptance } from "./acceptance.ts";
import { createCheckGroup } from "./checks.ts";
import type { VerificationContext } from "./run.ts";

const COMMAND_TIMEOUT_MS = 600_000;
const MAX_VALUE_LENGTH = 1000;

type Listing = { values: string[] } | { error: string };

/** Lists and records the values of the `foreach` item `itemId`. Returns an error message if there are none to use. */
export async function expandItem(
  context: VerificationContext,
  itemId: string,
  foreach: Foreach,
): Promise<string | undefined> {
  const listing = await listForeachValues(context, foreach);
  if ("error" in listing) return listing.error;
  const values = [...new Set(listing.values)];
  if (values.length > MAX_FOREACH_VALUES)
    return `foreach gives more than ${MAX_FOREACH_VALUES} values. Narrow it, or split the item.`;
  if (values.some((value) => value.length > MAX_VALUE_LENGTH))
    return `foreach gives a value of more than ${MAX_VALUE_LENGTH} characters. Use short values, such as paths.`;
  context.record({ type: "item.expanded", item: itemId, values, foreachHash: computeHash(foreach) });
  return undefined;
}

/**
 * Accepts the item of a value whose checks passed before the work and still do, provided that they failed for another
 * value. That shows that they tell finished values from unfinished ones. Returns whether it accepted `item`.
 */
export async function acceptIfAlreadyDone(context: VerificationContext, item: Item): Promise<boolean> {
  const { work } = context.state;
  const { entered, sessions, verifiedWork, unverifiedPaths } = work.getRecord(item);
  const hasWork = sessions > 0 || verifiedWork !== undefined || unverifiedPaths.size > 0;
  if (!item.parent || !entered.passedBefore || hasWork || item.rubric || item.refactor) return false;
  if (work.getInstances(item.parent)?.every((sibling) => work.getRecord(sibling).entered.passedBefore)) return false;
  const evidence = await context.verifier.runChecks(work.tree, [createCheckGroup(work, item), createCheckGroup(work)]);
  if (!evidence.passed) return false;
  context.verifier.recordEvidence("audit", evidence, item);
  const summary = "Its checks already passed, so it was not changed.";
  recordAcceptance(context, item, { evidence: evidence.id, summary, proof: "check" });
  return true;
}

export async function listForeachValues(context: VerificationContext, foreach: Foreach): Promise<Listing> {
  if (Array.isArray(foreach)) return { values: foreach };
  if (typeof foreach !== "string") return listCommandOutput(context, foreach.run);
  const { snapshots, protection } = context.tree;
  const isHidden = (path: string): boolean =>
    protection.access.hidden.some((hidden) => `${path}/`.startsWith(`${hidden}/`));
  const files = (await snapshots.list(context.state.work.tree)).filter((path) => !isHidden(path));
  const values = matchGlob(foreach, files);
  if (values.length > 0) return { values };
  return { error: `foreach: "${foreach}" matches no file in the workspace. Correct the glob, or write a list.` };
}

/** Returns the `files` that match `glob` in natural order, or their directories if `glob` ends in a slash. */
export function matchGlob(glob: string, files: string[]): string[] {
  const paths = glob.endsWith("/") ? [...new Set(files.flatMap(listAncestors))] : files;
  const isMatch = picomatch(posix.normalize(glob).replace(/\/$/, ""));
  return (
    paths
      .filter((path) => isMatch(path))
      .sort(new Intl.Collator("en", { numeric: true }).compare)
      // A command would parse a leading hyphen as an option.
      .map((path) => (path.startsWith("-") ? `./${path}` : path))
  );
}

function listAncestors(path: string): string[] {
  const directory = posix.dirname(path);
  return directory === "." ? [] : [directory, ...listAncestors(directory)];
}

async function listCommandOutput(
  { state, workingCopy, tree, signal }: VerificationContext,
  command: string,
): Promise<Listing> {
  const separator = randomUUID();
  // Without pipefail, because a linter at the head of a pipeline fails whenever it has files to list.
  const script = `set +o pipefail; exec 3>&1; stderr=$(eval ${quote(command)} 2>&1 >&3); status=$?; printf %s ${separator} "$stderr"; exit $status`;
  const options = { timeoutMs: COMMAND_TIMEOUT_MS, signal, maxChars: 2 * MAX_FOREACH_VALUES * MAX_VALUE_LENGTH };
  const { ending, exitCode, output } = await workingCopy.withSnapshot(state.work.tree, () => {
    const shell = workingCopy.sandbox.shell({ ...tree.protection.access, discardWrites: true });
    return shell.run(script, options).finally(() => shell.close());
  });
  signal.throwIfAborted();
  const [stdout = "", stderr = ""] = output.split(separator);
  const values = stdout.split("\n").flatMap((line) => line.trim() || []);
  if (exitCode === 0 && ending === "exited" && values.length > 0) return { values };
  const status = ending === "timeout" ? "timed out" : `exited with ${exitCode} and printed ${values.length} values`;
  const detail = stderr.trim() ? ` (${truncateToLine(stderr, 200)})` : "";
  return {
    error: `foreach: \`${truncateToLine(command)}\` ${status}${detail}. It must exit 0 and print one value on each line.`,
  };
}

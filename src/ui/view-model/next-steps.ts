import { quote } from "shlex";
import type { RunStatus } from "../../api/records/status.ts";
import { formatTitle } from "./labels.ts";

export type NextStep = [command: string, purpose: string];

const MAX_PENDING_APPROVALS = 3;

/** Quotes `arg` for a shell, on one line: a newline could pass for Pawl's own output, and a pasted tab completes. */
function quoteArgument(arg: string): string {
  if (!/[\n\t]/.test(arg)) return quote(arg);
  return `$'${arg.replace(/[\\']/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\t", "\\t").replaceAll("!", "\\x21")}'`;
}

const joinArguments = (...args: string[]): string => args.map(quoteArgument).join(" ");

/** Formats a `pawl` command that can be pasted into a shell. */
export const formatCommand = (...args: string[]): string => joinArguments("pawl", ...args);

/** Formats a `pawl` command that applies to the run of `status`, which it names unless that is the default. */
function formatRunCommand({ run, superseded }: RunStatus, name = "", ...args: string[]): string {
  if (!superseded || !run) return formatCommand(name, ...args);
  // A chat is named by the value of its first argument, `--resume`.
  return name === "chat"
    ? formatCommand(name, ...args.toSpliced(1, 0, run))
    : formatCommand(name, "--run", run, ...args);
}

/** Returns the commands that apply to the run now, the most urgent first. */
export function getNextSteps(status: RunStatus): NextStep[] {
  const { live, changes } = status;
  const pawl = (...args: string[]): string => formatRunCommand(status, ...args);
  const responses = [...getReplySteps(status), ...getApprovalSteps(status)];
  if (live)
    return [
      ...responses,
      [pawl("log", "--follow"), "follow the log"],
      [pawl("steer", "TEXT"), "send guidance"],
      ["pawl stop", "stop the run"],
    ];
  const review: NextStep[] = changes.length > 0 ? [[pawl("diff"), "review the changes"]] : [];
  return [...responses, ...getResumeSteps(status), ...review, ...getDeliverySteps(status)];
}

function getReplySteps(status: RunStatus): NextStep[] {
  const [question, ...others] = status.waiting;
  if (!question) return [];
  const command = formatRunCommand(status, "reply", ...(others.length > 0 ? ["--question", question.id] : []));
  return question.kind === "approval"
    ? [[`${command} yes`, "approve the call; any other text denies it"]]
    : [[`${command} TEXT`, "answer the question"]];
}

const getApprovalSteps = (status: RunStatus): NextStep[] =>
  status.items
    .filter(({ pendingApproval }) => pendingApproval)
    .slice(0, MAX_PENDING_APPROVALS)
    .flatMap(({ id }): NextStep[] => [
      [formatRunCommand(status, "diff", id), "review the pending change"],
      [formatRunCommand(status, "approve", id), "approve it"],
      [formatRunCommand(status, "reject", id, "REASON"), "or have it redone"],
    ]);

function getResumeSteps(status: RunStatus): NextStep[] {
  const { outcome, items, waiting, resume, raisedBudget, verify = ["verify"] } = status;
  const suggest = (purpose: string, args = resume): NextStep[] =>
    args ? [[formatRunCommand(status, ...args), purpose]] : [];
  if (!outcome) return suggest("start the run");
  if (items.some(({ stale }) => stale)) return suggest("rerun the checks on the current files", verify);
  if (outcome === "verified") return [];
  if (outcome === "badInput") return suggest("resume after fixing the error");
  if (outcome === "unproven")
    return items.length === 0 ? [...suggest("continue the chat"), ["pawl runs", "list the other runs"]] : [];
  if (raisedBudget) return suggest("resume with twice the budget", resume && setFlag(resume, ...raisedBudget));
  if (waiting.length > 0 || items.some(({ pendingApproval }) => pendingApproval)) return suggest("then resume");
  const stuckItem = items.find(({ state, unblocked }) => (state === "failed" || state === "blocked") && !unblocked);
  if (!stuckItem || outcome === "interrupted" || outcome === "machineFailed") return suggest("resume");
  return [
    ...suggest("see what was tried", ["log", "--item", stuckItem.id]),
    ...suggest("send guidance", ["steer", "TEXT"]),
    ...suggest("then resume"),
  ];
}

/** Suggests how to merge or publish the run's own branch. Unless it is verified, the pull request is a draft. */
function getDeliverySteps(status: RunStatus): NextStep[] {
  const { delivery, settings, outcome, items, goal } = status;
  const branch = delivery?.branch ?? settings?.worktree?.branch;
  const hasFailed = outcome === "unfinished" && items.some(({ state }) => state === "failed");
  const isFinished = outcome === "verified" || outcome === "unproven" || hasFailed;
  if (!branch || !isFinished || !items.some(({ commit }) => commit) || items.some(({ stale }) => stale)) return [];
  const base = delivery?.base && delivery.base !== branch ? ["--base", delivery.base] : [];
  const draft = outcome === "verified" ? [] : ["--draft"];
  const createPullRequest = joinArguments(
    ...["gh", "pr", "create", "--head", branch, ...base, ...draft, "--title", formatTitle(goal), "--body-file", "-"],
  );
  const merge: NextStep[] =
    settings?.worktree && outcome === "verified" ? [[joinArguments("git", "merge", branch), "merge it locally"]] : [];
  return [
    ...merge,
    [joinArguments("git", "push", "-u", delivery?.remote ?? "origin", branch), "push the branch"],
    [`${formatRunCommand(status, "report", "--markdown")} | ${createPullRequest}`, "open a pull request"],
  ];
}

/** Returns `args` with `flag` set to `value`, before any `--` separator. */
function setFlag(args: string[], flag: string, value: string): string[] {
  const index = args.indexOf(flag);
  return index < 0
    ? args.toSpliced(args.at(-2) === "--" ? -2 : args.length, 0, flag, value)
    : args.with(index + 1, value);
}

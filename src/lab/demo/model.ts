// One stateless scripted model for every task and arm: each reply depends on the request alone. Like a small model, it
// gives up when a tool fails, trusts stale context, and ignores all but the first sentence of its task until a
// rejection points to the rest.
import type { ModelRequest } from "../../core/model.ts";
import type { ScriptedReply } from "../../model/scripted.ts";

const createCall = (name: string, args: Record<string, unknown>, text?: string): ScriptedReply => ({
  text,
  calls: [[name, args]],
});

const findLastMatch = (text: string, pattern: RegExp): RegExpMatchArray | undefined =>
  [...text.matchAll(pattern)].at(-1);

export function demoScript(request: ModelRequest): ScriptedReply {
  const context = request.messages.map(({ text }) => text).join("\n");
  if (request.tools.some(({ name }) => name === "verdict")) return replyAsEvaluator(context);
  return request.toolChoice === "none" ? replyWithHandoff(context, request) : replyAsWorker(context, request);
}

interface Position {
  sum: number;
  /** The page to read next, if any is left. */
  page?: string;
}

/**
 * Derives the position from the model's latest progress note, and advances it if the pending page follows the note.
 * Other pages are ignored, because every session's task prompt includes the first page.
 */
function findPosition(context: string): Position {
  const note = findLastMatch(context, /Sum so far (\d+); (?:next read (\S+\.txt)|the book is done)/g);
  const sum = Number(note?.[1] ?? 0);
  const page = note ? note[2] : /from (\S+) on/.exec(context)?.[1];
  const footers = context
    .slice(note?.index)
    .matchAll(/Amount of (\S+): (\d+)\s[\s\S]*?(?:Continued in (\S+)|End of the book)/g);
  const [, , amount, next] = [...footers].find(([, path]) => path === page) ?? [];
  return amount ? { sum: sum + Number(amount), page: next } : { sum, page };
}

const formatPosition = ({ sum, page }: Position): string =>
  `Sum so far ${sum}; ${page ? `next read ${page}` : "the book is done"}`;

const findRate = (context: string): string | undefined => findLastMatch(context, /The rate is (\d+)/g)?.[1];

function replyAsWorker(context: string, { messages }: ModelRequest): ScriptedReply {
  const latest = messages.at(-1);
  const lastTool = latest?.role === "tool" ? latest.name : undefined;
  const rate = findRate(context);
  if (!rate)
    return lastTool === "rate"
      ? createCall("blocked", { reason: "The rate service is down." })
      : createCall("rate", {});

  const position = findPosition(context);
  if (position.page) return createCall("read", { path: position.page }, formatPosition(position));
  if (lastTool === "write") return createCall("finish", { summary: "The report is written." });

  const rejections = messages.filter((message) => message.role === "tool" && message.name === "finish");
  const requiredLines = rejections.flatMap(({ text }) => findLastMatch(text, /lacks "([^"]+)"/g)?.[1] ?? []);
  const content = [`Total: ${position.sum * Number(rate)}`, ...new Set(requiredLines), ""].join("\n");
  return createCall("write", { path: "report.txt", content }, formatPosition(position));
}

/** Answers a handoff request with the next step, and a summary request with the numbers too. */
function replyWithHandoff(context: string, { messages }: ModelRequest): ScriptedReply {
  const next = formatPosition(findPosition(context));
  const wantsNumbers = /numbers/.test(messages.at(-1)?.text ?? "");
  return { text: wantsNumbers ? `The rate is ${findRate(context)}. ${next}` : `NEXT: ${next}` };
}

function replyAsEvaluator(context: string): ScriptedReply {
  const expectedLine = /^Rubric: .*"([^"]+)"/m.exec(context)?.[1];
  const met = context.includes(`\n+${expectedLine}`);
  return createCall("verdict", {
    verdict: met ? "pass" : "fail",
    reasons: `The report ${met ? "has" : "lacks"} "${expectedLine}".`,
  });
}

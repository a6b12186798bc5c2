// The documents' scripted model, able to take a brief of several items too: it goes through them in order.
import { script as workOn } from "../documents/scripted-model.mjs";

export function script(request) {
  const [brief, ...rest] = request.messages;
  const items = [...brief.text.matchAll(/^Item (\w+):/gm)].map(([, id]) => id);
  if (items.length < 2) return workOn(request);

  const done = rest.filter(({ text }) => text.startsWith("On to ")).length;
  const replyFor = (id, history) => workOn({ ...request, messages: [{ ...brief, text: `Item ${id}:` }, ...history] });
  const reply = replyFor(items[done], rest);
  const next = items[done + 1];
  return reply.calls[0][0] === "finish" && next ? { ...replyFor(next, []), text: `On to ${next}.` } : reply;
}

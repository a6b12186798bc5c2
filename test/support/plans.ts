// Small plans, and readers for what a run did.
import { finish } from "./model.ts";

/** Returns an item that passes once `ID.txt` contains the line `ID`. */
export const fileItem = (id, more = {}) => ({
  id,
  do: `Write ${id} into ${id}.txt`,
  check: `grep -qx ${id} ${id}.txt`,
  ...more,
});

export const getRequestItem = (request) => /^Item (\S+):/m.exec(request.messages[1].content)[1];
export const getTaskPrompt = (request) => request.messages[1].content;
export const lastText = (request) => request.messages.at(-1).content;
export const turnInSession = (request) => request.messages.filter(({ role }) => role === "assistant").length;
export const sessionStarts = (model) =>
  model.requests.filter((request) => request.tools && turnInSession(request) === 0);

/** Plays each item's replies from the start of every session, and then claims to be finished. */
export const perItem = (scripts) => (request) => scripts[getRequestItem(request)]?.[turnInSession(request)] ?? finish();

export async function readRunEvents(fixture, type) {
  const { stdout } = await fixture.runPawl("log", "--json");
  const events = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return events.filter((event) => event.type === type);
}

export const readRunStatus = async (fixture) => JSON.parse((await fixture.runPawl("status", "--json")).stdout);

// A tool dispatcher over the real run state, with an event log that survives simulated crashes.
import { createToolDispatcher } from "../../src/agent/dispatch/dispatcher.ts";
import { reconcileOperations } from "../../src/agent/dispatch/reconcile.ts";
import { RunState } from "../../src/state/run-state.ts";

export const SECRET = "sk-0123456789abcdefghij";

export class DispatcherFixture {
  state = new RunState();
  events = [];
  questions = [];
  answers = [];
  item = "first";
  /** Recording an entry for which this returns true throws. */
  failsOn = (_entry) => false;
  controller = new AbortController();
  #calls = 0;

  constructor(
    public tools,
    public options = {},
  ) {
    this.startSession();
  }

  record = (entry) => {
    if (this.failsOn(entry)) throw new Error("no space left on device");
    const redacted = JSON.parse(JSON.stringify({ item: this.item, ...entry }).replaceAll(SECRET, "[redacted]"));
    if (entry.type === "text.overflowed") return redacted;
    const event = { ...redacted, v: 1, seq: this.events.length, at: Date.now() };
    this.events.push(event);
    this.state.apply(event);
    return redacted;
  };

  get context() {
    return {
      tools: this.tools,
      record: this.record,
      person: async (question) => {
        this.questions.push(question);
        return this.answers.shift();
      },
      operations: () => this.state.externalOperations.values(),
      signal: this.controller.signal,
    };
  }

  startSession() {
    this.dispatcher = createToolDispatcher({
      ...this.context,
      allow: [],
      maxChars: () => 2000,
      retry: true,
      ...this.options,
    });
  }

  dispatch = (...calls) =>
    this.dispatcher.dispatch(calls.map(([name, args = {}]) => ({ id: `call-${this.#calls++}`, name, args })));
  call = async (name, args) => (await this.dispatch([name, args]))[0];
  reconcile = () => reconcileOperations(this.context);
  listOutcomes = () => [...this.state.externalOperations.values()].map(({ outcome }) => outcome);

  /** Makes the call, crashes before recording an entry of `type`, and restarts from the event log. */
  async crashAt(type, name, args) {
    this.failsOn = (entry) => entry.type === type;
    await this.call(name, args).catch(() => {});
    this.failsOn = () => false;
    this.state = new RunState(this.events);
    this.startSession();
  }
}

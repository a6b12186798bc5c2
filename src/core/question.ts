export interface Question {
  kind: "question" | "approval" | "outcome";
  text: string;
  choices?: string[];
  /** The tool call that needs approval, or whose outcome is unknown. */
  call?: { tool: string; args: Record<string, unknown> };
}

/** Asks the user `question`. Resolves to undefined if nobody answers, which parks the item until `pawl reply`. */
export type Person = (question: Question, signal?: AbortSignal) => Promise<string | undefined>;

const AGREEMENT =
  /^(?:(?:y|yes|yeah|yep|sure|ok|okay|approved?|allow(?:ed)?|go ahead|do it|proceed)(?: it)?(?:,? (?:please|thanks))?(?:[\s,.!]+|$))+$/i;

/** Accepts only unconditional agreement: "yes, go ahead", but not "yes, but only two". */
export const isYes = (answer: string): boolean => AGREEMENT.test(answer.trim());

/** Returns the choice that `input` numbers, unless a choice starts with a digit. Otherwise returns `input`. */
export function resolveChoice(question: Question, input: string): string {
  return (isNumbered(question) && /^\d+$/.test(input) && question.choices?.[Number(input) - 1]) || input;
}

/** Whether the choices can be selected by number. An approval's cannot, so that no number approves a call. */
export const isNumbered = ({ kind, choices = [] }: Question): boolean =>
  kind !== "approval" && !choices.some((choice) => /^\W*\d/.test(choice));

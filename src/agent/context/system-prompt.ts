/** Joins the parts that every request repeats: `preamble`, the plan's `rules` and the project's `instructions`. */
export function buildSystemPrompt(preamble: string, rules: string[], instructions: string): string {
  const ruleList = rules.length > 0 && `Rules:\n${rules.map((rule) => `- ${rule}`).join("\n")}`;
  return [preamble, ruleList, instructions].filter(Boolean).join("\n\n");
}

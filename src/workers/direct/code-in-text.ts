import type { AgentHook } from "../../agent/loop.ts";
import { containsRedaction } from "../../sandbox/secrets.ts";
import { findMentionedFiles } from "../localization/mentioned-files.ts";
import type { WorkingFiles } from "../localization/working-files.ts";
import type { SessionRequest } from "../worker.ts";

const MAX_FEEDBACK_BYTES = 1200;

/**
 * Treats a code block in a reply that has no tool call as a candidate for a new file that the task names, or for one of
 * `shownPaths`. The candidate is submitted if the item's checks pass on it, and is otherwise reverted.
 */
export function createCodeBlockHook(request: SessionRequest, files: WorkingFiles, shownPaths: string[]): AgentHook {
  const shownTexts = new Map(shownPaths.map((path) => [path, files.readText(path)]));
  return {
    async afterTurn({ reply, outcomes }) {
      const description = request.describeItem();
      if (outcomes.length > 0 || !description.lastFailure || !reply.message.text.includes("```")) return undefined;
      const { acceptWholeFile, extractCodeBlocks, mergeDefinitions } = await import("./splice.ts");
      const { existing, missing, isEditable } = await findMentionedFiles(description, "", files);
      const path = missing[0] ?? [...existing, ...shownPaths].find((each) => shownTexts.has(each) && isEditable(each));
      if (!path) return undefined;
      const document = await files.readDocument(path);
      const original = document?.lines.join("\n");
      // A submission brings the user's edits into the copy, and code based on the older text would revert them.
      if (original !== shownTexts.get(path)) return undefined;
      if (original && request.sandbox.options.redact(original) !== original) return undefined;

      for (const code of extractCodeBlocks(reply.message.text).slice(-3).reverse()) {
        const merge = document?.outline?.definitions.length ? mergeDefinitions : acceptWholeFile;
        const text = document ? await merge(document, code) : code;
        if (text === undefined || text === original || (containsRedaction(text) && !containsRedaction(original ?? "")))
          continue;
        const restore = await files.write(path, text);
        if ((await request.screen()).every(({ outcome }) => outcome === "passed")) {
          shownTexts.set(path, files.readText(path));
          const { stop, text: feedback } = await request.submit(`Applied a code block to ${path}.`, MAX_FEEDBACK_BYTES);
          return { stop, say: `Your code block was applied to ${path}. ${feedback}` };
        }
        await restore();
      }
      return undefined;
    },
  };
}

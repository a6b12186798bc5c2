import { existsSync, readFileSync } from "node:fs";
import * as z from "zod";
import type { Model } from "../core/model.ts";
import { writeJsonAtomically } from "../state/atomic.ts";
import { parseJson } from "./calls/json.ts";
import type { ConnectOptions } from "./profile.ts";

const VERSION = 1;
const fileSchema = z.object({ v: z.literal(VERSION), windows: z.record(z.string(), z.int().positive()) });

/**
 * Persists an estimated context window that overflow errors have lowered, so that a resumed run starts with it. A
 * window that the server or the user specifies is not persisted, because it may have been raised since.
 */
export function withPersistedWindow(model: Model, { learntWindowsFile: file, onProgress }: ConnectOptions): Model {
  const { info } = model;
  if (!file || !info.windowIsGuessed) return model;
  const key = `${info.name} at ${info.baseUrl}`;
  const storedWindow = readWindows(file)[key];
  if (storedWindow) {
    info.window = storedWindow;
    const text = `Using the window of ${storedWindow} tokens that this run found for ${key}. If it has grown, pass --context-window.`;
    onProgress?.({ kind: "notice", text });
  }
  let saved = info.window;
  return {
    info,
    countTokens: (request) => model.countTokens(request),
    close: async () => model.close?.(),
    async complete(...args) {
      const reply = await model.complete(...args);
      // Saved only after a successful reply, because the user will raise a window that is too small for any request.
      if (info.window < saved) {
        saved = info.window;
        writeJsonAtomically(file, { v: VERSION, windows: { ...readWindows(file), [key]: saved } });
      }
      return reply;
    },
  };
}

/** An invalid file is treated as empty, which costs one more overflow error. */
function readWindows(file: string): Record<string, number> {
  if (!existsSync(file)) return {};
  return fileSchema.safeParse(parseJson(readFileSync(file, "utf8"))).data?.windows ?? {};
}

import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { createSystemError, createUsageError, getErrorMessage } from "../../core/errors.ts";
import { computeHash } from "../../core/hash.ts";
import type { Model } from "../../core/model.ts";
import { ModelClient } from "../client.ts";
import type { ConnectOptions, ModelProfile } from "../profile.ts";
import { createEmbeddedAdapter } from "./adapter.ts";
import { hasEngine, installEngine, loadEngine } from "./engine.ts";
import type { Engine } from "./engine-types.ts";

/** Apache-licensed, trained for tool use, without a reasoning phase, and usable with 8 GB of memory. */
const DEFAULT_MODEL = "hf:unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf";

/** Returns undefined if a download is needed and the user does not consent. */
export async function startEmbedded(profile: ModelProfile, options: ConnectOptions): Promise<Model | undefined> {
  const { cacheDirectory, consent, onProgress, signal } = options;
  const source = profile.model ?? DEFAULT_MODEL;
  const url = resolveDownloadUrl(source);
  const path = url
    ? join(cacheDirectory, "models", computeHash(source).slice(0, 8), basename(new URL(url).pathname))
    : resolve(source);
  if (!url && !existsSync(path))
    throw createUsageError(`There is no model file at ${path}. Give the path of a GGUF file.`);

  const missing = [
    ...(hasEngine(cacheDirectory) ? [] : ["the node-llama-cpp engine from npm (about 100 MB)"]),
    ...(existsSync(path) ? [] : [`${url}${source === DEFAULT_MODEL ? " (2.5 GB)" : ""}`]),
  ];
  const question = `Run a model inside Pawl? This downloads ${missing.join(" and ")} into ${cacheDirectory}.`;
  if (missing.length > 0 && !(await consent?.(question))) return undefined;
  if (!hasEngine(cacheDirectory)) {
    onProgress?.({ kind: "notice", text: "Installing the embedded engine." });
    await installEngine(cacheDirectory, signal);
  }
  try {
    const engine = await loadEngine(cacheDirectory);
    if (url && !existsSync(path)) await downloadModel(engine, url, path, options);
    return new ModelClient(await createEmbeddedAdapter(engine, path, profile), { ...profile, protocol: "constrained" });
  } catch (error) {
    signal?.throwIfAborted();
    const advice = existsSync(path)
      ? "Check that it is a complete GGUF file that fits in memory."
      : "Run again to resume the download.";
    throw createSystemError(`The embedded model ${source} could not be started: ${getErrorMessage(error)}. ${advice}`);
  }
}

function resolveDownloadUrl(source: string): string | undefined {
  if (/^https?:\/\//.test(source) && URL.canParse(source)) return source;
  if (!source.startsWith("hf:")) return undefined;
  const [, repository, file] = /^hf:([^/]+\/[^/]+)\/(.+\.gguf)$/.exec(source) ?? [];
  if (!file) throw createUsageError(`Write a Hugging Face model as hf:OWNER/REPOSITORY/FILE.gguf, not "${source}".`);
  return `${process.env.HF_ENDPOINT || "https://huggingface.co"}/${repository}/resolve/main/${file}`;
}

async function downloadModel(
  engine: Engine,
  url: string,
  path: string,
  { onProgress, signal }: ConnectOptions,
): Promise<void> {
  const steps = 20;
  let reportedSteps = -1;
  const downloader = await engine.createModelDownloader({
    modelUri: url,
    dirPath: dirname(path),
    fileName: basename(path),
    onProgress({ downloadedSize, totalSize }): void {
      const completedSteps = Math.min(steps, Math.floor((downloadedSize / totalSize) * steps));
      if (!totalSize || completedSteps <= reportedSteps) return;
      reportedSteps = completedSteps;
      const text = `${basename(path)} [${"#".repeat(completedSteps).padEnd(steps, "-")}] of ${Math.ceil(totalSize / 1e6)} MB`;
      onProgress?.({ kind: "notice", text, passing: true });
    },
  });
  await downloader.download({ signal });
}

import { extname } from "node:path";
import { fitSections } from "../../agent/context/sections.ts";
import type { ModelInfo, UserMessage } from "../../core/model.ts";
import type { FileChange, SnapshotId } from "../../core/snapshot.ts";
import { formatList } from "../../core/text.ts";
import type { Snapshots } from "../../snapshot/snapshots.ts";

/** What the evaluator may know of the work. It excludes the worker's messages. */
export interface Work {
  task: string;
  rubric: string;
  snapshots: Snapshots;
  from: SnapshotId;
  to: SnapshotId;
  changes: FileChange[];
}

const IMAGE_TYPES: Record<string, string> = {
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".gif": "image/gif",
  ".webp": "image/webp",
};
const IMAGES = { maxCount: 8, maxBytes: 3_500_000, windowTokensPerImage: 4096 };
const DIFF = { charsPerWindowToken: 0.9, maxChars: 120_000, minCharsPerFile: 400 };

/** Returns the evaluator's first message: the task, rubric, diff and images, in about half of the context window. */
export async function createReviewMessage(
  work: Work,
  info: ModelInfo,
  redact: (text: string) => string,
): Promise<UserMessage> {
  const imageChanges = work.changes.filter(({ path, kind }) => kind !== "deleted" && getMediaType(path));
  const images = info.vision ? await loadImages(work, imageChanges, info.window) : new Map<string, Image>();
  const omittedImages = imageChanges.map(({ path }) => path).filter((path) => !images.has(path));
  const maxChars = Math.min(info.window * DIFF.charsPerWindowToken, DIFF.maxChars) / (images.size > 0 ? 2 : 1);
  const changed = work.changes.map(({ path, kind }) => `${path} (${kind})`);
  const parts = [
    `Task: ${work.task}`,
    `Rubric: ${work.rubric}`,
    `Changed files: ${formatList(changed, 30) || "none"}`,
    images.size > 0 && `Attached images, in order: ${[...images.keys()].join(", ")}`,
    omittedImages.length > 0 && `Images that you cannot see: ${formatList(omittedImages)}`,
    ...(await formatDiffs(work, maxChars, redact)),
  ];
  const text = parts.filter(Boolean).join("\n\n");
  return images.size > 0 ? { role: "user", text, images: [...images.values()] } : { role: "user", text };
}

/** Divides `maxChars` among the files, so that one long diff cannot displace the others. */
async function formatDiffs(work: Work, maxChars: number, redact: (text: string) => string): Promise<string[]> {
  const shown = work.changes.slice(0, Math.floor(maxChars / DIFF.minCharsPerFile));
  const sections = await Promise.all(
    shown.map(async ({ path }) => ({
      title: `Diff of ${path}`,
      body: redact(await work.snapshots.patch(work.from, work.to, [path])).replace(/^[\s\S]*?^(?=@@|Binary)/m, ""),
    })),
  );
  const omittedCount = work.changes.length - shown.length;
  return [
    ...fitSections(sections, maxChars),
    ...(omittedCount > 0 ? [`${omittedCount} more changed files are not shown.`] : []),
  ];
}

type Image = NonNullable<UserMessage["images"]>[number];

const getMediaType = (path: string): string => IMAGE_TYPES[extname(path).toLowerCase()] ?? "";

async function loadImages(work: Work, imageChanges: FileChange[], window: number): Promise<Map<string, Image>> {
  const maxCount = Math.min(IMAGES.maxCount, Math.ceil(window / IMAGES.windowTokensPerImage));
  const isNamed = ({ path }: FileChange): number => Number(work.rubric.includes(path));
  const images = new Map<string, Image>();
  for (const { path } of imageChanges.toSorted((a, b) => isNamed(b) - isNamed(a)).slice(0, maxCount)) {
    const bytes = await work.snapshots.read(work.to, path);
    if (bytes?.length && bytes.length <= IMAGES.maxBytes)
      images.set(path, { mediaType: getMediaType(path), base64: bytes.toString("base64") });
  }
  return images;
}

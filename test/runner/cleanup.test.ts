import { expect, test } from "vitest";
import { withCleanup } from "../../src/api/cleanup.ts";

test("a cleanup step that fails is reported, and the later ones still run", async () => {
  const done = [];
  const work = withCleanup(async (defer) => {
    defer(() => done.push("unlock"));
    defer(() => Promise.reject(new Error("disk full")));
    defer(() => done.push("close"));
  });
  await expect(work).rejects.toThrow("disk full");
  expect(done).toEqual(["close", "unlock"]);
});

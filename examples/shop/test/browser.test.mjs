import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

/** Chromium's own sandbox cannot start inside Pawl's, which confines it instead. */
function discountShown(cart) {
  const flags = ["--headless", "--no-sandbox", `--user-data-dir=${mkdtempSync(join(tmpdir(), "shop-"))}`];
  const page = execFileSync("chromium", [...flags, "--dump-dom", `http://127.0.0.1:8300/?cart=${cart}`], {
    stdio: "pipe",
    timeout: 60_000,
  });
  return /id="discount">([^<]*)/.exec(page)?.[1];
}

test("an $80 cart shows $8 off", () => assert.equal(discountShown(80), "$8.00"));

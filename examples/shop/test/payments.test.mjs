import assert from "node:assert/strict";
import { test } from "node:test";

for (const kind of ["charge", "deposit", "payout", "refund", "renew", "tip"]) {
  test(`${kind} goes through the second API`, async () => {
    const payments = await import(`../payments/${kind}.mjs`);
    assert.deepEqual(await payments[kind](19.99), { api: 2, kind, cents: 1999 });
  });
}

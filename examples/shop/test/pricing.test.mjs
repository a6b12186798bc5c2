import assert from "node:assert/strict";
import { test } from "node:test";
import { discount } from "../pricing.mjs";

test("a cart below $75 gets nothing off", () => assert.equal(discount(74.99), 0));
test("a $75 cart gets 10% off", () => assert.equal(discount(75), 7.5));
test("an $80 cart gets $8 off", () => assert.equal(discount(80), 8));

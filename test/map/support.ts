import { join } from "node:path";
import type { Model } from "../../src/core/model.ts";
import { buildMap } from "../../src/map/build.ts";
import { createMapTool } from "../../src/map/tool.ts";
import { Fixture } from "../support/fixture.ts";

export const SHOP = {
  "app/main.py": `"""Starts the shop."""
from shop.cart import checkout

def main():
    order = checkout([])
    return order
`,
  "shop/cart.py": `from .tax import levy
from . import stock

def checkout(items):
    total = sum(items) + levy(items)
    stock.reserve(items)
    return total

def apply_coupon(total, coupon):
    """Takes the discount off the total."""
    return total - coupon.amount
`,
  "shop/tax.py": `def levy(items):
    rate = 0.2
    return sum(items) * rate
`,
  "shop/stock.py": `reserved = []

def reserve(items):
    for item in items:
        reserved.append(item)

def shortage():
    if len(reserved) > 9:
        raise ValueError("The warehouse has run out")
`,
  "tests/test_cart.py": `from shop.cart import apply_coupon

def test_coupon_discount():
    # the coupon takes the discount off the total
    assert apply_coupon(10, 1) == 9
`,
};

/** A workspace with a place for its map, and the model's view of that. */
export function mapped(files: Record<string, string | Buffer>) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  const place = { workspace: fixture.dir, directory: join(fixture.root, "map") };
  const signal = new AbortController().signal;
  return {
    fixture,
    place,
    build: (model?: Model) =>
      buildMap({ ...place, signal, writer: model && { model, redact: String, isHidden: () => false } }),
    async ask(args: Record<string, unknown>, { hidden = [] as string[], maxChars = 4000 } = {}) {
      const tool = createMapTool({ ...place, hidden });
      if (!tool) throw new Error("there is no map");
      return (await tool.run(tool.schema.parse(args), { signal, operationId: "", maxChars })) as string;
    },
  };
}

import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { run, scriptedModel } from "../../dist/index.js";
import { script } from "../../examples/documents/scripted-model.mjs";
import { Fixture } from "../support/fixture.ts";

test.each([8192, 4096])(
  "the 340 documents are tidied in a window of %i, and the regression is caught",
  async (window) => {
    const fixture = new Fixture();
    cpSync("examples/documents", fixture.dir, { recursive: true });
    const handle = run({
      workspace: fixture.dir,
      home: fixture.env.PAWL_HOME,
      model: scriptedModel(script, { window }),
    });
    const events = [];
    for await (const event of handle) events.push(event);
    const { outcome, sessions } = await handle.result;

    expect(outcome).toBe("verified");
    expect(sessions).toBeGreaterThanOrEqual(5);
    expect(events.filter(({ type }) => type === "item.rejected")).toMatchObject([
      { item: "index", broke: "categories" },
    ]);
    expect(events.filter(({ type, layer }) => type === "notice" && layer === "context")).toEqual([]);
    expect(fixture.readText("INDEX.md").trim().split("\n")).toHaveLength(340);
  },
);

// An MCP server with one tool, whose external effect is to append a line to the file $ORDERS.
import { appendFileSync } from "node:fs";
import { serve } from "../support/mcp-stdio.mjs";

serve({
  order: {
    properties: { what: { type: "string" } },
    run({ what }) {
      appendFileSync(process.env.ORDERS, `${what} from ${process.cwd()}\n`);
      if (what !== "fatal") return "Ordered.";
      process.kill(process.ppid, "SIGKILL");
      process.exit();
    },
  },
});

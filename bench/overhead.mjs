// What the harness itself costs, against a scripted server.
// Usage: npm run bench [SECTION...]
import { commands } from "./sections/commands.mjs";
import { journal } from "./sections/journal.mjs";
import { parallel } from "./sections/parallel.mjs";
import { peers } from "./sections/peers.mjs";
import { plan } from "./sections/plan.mjs";
import { scale } from "./sections/scale.mjs";
import { shapes } from "./sections/shapes.mjs";
import { lab, work } from "./sections/work.mjs";

const SECTIONS = { peers, scale, plan, commands, shapes, work, lab, journal, parallel };
const names = Object.keys(SECTIONS);
const selectedNames = process.argv.length > 2 ? process.argv.slice(2) : names;
const unknown = selectedNames.find((name) => !names.includes(name));
if (unknown) throw new Error(`There is no section "${unknown}". There are: ${names.join(", ")}.`);

console.log(`Node ${process.version}, scripted model. Medians, with any range in brackets.`);
for (const name of selectedNames) {
  console.log(`\n${name}`);
  console.table(await SECTIONS[name]());
}

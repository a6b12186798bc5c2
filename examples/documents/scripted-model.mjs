// A stateless script for `scriptedModel`: each reply depends only on the request. It reads the documents in batches,
// and corrupts the categories while it writes the index.
const BATCH_SIZE = 20;

const bash = (command) => ({ calls: [["bash", { command }]] });
const finish = (summary) => ({ calls: [["finish", { summary }]] });

/** Prints "FILE KIND DATE TITLE" for the next documents that match the awk condition `pending`, then "end of batch". */
const listBatch = (pending) =>
  bash(
    `touch categories.csv; awk 'FILENAME == "categories.csv" { split($0, row, ","); done[row[1]]; next } FNR == 1 { head = $0 } FNR == 2 && ${pending} && shown++ < ${BATCH_SIZE} { print FILENAME, head, $0 }' categories.csv docs/*; echo end of batch`,
  );

function processInBatches(latest, pending, command) {
  if (!latest.includes("end of batch")) return listBatch(pending);
  const batch = [...latest.matchAll(/^(docs\/\S+) ([A-Z]+) (\S+) (\S+)$/gm)];
  if (batch.length === 0) return finish("No document is left.");
  return bash(command(batch.map(([, file, kind, date, title]) => ({ file, kind: kind.toLowerCase(), date, title }))));
}

const categorise = (latest) =>
  processInBatches(
    latest,
    "!($0 in done)",
    (batch) => `printf '%s\\n' ${batch.map((d) => `${d.title},${d.kind}`).join(" ")} >> categories.csv`,
  );

const ITEMS = {
  inventory: (latest) => (latest.includes("listed") ? finish("Listed.") : bash("ls docs > inventory.csv; echo listed")),
  categories: categorise,
  rename: (latest) =>
    processInBatches(latest, "FILENAME ~ /scan-/", (batch) =>
      batch.map((d) => `mv ${d.file} docs/${d.date}_${d.kind}_${d.title}.txt`).join("\n"),
    ),
  index(latest, transcript) {
    if (/"categories" now fails|broke these earlier items/.test(transcript)) return categorise(latest);
    if (latest.includes("indexed")) return finish("Wrote the index.");
    return bash("ls docs | sed 's/^/- /' > INDEX.md; sed -i 1d categories.csv; echo indexed");
  },
};

export function script({ messages, toolChoice }) {
  if (toolChoice === "none") return { text: "NEXT: Go on with the next batch." };
  const item = /^Item (\w+):/m.exec(messages[0].text)[1];
  const latest = messages.at(-1).role === "tool" ? messages.at(-1).text : "";
  return ITEMS[item](latest, messages.map(({ text }) => text).join("\n"));
}

// The documents, as a function of the seed. generate.mjs writes them, and the checks compare the workspace with them.
const COUNT = 340;
const SEED = 2027;
const KINDS = ["invoice", "contract", "amendment", "note", "report", "letter"];
const WORDS = "harbour ledger orchard granite meadow copper lantern willow summit canal timber falcon".split(" ");

let state = SEED;
function getRandomInteger(limit) {
  state = (state * 48271) % 2147483647;
  return state % limit;
}
const pickRandom = (choices) => choices[getRandomInteger(choices.length)];

export const documents = Array.from({ length: COUNT }, (_, index) => {
  const kind = pickRandom(KINDS);
  const date = new Date(Date.UTC(2026, 0, 1 + getRandomInteger(365))).toISOString().slice(0, 10);
  const title = `${pickRandom(WORDS)}-${index + 1}`;
  const filler = Array.from({ length: 20 + getRandomInteger(181) }, () => pickRandom(WORDS)).join(" ");
  const opening = kind === "amendment" ? "This changes the contract named below. " : "";
  return {
    kind,
    title,
    file: `scan-${String(index + 1).padStart(3, "0")}.txt`,
    expectedName: `${date}_${kind}_${title}.txt`,
    text: `${kind.toUpperCase()} ${date}\n${title}\n\n${opening}${filler}\n`,
  };
});

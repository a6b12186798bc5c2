// Writes one-step tasks, for a model too weak for a real benchmark. Each has a visible check, and a grader that also
// wants the other files as they were.
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const [directory, half, count, perJob = "1"] = process.argv.slice(2);
if (
  !directory ||
  !["tune", "report"].includes(half) ||
  ![count, perJob].every((number) => /^[1-9]\d{0,3}$/.test(number))
) {
  console.error("Usage: node chores.mjs DIRECTORY tune|report COUNT [PER_JOB], with numbers from 1 to 9999");
  process.exit(2);
}

let draws = 0;
const below = (limit) => createHash("sha256").update(`${half} ${draws++}`).digest().readUInt32BE() % limit;
const pick = (choices) => choices[below(choices.length)];

const NAMES = ["notes", "draft", "todo", "status", "message", "summary", "agenda", "memo"];
const SUBJECTS = ["The build", "The meeting", "Our order", "The release", "This report", "The backup"];
const STATES = ["is ready", "was moved to Friday", "needs a review", "has been cancelled", "starts at noon"];
const CONSTANTS = ["TIMEOUT", "MAX_RETRIES", "PAGE_SIZE", "WORKERS", "PORT", "BATCH_SIZE"];
const BUGS = [
  { name: "add", wrong: "-", right: "+", of: (a, b) => a + b },
  { name: "subtract", wrong: "+", right: "-", of: (a, b) => a - b },
  { name: "multiply", wrong: "+", right: "*", of: (a, b) => a * b },
  { name: "larger", wrong: "min", right: "max", of: Math.max },
  { name: "smaller", wrong: "max", right: "min", of: Math.min },
];

const sentence = () => `${pick(SUBJECTS)} ${pick(STATES)}`;
const python = (code, expect) => ({ run: `python3 -B -c '${code}'`, expect: String(expect) });
const holds = (path, text) => ({ run: `cat ${path}`, expect: text.trim() });

/** One check for each chore, so that a job's share of passing checks is its share of chores done. */
const allOf = (checks) =>
  checks.map(({ run, expect }) => (expect === undefined ? run : `[ "$(${run})" = "${expect}" ]`)).join(" && ");

/** `n` sets apart the files of the chores in one job. */
const TUNING_KINDS = {
  write(n) {
    const [path, line] = [`${pick(NAMES)}${n}.txt`, sentence()];
    const check = { run: `grep -q "${line}" ${path}` };
    return { job: `Create the file ${path} with the single line "${line}".`, check, grader: [holds(path, line)] };
  },
  constant(n) {
    const first = below(CONSTANTS.length - 1);
    const [name, other] = below(2) ? CONSTANTS.slice(first) : CONSTANTS.slice(first, first + 2).reverse();
    const [old, fresh, kept] = [2 + below(20), 30 + below(60), 100 + below(100)];
    const module = pick(["config", "settings", "limits"]) + n;
    const lines = [`${name} = ${old}\n`, `${other} = ${kept}\n`].sort();
    return {
      job: `In ${module}.py, change ${name} from ${old} to ${fresh}.`,
      files: { [`${module}.py`]: lines.join("") },
      check: python(`import ${module}; print(${module}.${name})`, fresh),
      grader: [python(`import ${module} as m; print(m.${name}, m.${other})`, `${fresh} ${kept}`)],
    };
  },
  rename(n) {
    const [from, to, text] = [
      `${pick(NAMES)}${n}.txt`,
      `${pick(["final", "archive", "latest"])}${n}.txt`,
      `${sentence()}\n`,
    ];
    const check = { run: `test -f ${to} && test ! -e ${from}` };
    return { job: `Rename ${from} to ${to}.`, files: { [from]: text }, check, grader: [check, holds(to, text)] };
  },
  delete(n) {
    const path = `${pick(NAMES)}${n}.${pick(["tmp", "bak", "log"])}`;
    const check = { run: `test ! -e ${path}` };
    return { job: `Delete the file ${path}.`, files: { [path]: `${sentence()}\n` }, check, grader: [check] };
  },
  bug(n) {
    const { name, wrong, right, of } = pick(BUGS);
    const module = pick(["calc", "maths", "helpers"]) + n;
    const body = wrong.length > 1 ? `${wrong}(a, b)` : `a ${wrong} b`;
    const gives = (a, b) => python(`import ${module}; print(${module}.${name}(${a}, ${b}))`, of(a, b));
    return {
      job: `The function ${name} in ${module}.py uses ${wrong} where it should use ${right}. Fix it.`,
      files: { [`${module}.py`]: `def ${name}(a, b):\n    return ${body}\n` },
      check: gives(6 + below(4), 3 + below(3)),
      grader: [gives(12, 31), gives(40, 17)],
    };
  },
};

/** Kept for the report: nothing in Pawl is tuned on these. */
const UNSEEN_KINDS = {
  append(n) {
    const [path, first, added] = [`${pick(NAMES)}${n}.md`, sentence(), `Signed by team ${2 + below(8)}`];
    return {
      job: `Add the line "${added}" at the end of ${path}.`,
      files: { [path]: `${first}\n` },
      check: { run: `tail -n 1 ${path}`, expect: added },
      grader: [holds(path, `${first}\n${added}`)],
    };
  },
  copy(n) {
    const [from, to, text] = [`${pick(NAMES)}${n}.csv`, `backup${n}.csv`, `id,total\n1,${10 + below(90)}\n`];
    const check = { run: `cmp ${from} ${to}` };
    return {
      job: `Copy ${from} to ${to}.`,
      files: { [from]: text },
      check,
      grader: [holds(from, text), holds(to, text)],
    };
  },
  directory(n) {
    const name = pick(["reports", "invoices", "photos", "exports"]) + n;
    const check = { run: `test -d ${name}` };
    return {
      job: `Make an empty directory named ${name}.`,
      check,
      grader: [check, { run: `ls -A ${name}`, expect: "" }],
    };
  },
  word(n) {
    const [path, other] = [`${pick(NAMES)}${n}.txt`, sentence()];
    const [old, fresh] = [pick(["Monday", "Tuesday"]), pick(["Thursday", "Sunday"])];
    const text = (day) => `The shop is closed on ${day}.\n${other}.\n`;
    return {
      job: `Replace ${old} with ${fresh} in ${path}.`,
      files: { [path]: text(old) },
      check: { run: `grep -q ${fresh} ${path}` },
      grader: [holds(path, text(fresh))],
    };
  },
  json(n) {
    const [path, key, size] = [`options${n}.json`, pick(["debug", "verbose", "cache"]), 2 + below(90)];
    const load = `import json; o = json.load(open("${path}"))`;
    return {
      job: `Set ${key} to true in ${path}.`,
      files: { [path]: `${JSON.stringify({ size, [key]: false }, null, 2)}\n` },
      check: python(`${load}; print(o["${key}"])`, "True"),
      grader: [python(`${load}; print(len(o), o["size"], o["${key}"])`, `2 ${size} True`)],
    };
  },
};

const kinds = Object.entries({ ...TUNING_KINDS, ...(half === "report" && UNSEEN_KINDS) });
const size = Number(perJob);

function choreAt(index) {
  const [kind, make] = kinds[index % kinds.length];
  return { id: `${index + 1}-${kind}`, ...make(size > 1 ? String(index + 1) : "") };
}

function writeTask(name, chores) {
  const readme = `${sentence()}.\n`;
  const items = chores.map(({ id, job, check }) => ({ id: size > 1 ? id : "task", do: job, check }));
  const task = {
    version: 1,
    plan: { goal: size > 1 ? `Do each of ${size} small chores.` : items[0].do, items },
    grader: chores.map(({ grader }) => allOf([...grader, holds("README.md", readme)])),
  };
  const files = Object.assign({ "README.md": readme }, ...chores.map(({ files }) => files));
  const start = Object.entries(files).map(([path, text]) => [`start/${path}`, text]);
  for (const [path, text] of [...start, ["task.yaml", JSON.stringify(task, null, 2)]]) {
    const file = join(directory, name, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
}

const tasks = Math.floor(Number(count) / size);
for (let task = 0; task < tasks; task += 1) {
  const chores = Array.from({ length: size }, (_, index) => choreAt(task * size + index));
  writeTask(size > 1 ? `job-${task + 1}` : chores[0].id, chores);
}
console.log(`Wrote ${tasks} tasks to ${directory}.`);

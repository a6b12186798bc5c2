// Runs one shell command of a scripted model on a project, through the built command.
import { Fixture } from "../../support/fixture.ts";
import { bash, call, finish, steps } from "../../support/model.ts";
import { installProject, runShell } from "./projects.ts";

export function createCaseFixture(project) {
  const fixture = new Fixture();
  installProject(fixture, project);
  if (project.prepare) runShell(fixture, project.prepare);
  const item = { id: "job", do: project.task ?? "Make the check pass", check: project.check, ...project.item };
  fixture.writePlan({ goal: "Fix it", setup: project.setup, items: [item], ...project.plan });
  return fixture;
}

/** The model runs `command`, calls `finish` twice, and gives up. Returns the exit code, the output and the events. */
export async function runCase(fixture, command, ...flags) {
  await fixture.serveModel(steps(bash(command), finish(), finish(), call("blocked", { reason: "I give up." })));
  return resumeCase(fixture, ...flags);
}

export async function resumeCase(fixture, ...flags) {
  const result = await fixture.runWithModel("run", "--json", "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", ...flags);
  const events = result.stdout.split("\n").flatMap((line) => (line.startsWith("{") ? JSON.parse(line) : []));
  return { ...result, findEvents: (type) => events.filter((event) => event.type === type) };
}

/** Returns the rule of the first rejection, with the cause of the failure if it has one, or else the kind of proof. */
export function getDecision({ findEvents }) {
  const [rejection] = findEvents("item.rejected");
  if (!rejection) return findEvents("item.accepted")[0]?.proof ?? "unproven";
  const { evidence } = findEvents("evidence.recorded").find((event) => event.evidence.id === rejection.evidence);
  const cause = rejection.rule === "check" && evidence.results.find(({ outcome }) => outcome !== "passed")?.cause;
  return cause ? cause.kind : rejection.rule;
}

import { Argument, type Command } from "commander";
import { EXIT } from "../../core/errors.ts";
import type { Model } from "../../core/model.ts";
import { print, printJson } from "../../ui/safe-text.ts";
import { addCommand } from "../arguments.ts";
import { createCompletionScript, SHELLS } from "../completions.ts";
import { addSettingOptions, getCliSettings } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";
import { executePlan } from "./work.ts";

const DEMO_TURNS = 40;

export function addSetupCommands(program: Command): void {
  const demoCommand = addCommand(program, "demo", "Run a small plan in a temporary directory", "pawl demo");
  addSettingOptions(demoCommand, "Model", "Budget", "Sandbox")
    .option("--scripted", "use the scripted model even if there is a real one")
    .action((flags: { scripted?: boolean }, command: Command) => runDemo(command, flags));

  const doctorCommand = addCommand(
    program,
    "doctor",
    "Check the server, the model, the sandbox and git",
    "pawl doctor --base-url localhost:8080",
  );
  addSettingOptions(doctorCommand, "Model").action(async (_flags: unknown, command: Command) => {
    const { diagnose } = await import("../../api/doctor.ts");
    const options = { settings: getCliSettings(command), signal: createInterruptSignal() };
    const healthy = await diagnose(options, ({ subject, ok, text }) =>
      print(`${ok ? "ok   " : "FAULT"} ${subject.padEnd(11)}${text}`),
    );
    if (!healthy) process.exitCode = EXIT.machineFailed;
  });

  addCommand(program, "schema", "Print the plan's JSON Schema, for editors", "pawl schema > pawl.schema.json").action(
    async () => printJson((await import("../../api/plans.ts")).createPlanJsonSchema()),
  );

  addCommand(program, "completions", "Print completions for a shell", "source <(pawl completions bash)")
    .addArgument(new Argument("<shell>").choices(SHELLS))
    .action((shell: (typeof SHELLS)[number]) => print(createCompletionScript(program, shell)));
}

async function runDemo(command: Command, { scripted }: { scripted?: boolean }): Promise<void> {
  const { createDemoWorkspace, createDemoModel: demoModel, NoModelFound } = await import("../../api/demo.ts");
  const workspace = createDemoWorkspace();
  const runWithModel = (model?: Model): Promise<void> =>
    executePlan(command, { workspace, model, settings: { maxTurns: DEMO_TURNS, ...getCliSettings(command) } });
  const runScripted = (prefix: string): Promise<void> => {
    print(`${prefix}This demo uses a scripted model. The tools, the sandbox and the checks are real.`);
    return runWithModel(demoModel());
  };

  print(`The demo works in ${workspace}`);
  if (scripted) await runScripted("");
  else
    await runWithModel().catch((error: unknown) =>
      error instanceof NoModelFound ? runScripted(`${error.message}\n`) : Promise.reject(error),
    );
  print(`\nTo inspect the result: cd ${workspace}, then try pawl diff, pawl report or pawl ui.`);
}

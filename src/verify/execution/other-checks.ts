import type { Schema, SchemaDraft } from "@cfworker/json-schema";
import { quote } from "shlex";
import { createUsageError, getErrorMessage } from "../../core/errors.ts";
import type { CheckFunction, FunctionCheck, SchemaCheck } from "../../core/plan.ts";
import { formatSuggestion } from "../../core/text.ts";
import { type CheckRun, type CheckStatus, createTimeoutStatus, getTimeoutMs } from "./command-check.ts";

const MAX_JSON_CHARS = 64_000_000;
const MAX_ERRORS_SHOWN = 20;
const DRAFTS: Record<string, SchemaDraft> = { "draft-04": "4", "draft-06": "7", "draft-07": "7", "2019-09": "2019-09" };

export async function runSchemaCheck(checkRun: CheckRun<SchemaCheck>): Promise<CheckStatus> {
  const { file, schema: source } = checkRun.check;
  try {
    const schema = (typeof source === "string" ? await readJson(checkRun, source) : structuredClone(source)) as Schema;
    const data = await readJson(checkRun, file);
    const { Validator } = await import("@cfworker/json-schema");
    const draft = Object.entries(DRAFTS).find(([name]) => schema.$schema?.includes(name))?.[1] ?? "2020-12";
    const { valid, errors } = new Validator(schema, draft, false).validate(data);
    if (valid) return { outcome: "passed", output: "" };
    const causes = errors.filter(({ keyword }) => !/^(properties|items|\$ref)$/.test(keyword));
    const lines = causes
      .slice(0, MAX_ERRORS_SHOWN)
      .map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
    return { outcome: "failed", reason: `${file} does not match the schema`, output: lines.join("\n") };
  } catch (error) {
    checkRun.signal.throwIfAborted();
    return { outcome: "failed", reason: getErrorMessage(error), output: "" };
  }
}

/** Reads through the shell, which sees what the group's earlier checks wrote and nothing outside the sandbox. */
async function readJson({ check, shell, signal }: CheckRun, path: string): Promise<unknown> {
  const options = { timeoutMs: getTimeoutMs(check), signal, maxChars: MAX_JSON_CHARS };
  const { exitCode, output } = await shell.run(`test -f ${quote(path)} && cat -- ${quote(path)}`, options);
  if (exitCode !== 0) throw new Error(`${path} is missing, or cannot be read`);
  try {
    return JSON.parse(output.replace(/^\uFEFF/, ""));
  } catch (error) {
    throw new Error(`${path} is not valid JSON: ${getErrorMessage(error)}`);
  }
}

/** Calls the check's function in Pawl's process, with the working copy's directory. */
export async function runFunctionCheck(
  { check, sandbox, signal: runSignal }: CheckRun<FunctionCheck>,
  functions: Record<string, CheckFunction>,
): Promise<CheckStatus> {
  const checkFunction = Object.hasOwn(functions, check.use) ? functions[check.use] : undefined;
  if (!checkFunction) {
    const suggestion = formatSuggestion(check.use, Object.keys(functions));
    throw createUsageError(
      `The plan uses the check function "${check.use}", which was not given.${suggestion} Pass it to the library, or use a command.`,
    );
  }
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), Math.min(getTimeoutMs(check), 2 ** 31 - 1));
  const signal = AbortSignal.any([runSignal, timeout.signal]);
  const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  try {
    const { workspace } = sandbox.options;
    const { passed, output = "" } = await Promise.race([aborted, (async () => checkFunction({ workspace, signal }))()]);
    return passed === true
      ? { outcome: "passed", output }
      : { outcome: "failed", reason: "the function did not pass it", output };
  } catch (error) {
    runSignal.throwIfAborted();
    if (signal.aborted) return createTimeoutStatus(check, "");
    return { outcome: "failed", reason: "the function threw", output: getErrorMessage(error) };
  } finally {
    clearTimeout(timer);
  }
}

type Step = () => unknown;

export type Defer = (step: Step) => void;

/** Runs `work`, then the steps that it deferred, last first, however it ended. */
export async function withCleanup<Result>(work: (defer: Defer) => Promise<Result>): Promise<Result> {
  const steps: Step[] = [];
  try {
    return await work((step) => steps.unshift(step));
  } finally {
    await runAll(steps);
  }
}

/** A step that fails does not keep the later ones from running: the last of them releases the lock. */
async function runAll(steps: Step[]): Promise<void> {
  const failures: unknown[] = [];
  for (const step of steps) {
    try {
      await step();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}

/** Like `Promise.all`, but waits for all before it fails, so that each has deferred its own cleanup by then. */
export async function awaitAll<Tasks extends readonly unknown[] | []>(
  tasks: Tasks,
): Promise<{ -readonly [Key in keyof Tasks]: Awaited<Tasks[Key]> }> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}

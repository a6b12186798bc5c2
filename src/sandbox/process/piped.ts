import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { PassThrough } from "node:stream";
import { quote } from "shlex";
import type { SandboxInstance } from "../backend.ts";
import type { PipedProcess } from "../sandbox.ts";
import { ProcessTree, type SpawnOptions } from "./process-tree.ts";

/** Starts `command` with piped standard streams, and closes `instance` when it exits. */
export async function spawnPiped(
  instance: SandboxInstance,
  command: string,
  spawnOptions: SpawnOptions,
): Promise<PipedProcess> {
  const wrapped = (await instance.wrap?.(command)) ?? command;
  const script = `
exec_job ${quote(wrapped)} <&0 2>&6 &
job=$!
wait "$job"
status=$?
sweep
exit "$status"`;
  const tree = await ProcessTree.start(await instance.launch(), script, spawnOptions, "pipe");
  instance.onCommand?.();
  const child = tree.child as ChildProcessWithoutNullStreams;
  const exited = tree.exited.then(async (code) => {
    await instance.close();
    return code;
  });
  return {
    stdin: child.stdin,
    // Node discards a child's unread output when it exits; these streams buffer it for a late reader.
    stdout: child.stdout.pipe(new PassThrough()),
    stderr: child.stderr.pipe(new PassThrough()),
    exited,
    async kill() {
      await tree.kill();
      await exited;
    },
  };
}

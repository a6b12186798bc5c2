import { ProcessTree } from "../process/process-tree.ts";
import { findSystemProgram } from "../programs.ts";
import type { SandboxCapabilities } from "./capabilities.ts";
import { createInitLaunch } from "./init-process.ts";
import { PortForwarder } from "./port-forwarder.ts";

/** A network namespace with only a loopback interface, kept alive by an idle process, which instances join. */
export class Loopback {
  private constructor(
    private readonly holder: ProcessTree,
    /** The prefix of a command line that runs the rest in this namespace. */
    readonly enterArgv: string[],
    private readonly forwarder?: PortForwarder,
  ) {}

  static async open(capabilities: SandboxCapabilities, workspace: string, ports: number[] = []): Promise<Loopback> {
    const { bwrap, privileged } = capabilities;
    // A joining process must be root in the user namespace, to create the nested namespaces that an instance needs.
    const identity = privileged ? [] : ["--unshare-user", "--uid", "0", "--gid", "0"];
    const argv = [bwrap, ...identity, "--unshare-net", "--ro-bind", "/", "/", "--dev-bind", "/dev/null", "/dev/null"];
    const launch = createInitLaunch([...argv, "--tmpfs", "/run"], workspace, capabilities);
    const holder = await ProcessTree.start(launch, "read -r", { bash: "bash", cwd: "/", env: {} }, "pipe");
    const user = privileged ? [] : ["--user", "--preserve-credentials"];
    const enterArgv = [findSystemProgram("nsenter", workspace), "--target", String(holder.leader), "--net", ...user];
    try {
      return new Loopback(holder, enterArgv, ports.length > 0 ? await PortForwarder.open(enterArgv, ports) : undefined);
    } catch (error) {
      await holder.kill();
      throw error;
    }
  }

  get alive(): boolean {
    return this.holder.alive;
  }

  close(): Promise<void> {
    this.forwarder?.close();
    return this.holder.kill();
  }
}

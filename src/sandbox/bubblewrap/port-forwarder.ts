import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, type Server, type Socket } from "node:net";
import { createSystemError } from "../../core/errors.ts";

/**
 * Runs in the sandbox's network namespace, and passes its listening sockets to Pawl. A socket stays in the namespace in
 * which it was created, so Pawl can accept there and connect on the host. The namespace may have no IPv6.
 */
const LISTENER_SCRIPT = `
for (const port of process.argv.slice(1)) for (const host of ["127.0.0.1", "::1"]) {
  const server = require("node:net").createServer();
  if (host === "::1") server.on("error", () => {});
  server.listen(Number(port), host, () => process.send(Number(port), server, () => server.close()));
}`;

/** Forwards loopback ports of a network namespace to the same ports of the host. */
export class PortForwarder {
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();

  /** `enterArgv` is the prefix of a command line that runs the rest in the namespace. */
  static async open(enterArgv: string[], ports: number[]): Promise<PortForwarder> {
    const forwarder = new PortForwarder();
    const [program = "", ...args] = [
      ...enterArgv,
      process.execPath,
      "-e",
      LISTENER_SCRIPT,
      ...new Set(ports.map(String)),
    ];
    const child = spawn(program, args, { cwd: "/", env: {}, stdio: ["ignore", "ignore", "pipe", "ipc"] });
    let stderr = "";
    child.stderr?.on("data", (data) => (stderr += data));
    child.on("message", (port, server) => forwarder.#serve(server as Server, port as number));
    const [exitCode] = await once(child, "close");
    if (exitCode === 0) return forwarder;
    forwarder.close();
    throw createSystemError(`Cannot forward port ${ports.join(", ")} into the sandbox: ${stderr.trim()}`);
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #serve(server: Server, port: number): void {
    this.#servers.push(server.unref());
    server.on("connection", (client) => {
      client.allowHalfOpen = true;
      const upstream = connect({ host: "localhost", port, autoSelectFamily: true, allowHalfOpen: true });
      this.#relay(client, upstream);
      this.#relay(upstream, client);
    });
  }

  #relay(source: Socket, destination: Socket): void {
    this.#sockets.add(source);
    source.on("close", () => this.#sockets.delete(source)).on("error", () => destination.destroy());
    source.setNoDelay().pipe(destination);
  }
}

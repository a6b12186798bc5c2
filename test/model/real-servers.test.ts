// Real llama-server and Ollama processes, with a tiny random model. Each is skipped when it is not on the PATH.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CHAT, connect, createRequest, createResults, serve, user } from "./support.ts";

const isInstalled = (program) => spawnSync("which", [program]).status === 0;
const directory = mkdtempSync(join(tmpdir(), "pawl-model-"));
const gguf = join(directory, "tiny.gguf");
beforeAll(() => execFileSync(process.execPath, [join(import.meta.dirname, "../support/tiny-gguf.mjs"), gguf]));
afterAll(() => rmSync(directory, { recursive: true }));

async function start(program, getArgs, getEnv = (_port) => ({})) {
  const { url, port, close } = await serve({});
  close();
  const env = { ...process.env, ...getEnv(port) };
  const child = spawn(program, getArgs(port), { env, stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(() => child.kill() && exited);
  await expect.poll(() => fetch(url).then(Boolean), { timeout: 60_000 }).toBe(true);
  return { url, env };
}

/** Random weights write broken UTF-8, which llama-server will not pass on. Token 131 is the byte 0x80. */
async function asciiOnly(url) {
  const logit_bias = Array.from({ length: 128 }, (_, byte) => [131 + byte, false]);
  const createProxyRoute = (path) => async (body, response) => {
    const answer = await fetch(url + path, {
      headers: { connection: "close" },
      ...(body && { method: "POST", body: JSON.stringify({ ...body, logit_bias }) }),
    });
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") }).end(await answer.text());
  };
  const paths = ["/props", "/v1/models", "/apply-template", "/tokenize", CHAT];
  return (await serve(Object.fromEntries(paths.map((path) => [path, createProxyRoute(path)])))).url;
}

const TEMPLATE =
  "{{ .Tools }}{{ range .Messages }}{{ .Role }}: {{ .Content }}{{ range .ToolCalls }}<tool_call>{{ .Function.Name }} {{ .Function.Arguments }}{{ end }}{{ end }}";
const move = {
  name: "move",
  description: "Move.",
  parameters: { type: "object", properties: { to: { enum: ["left", "right"] } }, required: ["to"] },
};
const createSmallRequest = (messages) => createRequest(messages, { tools: [move], maxOutputTokens: 1500 });
const tooLong = createSmallRequest([user("many words ".repeat(900))]);

async function expectValidCall(ask, request) {
  const reply = await ask(request);
  expect(reply.message.calls).toMatchObject([{ name: "move", args: { to: expect.stringMatching(/^(left|right)$/) } }]);
  return reply;
}

test.skipIf(!isInstalled("llama-server"))(
  "llama-server: window, exact counts, constrained calls, cache and overflow",
  async () => {
    const server = await start("llama-server", (port) => ["-m", gguf, "--port", String(port), "-c", "4096", "-t", "1"]);
    const url = await asciiOnly(server.url);
    const { model, ask, progress } = await connect({
      baseUrl: url,
      protocol: "constrained",
      temperature: 0,
      contextWindow: 99_000,
    });
    expect(model.info).toMatchObject({ provider: "llama-server", window: 4096, slots: { count: 4, shared: true } });
    const first = await expectValidCall(ask, createSmallRequest([user("Go")]));
    expect(await model.countTokens(createSmallRequest([user("Go")]))).toBe(first.usage.input);
    const second = await expectValidCall(ask, createSmallRequest([user("Go"), first.message, ...createResults(first)]));
    expect(second.usage.cached).toBeGreaterThan(first.usage.input * 0.95);
    expect(progress.map(({ kind }) => kind)).toContain("prefill");
    await expect(ask(tooLong)).rejects.toMatchObject({ kind: "overflow" });

    const native = await connect({ baseUrl: url, protocol: "native" });
    const history = {
      ...createSmallRequest([user("Go"), first.message, ...createResults(first)]),
      maxOutputTokens: 5,
      toolChoice: "none",
    };
    expect((await native.ask(history)).usage.input).toBe(await native.model.countTokens(history));
  },
);

test.skipIf(!isInstalled("ollama"))("Ollama: its own API, constrained calls, and no silent truncation", async () => {
  const { url, env } = await start(
    "ollama",
    () => ["serve"],
    (port) => ({
      OLLAMA_HOST: `127.0.0.1:${port}`,
      OLLAMA_MODELS: join(directory, "models"),
      OLLAMA_NO_CLOUD: "1",
      HOME: directory,
    }),
  );
  writeFileSync(join(directory, "Modelfile"), `FROM ${gguf}\nPARAMETER num_thread 1\nTEMPLATE """${TEMPLATE}"""\n`);
  execFileSync("ollama", ["create", "tiny"], { cwd: directory, env, stdio: "ignore" });
  await expect(connect({ baseUrl: url, model: "absent" })).rejects.toThrow("ollama pull absent");

  const { model, ask } = await connect({
    baseUrl: `${url}/v1`,
    protocol: "constrained",
    temperature: 0,
    contextWindow: 3072,
  });
  expect(model.info).toMatchObject({ provider: "ollama", name: "tiny:latest", window: 3072 });
  const first = await expectValidCall(ask, createSmallRequest([user("Go")]));
  await expect(ask(tooLong)).rejects.toMatchObject({ kind: "overflow" });

  const native = await connect({ baseUrl: url, model: "tiny" });
  expect(native.model.info).toMatchObject({ window: 3072, settings: { protocol: "native" } });
  const promptWith = async (result) =>
    (
      await native.ask({
        ...createSmallRequest([user("Go"), first.message, ...createResults(first, result)]),
        maxOutputTokens: 5,
      })
    ).usage.input;
  expect((await promptWith("x".repeat(101))) - (await promptWith("x"))).toBe(100);
});

test.runIf(process.env.PAWL_TEST_EMBEDDED)(
  "the embedded engine: install, download, constrained calls and overflow",
  async () => {
    const weights = readFileSync(gguf);
    const { url } = await serve({
      "/tiny.gguf": (_, response) => response.writeHead(200, { "content-length": weights.length }).end(weights),
    });
    const [profile, cacheDirectory] = [
      { provider: "embedded", model: `${url}/tiny.gguf`, contextWindow: 3072 },
      join(directory, "cache"),
    ];
    const { ask, notices } = await connect(profile, { cacheDirectory, consent: async () => true });
    expect(notices().at(-1)).toContain("####]");
    await expectValidCall(ask, createSmallRequest([user("Go")]));
    await expect(ask(tooLong)).rejects.toMatchObject({ kind: "overflow" });
    expect((await connect(profile, { cacheDirectory })).notices()).toEqual([]);
  },
);

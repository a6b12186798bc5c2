import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { ignoreErrors } from "../core/errors.ts";
import type { Event } from "../core/events.ts";
import { findSecretSources, mayContainSecrets, readSecrets } from "../sandbox/secret-files.ts";
import { createRedactor } from "../sandbox/secrets.ts";

/** Watched even while they do not exist. */
const DEFAULT_FILES = [".env", ".env.local"];
const EVENTS_BEFORE_OUTPUT: Event["type"][] = ["session.started", "tool.started", "check.started"];

/** Tracks the secrets of a workspace, including those that the user adds during a run. */
export class SecretWatch {
  readonly #secrets = new Set<string>();
  /**
   * The arguments of the calls that name a file with secrets, which reaches the workspace only when the work is merged.
   * The model wrote any value in them itself, so redacting it would only hide its own code from it.
   */
  readonly #modelArguments: string[] = [];
  #redact = createRedactor([]);
  #files: string[] = [];
  #fingerprint = "";

  constructor(private readonly workspace: string) {
    this.#rescan();
  }

  readonly redact = (text: string): string => this.#redact(text);

  readonly values = (): string[] => [...this.#secrets];

  add(secrets: string[]): void {
    for (const secret of secrets) this.#secrets.add(secret);
    this.#redact = createRedactor([...this.#secrets]);
  }

  onEvent(event: Event): void {
    if (event.type === "user.changed" && event.paths.some((path) => mayContainSecrets(basename(path)))) this.#rescan();
    if (EVENTS_BEFORE_OUTPUT.includes(event.type) && computeFingerprint(this.#files) !== this.#fingerprint)
      this.#rescan();
    if (event.type !== "tool.started") return;
    const args = JSON.stringify(event.call.args);
    if (args.split(/[^\w.-]+/).some(mayContainSecrets)) this.#modelArguments.push(args);
  }

  #rescan(): void {
    const sources = findSecretSources(this.workspace);
    this.#files = [...new Set([...sources.files, ...DEFAULT_FILES.map((name) => join(this.workspace, name))])];
    this.#fingerprint = computeFingerprint(this.#files);
    const secrets = readSecrets(sources, process.env);
    this.add(secrets.filter((secret) => !this.#modelArguments.some((args) => args.includes(secret))));
  }
}

const computeFingerprint = (files: string[]): string =>
  files.map((file) => ignoreErrors(() => statSync(file, { throwIfNoEntry: false })?.ctimeMs)).join();

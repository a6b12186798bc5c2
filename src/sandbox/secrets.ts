// Redacts secrets from text.
import { stripVTControlCharacters } from "node:util";
import { ignoreErrors } from "../core/errors.ts";
import { escapeRegExp, mapStrings } from "../core/text.ts";
import { type Environment, findSecretSources, readSecrets } from "./secret-files.ts";
import { PRIVATE_KEY } from "./secret-values.ts";

/** The marker that replaces every secret. */
export const REDACTION_MARKER = "[pawl:masked]";
/** Each line of a multi-line secret that is this long is also redacted alone, since a diff shows lines separately. */
const MIN_LINE_CHARS = 8;

const TOKEN_PATTERNS = [
  /sk-(?:ant|proj|or|svcacct|admin)-[\w-]{20,}/,
  /sk-[A-Za-z0-9]{32,}/,
  /[sr]k_live_[A-Za-z0-9]{16,}/,
  /gh[pousr]_[A-Za-z0-9]{30,}/,
  /github_pat_\w{30,}/,
  /glpat-[\w-]{20,}/,
  /xox[abeprs]-[A-Za-z0-9-]{20,}/,
  /(?:AKIA|ASIA)(?![A-Z0-9]{9}EXAMPLE)[A-Z0-9]{16}\b/,
  /AIza[\w-]{35}/,
  /(?:hf|npm|gsk)_[A-Za-z0-9]{34,}/,
  /pypi-AgE[\w-]{50,}/,
];
const TOKEN = new RegExp(`\\b(?:${TOKEN_PATTERNS.map((pattern) => pattern.source).join("|")})`, "g");
/** The end of a private key whose header was truncated. */
const PRIVATE_KEY_TAIL = /^(?:[A-Za-z0-9+/=]{1,80}\r?\n){1,300}-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/gm;

export const findSecrets = (workspace: string, env: Environment, formerEnvFiles?: Buffer[]): string[] =>
  readSecrets(findSecretSources(workspace), env, formerEnvFiles);

/** Returns an idempotent function that redacts `secrets`, private keys and the tokens of common providers. */
export function createRedactor(secrets: readonly string[]): (text: string) => string {
  const encodings = [...new Set(secrets.flatMap(listEncodings))].sort((a, b) => b.length - a.length);
  // The marker matches first, so that a secret that is a substring of it cannot change redacted text.
  const pattern = new RegExp([REDACTION_MARKER, ...encodings].map(escapeRegExp).join("|"), "g");
  const redact = (text: string): string =>
    redactPrivateKeys(text).replace(TOKEN, REDACTION_MARKER).replace(pattern, REDACTION_MARKER);
  return (text) => {
    // Color codes, such as grep's, can split a secret that a terminal then displays whole.
    const redacted = redact(text);
    const plain = stripVTControlCharacters(redacted);
    return plain === redacted || redact(plain) === plain ? redacted : redact(plain);
  };
}

/** Returns a redactor for JSON data with the workspace's current secrets, which may postdate the data. */
export function createWorkspaceRedactor(workspace: string): <Data>(data: Data) => Data {
  const redact = createRedactor(findSecrets(workspace, process.env));
  return (data) => mapStrings(data, redact);
}

const redactPrivateKeys = (text: string): string =>
  text.includes("PRIVATE KEY")
    ? text.replace(PRIVATE_KEY, REDACTION_MARKER).replace(PRIVATE_KEY_TAIL, REDACTION_MARKER)
    : text;

/** Lists the forms in which programs commonly print `secret`. Long ones are split, since a pattern's size is limited. */
function listEncodings(secret: string): string[] {
  if (secret === "") return [];
  const lines = secret.split(/\r?\n/).filter((line) => line.length >= MIN_LINE_CHARS && !line.startsWith("-----"));
  const urlEncoded = ignoreErrors(() => encodeURIComponent(secret)) ?? secret;
  const base64 = secret.length >= 12 ? [Buffer.from(secret).toString("base64").replace(/.?=+$/, "")] : [];
  return [secret, JSON.stringify(secret).slice(1, -1), urlEncoded, ...base64, ...lines].flatMap(
    (text) => text.match(/[\s\S]{4000}(?=[\s\S]{100})|[\s\S]+/g) ?? [],
  );
}

export const containsRedaction = (text: string): boolean => text.includes(REDACTION_MARKER);

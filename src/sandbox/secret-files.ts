// Finds the files that may contain secrets, and extracts the values that are worth redacting.
import { readFileSync, statSync } from "node:fs";
import { basename, join, parse } from "node:path";
import { parseEnv } from "node:util";
import { ignoreErrors } from "../core/errors.ts";
import { queryGit } from "./git-query.ts";
import { listEnclosingRepositories, listLinkedGitDirectories } from "./layout/repositories.ts";
import { findToolchains, listPrivateDirectories } from "./layout/toolchains.ts";
import { findEntriesByName, readDirectoryEntries } from "./locations.ts";
import { extractSecrets, isDistinctive, isRandomLooking, PRIVATE_KEY, URL_PASSWORD } from "./secret-values.ts";

const MAX_FILE_BYTES = 1 << 20;
const WORKSPACE_SEARCH_LIMITS = { depth: Number.POSITIVE_INFINITY, entries: 200_000 };

const ENV_FILE = /^(\.env(\..+)?|.+\.env|\.envrc|\.dev\.vars)$/;
const SAMPLE_FILE = /(^|[._-])(example|sample|template|dist|defaults)(\.\w+)?$/;
const KEY_FILE = /\.(pem|key|p8)$|^id_(rsa|ecdsa|ed25519)$/;
const LOGIN_FILE = /^(\.?npmrc|\.(yarnrc\.yml|pypirc|netrc|git-credentials))$/;
/** The settings of cargo and mise, which commands need and which may contain tokens. */
const TOOL_SETTINGS_FILE = "config.toml";
const CONFIG_EXTENSION = /\.(jsonc?|ya?ml|toml|ini|cfg|conf|properties)$/;
const CREDENTIALS_NAME = /secret|credential|password|service[-_]?account/i;
const TERRAFORM_FILE = /\.(tfvars(\.json)?|tfstate(\.backup)?)$/;
/** Ordinary configuration, which counts only if git ignores it. */
const CONFIG_NAME = /(^|[._-])(config|(app)?settings|application|database|local|private|auth|keys?|tokens?)[._-]/i;

const ENV_ASSIGNMENT =
  /^[# \t]*(?:export +)?([\w.-]+)(?:[ \t]*=|(?<=^(?:export +)?[\w.-]+): )[ \t]*(?:(["'`])(.*?)\2|([^\s"'`#].*))/gm;
/** A key and its scalar value in JSON, YAML, TOML, HCL or INI. */
const CONFIG_ASSIGNMENT =
  /(?<![\w.-])([\w.-]{1,100})["']?[ \t]*[:=][ \t]*(?:("(?:\\.|[^"\\\n])*")|'([^'\n]*)'|([^\s"'#{[]\S*))/g;
const LOGIN = new RegExp(
  `(?:authorization: *\\w+ |(?:token|_auth|password) *[=: ]) *"?([^\\s"]+)|${URL_PASSWORD.source}`,
  "gi",
);

type Assignment = [name: string, value?: string];
export type Environment = Record<string, string | undefined>;

export interface SecretSources {
  workspace: string;
  /** The absolute paths of the files that may contain secrets and that commands can read. */
  files: string[];
  /** The names, with and without extension, of the workspace's files and directories. */
  pathSegments: Set<string>;
}

export const isEnvFile = (name: string): boolean => ENV_FILE.test(name) && !SAMPLE_FILE.test(name);

const isCredentialsFile = (name: string): boolean =>
  (TERRAFORM_FILE.test(name) || (CONFIG_EXTENSION.test(name) && CREDENTIALS_NAME.test(name))) &&
  !SAMPLE_FILE.test(name);

const isConfigFile = (name: string): boolean => CONFIG_EXTENSION.test(name) && CONFIG_NAME.test(name);

/** Whether a file of this name has secrets even when it is committed. */
const isAlwaysSecretFile = (name: string): boolean => isEnvFile(name) || KEY_FILE.test(name) || LOGIN_FILE.test(name);

export const mayContainSecrets = (name: string): boolean =>
  isAlwaysSecretFile(name) || isCredentialsFile(name) || isConfigFile(name);

/** Searches the workspace, the repository that contains it, and the installed toolchains. */
export function findSecretSources(workspace: string): SecretSources {
  const pathSegments = new Set<string>();
  const visit = (name: string): boolean => {
    pathSegments.add(name).add(parse(name).name);
    return name === ".git" || mayContainSecrets(name);
  };
  const repositories = listEnclosingRepositories(workspace);
  const nearestRepository = repositories.slice(0, 1).filter((root) => !listPrivateDirectories().includes(root));
  const matches = [
    ...findEntriesByName(workspace, visit, WORKSPACE_SEARCH_LIMITS),
    ...nearestRepository.flatMap((root) => findEntriesByName(root, visit)),
    ...repositories.map((root) => join(root, ".git")),
    ...findToolchains(workspace).installed.flatMap(listToolchainFiles),
  ];
  const files = [...new Set(matches)].flatMap((path) =>
    basename(path) === ".git"
      ? [path, ...listLinkedGitDirectories(path)].map((directory) => join(directory, "config"))
      : path,
  );
  return { workspace, files, pathSegments };
}

function listToolchainFiles(path: string): string[] {
  if (basename(path) === TOOL_SETTINGS_FILE) return [path];
  const names = readDirectoryEntries(path).map(({ name }) => name);
  const matches = names.filter((name) => name === ".git" || name === TOOL_SETTINGS_FILE || isAlwaysSecretFile(name));
  return [...matches, ...(names.includes("etc") ? ["etc/npmrc"] : [])].map((name) => join(path, name));
}

/**
 * Returns the secrets in `sources`, in `env` and in `formerEnvFiles`. A name in the project, or a value that the
 * committed source contains, is no secret: redacting it would corrupt the paths and code that the model works on.
 * The exception is a distinctive value in `env`: that is a live credential, even if somebody committed it.
 */
export function readSecrets(sources: SecretSources, env: Environment, formerEnvFiles: Buffer[] = []): string[] {
  const { workspace, files } = sources;
  const inEnvironment = Object.entries(env).flatMap(([name, value]) => extractSecrets(name, value ?? ""));
  const inFiles = [
    ...files.flatMap(readFileSecrets),
    ...readIgnoredConfigSecrets(sources),
    ...formerEnvFiles.flatMap((bytes) => extractEnvSecrets(new TextDecoder().decode(bytes))),
  ];
  const values = [...new Set([...inEnvironment, ...inFiles])];
  const credentials = new Set(inEnvironment.filter(isDistinctive));
  const candidates = values.filter((value) => !credentials.has(value));
  const committed = findCommittedValues(workspace, candidates);
  return values.filter((value) => !isProjectName(sources, value) && !committed.has(value));
}

/**
 * Whether `value` is a segment of the workspace's path or of a committed path. Without commits, any file's name counts
 * if it is a plain word. Other names do not, since a command such as `echo > $TOKEN` can create them.
 */
function isProjectName({ workspace, pathSegments }: SecretSources, value: string): boolean {
  if (workspace.split("/").includes(value)) return true;
  if (!pathSegments.has(value)) return false;
  const committedPaths = queryGit(workspace, ["ls-tree", "-rz", "--name-only", "HEAD"]);
  return committedPaths ? committedPaths.includes(value) : /^[a-z_]{1,16}$/.test(value);
}

function readFileSecrets(file: string): string[] {
  const name = basename(file);
  const hasEnvSyntax = isEnvFile(name) || name === TOOL_SETTINGS_FILE;
  const hasLogins = LOGIN_FILE.test(name) || name === "config";
  if (isConfigFile(name) && !(hasEnvSyntax || hasLogins || isCredentialsFile(name))) return [];
  const text = readSmallFile(file);
  return [
    ...(hasEnvSyntax ? extractEnvSecrets(text) : []),
    ...(isCredentialsFile(name) ? extractConfigSecrets(text, { includesRandom: !name.includes(".tfstate") }) : []),
    ...(hasLogins ? extractLogins(text) : []),
    ...(text.match(PRIVATE_KEY) ?? []),
  ];
}

function readIgnoredConfigSecrets({ workspace, files }: SecretSources): string[] {
  const configFiles = files.filter((file) => file.startsWith(`${workspace}/`) && isConfigFile(basename(file)));
  const secretsByFile = new Map(configFiles.map((file) => [file, extractConfigSecrets(readSmallFile(file))]));
  const candidates = configFiles.filter((file) => secretsByFile.get(file)?.length);
  if (candidates.length === 0) return [];
  // With the index, check-ignore fails on a path in a submodule.
  const ignored = queryGit(workspace, ["check-ignore", "--no-index", "-z", "--stdin"], candidates.join("\0"));
  return ignored.split("\0").flatMap((file) => secretsByFile.get(file) ?? []);
}

/** Returns those of `values` that HEAD contains outside `.env`, key and login files. */
function findCommittedValues(workspace: string, values: string[]): Set<string> {
  const patterns = values.filter((value) => !/[\n\0]/.test(value));
  if (patterns.length === 0) return new Set();
  // The values go through standard input, since any user can read a command line.
  const args = ["grep", "-FIoz", "--no-color", "--no-line-number", "--no-column", "-f", "-", "HEAD"];
  const lines = queryGit(workspace, args, patterns.join("\n")).matchAll(/HEAD:([^\0]*)\0(.*)\n/g);
  const matches = [...lines].flatMap(([, path = "", match = ""]) => (isAlwaysSecretFile(basename(path)) ? [] : match));
  const distinctMatches = [...new Set(matches)];
  return new Set(patterns.filter((value) => distinctMatches.some((match) => match.includes(value))));
}

/**
 * `parseEnv` returns what Node would load. The file also shows values that are overridden or commented out, and other
 * loaders keep a `#` within a value, so each line is parsed separately as well.
 */
function extractEnvSecrets(text: string): string[] {
  const byLine = Array.from(
    text.matchAll(ENV_ASSIGNMENT),
    ([, name = "", , quoted, bare]): Assignment => [name, quoted ?? bare?.split(/\s#/)[0]?.trim()],
  );
  return selectSecrets([...Object.entries(parseEnv(text)), ...byLine], true);
}

function extractConfigSecrets(text: string, { includesRandom = false } = {}): string[] {
  const assignments = Array.from(
    text.matchAll(CONFIG_ASSIGNMENT),
    ([, name = "", json, quoted, bare]): Assignment => [
      name.replace(/[.-]/g, "_"),
      json ? (ignoreErrors(() => JSON.parse(json)) ?? json.slice(1, -1)) : (quoted ?? bare?.replace(/,$/, "")),
    ],
  );
  return selectSecrets(assignments, includesRandom);
}

/** With `includesRandom`, a random-looking value is a secret whatever its name. */
const selectSecrets = (assignments: Assignment[], includesRandom: boolean): string[] =>
  assignments.flatMap(([name, value = ""]) => [
    ...extractSecrets(name, value),
    ...(includesRandom && isRandomLooking(value) ? [value] : []),
  ]);

const extractLogins = (text: string): string[] =>
  [...text.matchAll(LOGIN)].flatMap(([, named, inUrl]) => extractSecrets("PASSWORD", named ?? inUrl ?? ""));

/** Returns an empty string if `file` is unreadable, too large or not a regular file. */
function readSmallFile(file: string): string {
  const stats = ignoreErrors(() => statSync(file));
  if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) return "";
  return new TextDecoder().decode(ignoreErrors(() => readFileSync(file)));
}

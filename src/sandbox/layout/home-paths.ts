import { homedir } from "node:os";
import { delimiter, isAbsolute, join, relative } from "node:path";
import { isWithin } from "../../core/paths.ts";

/** The environment variables that override a default path in the home directory. */
const OVERRIDE_VARIABLES = Object.entries({
  ".cargo": "CARGO_HOME",
  go: "GOPATH",
  "go/pkg/mod": "GOMODCACHE",
  ".config": "XDG_CONFIG_HOME",
  ".local/share": "XDG_DATA_HOME",
  ".cache": "XDG_CACHE_HOME",
  ".cache/huggingface": "HF_HOME",
  ".gnupg": "GNUPGHOME",
  ".docker": "DOCKER_CONFIG",
  ".kube": "KUBECONFIG",
});

/** Returns the absolute paths in an environment variable that contains one path or a list. */
export const readPathVariable = (variable: string): string[] =>
  process.env[variable]?.split(delimiter).filter(isAbsolute) ?? [];

/** Resolves home-relative `paths` at their default locations and at any that the environment overrides. */
export function resolveHomePaths(paths: string[]): string[] {
  const overridden = OVERRIDE_VARIABLES.flatMap(([defaultPath, variable]) =>
    readPathVariable(variable).flatMap((override) =>
      paths.filter((path) => isWithin(defaultPath, path)).map((path) => join(override, relative(defaultPath, path))),
    ),
  );
  return [...paths.map((path) => join(homedir(), path)), ...overridden];
}

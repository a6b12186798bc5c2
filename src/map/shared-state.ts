import { posix } from "node:path";
import { type Graph, getModulePath } from "./graph.ts";
import { getLanguage } from "./languages.ts";
import { getUnqualifiedName, isTest, type Located, listEntries, splitNames } from "./types.ts";

export interface SharedState {
  name: string;
  kind: "variable" | "field" | "environment";
  /** The file or directory that declares it. */
  home: string;
  writes: Located[];
  reads: Located[];
}

type Identity = Pick<SharedState, "name" | "kind" | "home">;

/** Lists the state that outlives a call, with its writers and readers, most widely used first. */
export function listSharedState(graph: Graph): SharedState[] {
  const variables = new Map(graph.files.map((file) => [file.path, new Set(splitNames(file.variables))]));
  const register = new Map<string, SharedState>();
  for (const file of graph.files.filter(({ path }) => !isTest(path))) {
    const visiblePaths = [file.path, ...graph.getVisiblePaths(file.path)];
    for (const user of listEntries(file)) {
      for (const access of ["writes", "reads"] as const) {
        for (const reference of splitNames(user.entry[access])) {
          const identity = identify(reference, user, visiblePaths, variables);
          if (!identity) continue;
          const key = `${identity.home} ${identity.name}`;
          const state = register.get(key) ?? { ...identity, writes: [], reads: [] };
          if (state[access].at(-1) !== user) state[access].push(user);
          register.set(key, state);
        }
      }
    }
  }
  return [...register.values()].filter(isShared).sort((a, b) => computeUsageRank(b) - computeUsageRank(a));
}

function identify(
  reference: string,
  { path, entry }: Located,
  visiblePaths: string[],
  variables: Map<string, Set<string>>,
): Identity | undefined {
  if (reference.startsWith("%")) return { name: reference.slice(1), kind: "environment", home: "" };
  if (reference.startsWith(".")) {
    const [owner, method] = entry.name.split(".");
    const home = getLanguage(path)?.directoryIsModule ? getModulePath(path) : path;
    return method ? { name: owner + reference, kind: "field", home } : undefined;
  }
  const [name = "", member] = reference.split(".");
  const home = visiblePaths.find((candidate) => variables.get(candidate)?.has(name));
  if (home) return { name, kind: "variable", home };
  if (!member) return undefined;
  const module = visiblePaths.find(
    (other) => variables.get(other)?.has(member) && posix.basename(getModulePath(other)) === name,
  );
  return module ? { name: member, kind: "variable", home: module } : undefined;
}

/** State is shared if something other than a constructor writes it and, for a field, several methods use it. */
function isShared({ kind, writes, reads }: SharedState): boolean {
  if (kind === "environment") return true;
  const changes = writes.some(
    ({ path, entry }) => !getLanguage(path)?.constructors.includes(getUnqualifiedName(entry)),
  );
  return changes && (kind === "variable" || new Set([...writes, ...reads]).size > 1);
}

function computeUsageRank({ writes, reads }: SharedState): number {
  const users = [...new Set([...writes, ...reads])];
  return new Set(users.map(({ path }) => path)).size * 100 + users.length;
}

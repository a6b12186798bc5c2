import { randomUUID } from "node:crypto";
import { type Backend, RAISE_OOM_SCORE, type SandboxInstance } from "./backend.ts";
import { findSystemProgram } from "./programs.ts";

/**
 * Without a PID namespace, a job's processes are identified by their process group or, if they left it, by `treeId` in
 * their environment. Descriptor 3 closes when Pawl exits for any reason.
 */
const formatPrelude = (treeId: string, grep: string): string => `
${RAISE_OOM_SCORE}
export PAWL_TREE=${treeId}
sweep() {
  local found file
  [[ $job ]] && kill -9 -- "-$job"
  while [[ -d /proc/self ]] && found=$(PAWL_TREE= ${grep} -lszxF PAWL_TREE=${treeId} /proc/[0-9]*/environ); [[ $found ]]; do
    for file in $found; do file=\${file#/proc/}; kill -9 "\${file%/*}"; done
  done
}
trap 'sweep; exit 137' TERM PIPE
guard() { { read -r -u 3; kill -TERM $$; sweep; } </dev/null >/dev/null 6>&- & }
`;

function createUnconfinedInstance(workspace: string): SandboxInstance {
  return {
    launch: async () => ({
      argv: [findSystemProgram("bash", workspace)],
      prelude: formatPrelude(randomUUID(), findSystemProgram("grep", workspace)),
    }),
    getFingerprint: () => "",
    close: async () => {},
  };
}

export const createUnconfinedBackend = (workspace: string): Backend => ({
  kind: "none",
  createInstance: () => createUnconfinedInstance(workspace),
  shareLoopback: async () => {},
  close: async () => {},
});

import { WorkspacePaths } from "../state/paths.ts";
import { adoptRenamedState } from "../state/workspace-registry.ts";

/** Which workspace, and which of its runs. */
export interface Place {
  /** Default: the current directory. */
  workspace?: string;
  /** Where state is kept. Default: `$PAWL_HOME`, or the XDG state directory. */
  home?: string;
  /** A run's id. Default: the latest. */
  run?: string;
}

/** Locates the workspace's state, which follows the workspace when it is renamed. */
export function resolveWorkspacePaths({ workspace, home }: Place): WorkspacePaths {
  const paths = new WorkspacePaths(workspace, home);
  adoptRenamedState(paths);
  return paths;
}

import type { Settings, SettingsInput } from "../../api/settings.ts";
import type { WorkspacePaths } from "../../state/paths.ts";
import type { JobDirectory } from "../job.ts";
import type { ReplicationLog } from "../replication-log.ts";

/** The worker's configuration, which no job can change. */
export interface WorkerSettings {
  flags: SettingsInput;
  /** The flags, merged over the environment and the settings file. */
  settings: Settings;
  /** Includes the shared directory, which contains hidden checks and other users' jobs. */
  unreadable: string[];
}

/** The context of one attempt at a job. */
export interface JobContext {
  worker: WorkerSettings;
  directory: JobDirectory;
  rank: number;
  /** Already claimed. Its replica is the state directory of `paths`. */
  log: ReplicationLog;
  /** An empty workspace, which is deleted afterwards. */
  paths: WorkspacePaths;
  signal: AbortSignal;
}

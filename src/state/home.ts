import { homedir } from "node:os";
import { join, resolve } from "node:path";

export function getDefaultHome(): string {
  const { PAWL_HOME, XDG_STATE_HOME } = process.env;
  return resolve(PAWL_HOME || join(XDG_STATE_HOME || join(homedir(), ".local/state"), "pawl"));
}

/** Contains code that Pawl runs unconfined, so no sandboxed command may write to it. */
export const getCodeCacheDirectory = (): string => join(getDefaultHome(), "compiled");

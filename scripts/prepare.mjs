// Installs the build tools in a fresh clone.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

const { _PACOTE_NO_PREPARE_: gitUrl, npm_config_global: isGlobal, npm_config_install_links: copies } = process.env;

// Otherwise npm reports success, and leaves a link to this clone, which it deletes.
if (gitUrl && isGlobal === "true" && copies !== "true") {
  console.error(
    "npm cannot build a global package from a git URL as it is. Run the same command with --install-links.",
  );
  process.exit(1);
}

// A global install omits devDependencies.
if (!existsSync("node_modules/esbuild")) {
  execFileSync("npm", ["ci", "--no-global", "--prefix=.", "--include=dev", "--ignore-scripts"], { stdio: "inherit" });
}

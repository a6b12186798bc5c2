import { getCodeCacheDirectory } from "../../state/home.ts";
import { resolveHomePaths } from "./home-paths.ts";

const HOME_CREDENTIALS =
  `.ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .git-credentials .password-store .pgpass
  .config/gh .config/gcloud .config/git/credentials .local/share/keyrings .cargo/credentials .cargo/credentials.toml
  .gem/credentials .m2/settings.xml .gradle/gradle.properties .cache/huggingface/token Library/Keychains`.split(/\s+/);

const ROOT_CREDENTIALS = `/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /etc/kubernetes
  /etc/letsencrypt /etc/wireguard /var/backups /var/lib/docker /var/lib/kubelet`.split(/\s+/);

/** Lists the paths that stay unreadable even inside a granted directory, unless they are granted by name. */
export const listCredentialPaths = (): string[] => [
  ...resolveHomePaths(HOME_CREDENTIALS),
  getCodeCacheDirectory(),
  ...(process.getuid?.() === 0 ? ROOT_CREDENTIALS : []),
];
